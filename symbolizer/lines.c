/* Reads the files and lines of functions from DWARF, in bounded memory and on several cores. */
#include "symbolizer/elf_file.h"

#include "format/pipeline.h"

#include <dwarf.h>

/* libdw frees a line table only with its handle, so a job has one for about so many bytes of them.
 */
#define JOB_BYTES (256U << 10)

/* The first row at the address is the function's own; later ones may be of code inlined there. */
static Dwarf_Line *first_line_at(Dwarf_Lines *lines, size_t count, uint64_t wanted)
{
    Dwarf_Addr address;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        dwarf_lineaddr(dwarf_onesrcline(lines, middle), &address);
        if (address < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count; low++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, low);
        bool ends_sequence;
        if (dwarf_lineaddr(line, &address) != 0 || address != wanted)
            break;
        if (dwarf_lineendsequence(line, &ends_sequence) == 0 && !ends_sequence)
            return line;
    }
    return NULL;
}

static unsigned first_from(const GPtrArray *functions, uint64_t offset)
{
    unsigned low = 0;
    for (unsigned high = functions->len; low < high;) {
        unsigned middle = low + (high - low) / 2;
        if (((const struct function *)functions->pdata[middle])->offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct place {
    struct function *function;
    const char *path, *folder; /* libdw's */
    int line;
};

/* Other threads only read the functions, and only what the search does not change. */
struct job {
    Dwarf *handle;
    GArray *units;   /* Dwarf_Die */
    GArray *places;  /* struct place */
    GArray *fortran; /* those of the units that are */
};

struct search {
    struct catalog *catalog;
    GPtrArray *functions;
    struct pipeline pipeline;
    struct job jobs[PIPELINE_SLOTS];
};

static void locate(struct job *job, const char *folder, Dwarf_Lines *lines, size_t count,
                   struct function *function)
{
    Dwarf_Line *line = first_line_at(lines, count, function->offset);
    struct place place = { function, line ? dwarf_linesrc(line, NULL, NULL) : NULL, folder, 0 };
    if (place.path && dwarf_lineno(line, &place.line) == 0)
        g_array_append_val(job->places, place);
}

/* gfortran's symbols are "step_" for step, "inner.0" for an internal procedure and "MAIN__" for
 * the program. Those of modules tell their language themselves, and are readable already. */
static void rename_fortran(struct search *search, Dwarf_Die *scope)
{
    Dwarf_Die child;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_module || tag == DW_TAG_subprogram)
            rename_fortran(search, &child);
        Dwarf_Addr base, start, last;
        if (tag != DW_TAG_subprogram || dwarf_ranges(&child, 0, &base, &start, &last) <= 0)
            continue;
        unsigned i = first_from(search->functions, start);
        struct function *function = i < search->functions->len ? search->functions->pdata[i] : NULL;
        const char *name = dwarf_diename(&child);
        if (name && function && function->offset == start && function->named &&
            (g_str_has_suffix(function->name, "_") || strchr(function->name, '.')) &&
            !strstr(function->name, "::") && !strstr(function->name, "_omp_fn"))
            catalog_set_name(search->catalog, function, name, function->file, function->line);
    }
}

static bool is_fortran(Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    const char *producer = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute));
    return producer && (strstr(producer, "Fortran") || dwarf_srclang(unit) == DW_LANG_Fortran08);
}

/* Goes by each unit's own ranges: libdwfl's lookup needs .debug_aranges, which clang omits. */
static void search_unit(const GPtrArray *functions, struct job *job, Dwarf_Die *unit)
{
    Dwarf_Addr base, start, end;
    Dwarf_Attribute attribute;
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
        /* The linker moves the ranges of discarded code to the first addresses. */
        for (unsigned i = first_from(functions, start); start > 1 && i < functions->len; i++) {
            struct function *function = functions->pdata[i];
            if (function->offset >= end)
                break;
            if (lines || dwarf_getsrclines(unit, &lines, &count) == 0)
                locate(job, folder, lines, count, function);
        }
    }
    if (lines && is_fortran(unit))
        g_array_append_val(job->fortran, *unit);
}

static void search_units(void *owner, unsigned slot)
{
    struct search *search = owner;
    struct job *job = &search->jobs[slot];
    for (unsigned i = 0; i < job->units->len; i++)
        search_unit(search->functions, job, &g_array_index(job->units, Dwarf_Die, i));
}

static void finish_job(struct search *search)
{
    struct job *job = &search->jobs[pipeline_take(&search->pipeline)];
    /* Neighbours mostly share their file. `given` is libdw's string, and `kept` the catalog's. */
    const char *given = NULL, *kept = NULL;
    for (unsigned i = 0; i < job->places->len; i++) {
        struct place place = g_array_index(job->places, struct place, i);
        struct function *function = place.function;
        if (!function->named || function->file)
            continue;
        if (place.path != given) {
            g_autofree char *whole = place.folder && place.folder[0] == '/'
                                         ? g_canonicalize_filename(place.path, place.folder)
                                         : g_strdup(place.path);
            catalog_set_name(search->catalog, function, function->name, whole, 0);
            given = place.path;
            kept = function->file;
        }
        function->file = kept;
        function->line = (uint32_t)place.line;
    }
    for (unsigned i = 0; i < job->fortran->len; i++)
        rename_fortran(search, &g_array_index(job->fortran, Dwarf_Die, i));
    g_array_unref(job->units);
    g_array_unref(job->places);
    g_array_unref(job->fortran);
    dwarf_end(job->handle);
}

/* Takes units from `offset` on. False after the last. */
static bool begin_job(struct job *job, Dwarf *whole, Dwarf_Off *offset)
{
    *job = (struct job){ dwarf_begin_elf(dwarf_getelf(whole), DWARF_C_READ, NULL),
                         g_array_new(false, false, sizeof(Dwarf_Die)),
                         g_array_new(false, false, sizeof(struct place)),
                         g_array_new(false, false, sizeof(Dwarf_Die)) };
    if (job->handle && dwarf_getalt(whole))
        dwarf_setalt(job->handle, dwarf_getalt(whole));
    size_t header_bytes;
    Dwarf_Word first_table = UINT64_MAX, table;
    for (Dwarf_Off next;
         dwarf_nextcu(job->handle, *offset, &next, &header_bytes, NULL, NULL, NULL) == 0;
         *offset = next) {
        Dwarf_Die unit;
        Dwarf_Attribute attribute;
        if (!dwarf_offdie(job->handle, *offset + header_bytes, &unit) ||
            dwarf_formudata(dwarf_attr(&unit, DW_AT_stmt_list, &attribute), &table) != 0)
            continue;
        first_table = MIN(first_table, table);
        if (table - first_table >= JOB_BYTES && job->units->len)
            return true;
        g_array_append_val(job->units, unit);
    }
    return false;
}

void elf_file_locate(const struct elf_file *file, struct catalog *catalog, GPtrArray *functions)
{
    Dwarf_Addr bias;
    Dwarf *whole = dwfl_module_getdwarf(file->module, &bias);
    struct search search = { .catalog = catalog, .functions = functions };
    struct pipeline *pipeline = &search.pipeline;
    pipeline_init(pipeline, search_units, &search);
    Dwarf_Off offset = 0;
    for (bool has_more = whole; has_more;) {
        if (pipeline_busy(pipeline) == pipeline->slots)
            finish_job(&search);
        has_more = begin_job(&search.jobs[pipeline_next(pipeline)], whole, &offset);
        pipeline_give(pipeline, !has_more);
    }
    while (pipeline_busy(pipeline))
        finish_job(&search);
    pipeline_deinit(pipeline);
}
