/* Reads the files and lines of functions from DWARF, in bounded memory. */
#include "symbolizer/elf_file.h"

#include <dwarf.h>

#define BATCH_ROWS 200000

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

struct search {
    struct catalog *catalog;
    GPtrArray *functions;
    size_t rows; /* of the line tables that libdw holds now */
    /* Neighbours mostly share their file. `given` is libdw's string, and `kept` the catalog's. */
    const char *given, *kept;
};

static void locate(struct search *search, Dwarf_Die *unit, Dwarf_Lines *lines, size_t count,
                   struct function *function)
{
    int number;
    Dwarf_Line *line = first_line_at(lines, count, function->offset);
    const char *path = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    if (!path || dwarf_lineno(line, &number) != 0)
        return;
    if (path != search->given) {
        Dwarf_Attribute attribute;
        const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
        g_autofree char *whole =
            folder && folder[0] == '/' ? g_canonicalize_filename(path, folder) : g_strdup(path);
        catalog_set_name(search->catalog, function, function->name, whole, 0);
        search->given = path;
        search->kept = function->file;
    }
    function->file = search->kept;
    function->line = (uint32_t)number;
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
static void search_unit(struct search *search, Dwarf_Die *unit)
{
    Dwarf_Addr base, start, end;
    Dwarf_Lines *lines = NULL;
    size_t count = 0;
    search->given = NULL;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
        /* The linker moves the ranges of discarded code to the first addresses. */
        for (unsigned i = first_from(search->functions, start);
             start > 1 && i < search->functions->len; i++) {
            struct function *function = search->functions->pdata[i];
            if (function->offset >= end)
                break;
            if (function->named && !function->file &&
                (lines || dwarf_getsrclines(unit, &lines, &count) == 0))
                locate(search, unit, lines, count, function);
        }
    }
    search->rows += count;
    if (lines && is_fortran(unit))
        rename_fortran(search, unit);
}

void elf_file_locate(const struct elf_file *file, struct catalog *catalog, GPtrArray *functions)
{
    Dwarf_Addr bias;
    Dwarf *whole = dwfl_module_getdwarf(file->module, &bias);
    /* libdw frees a line table only with its handle, so each batch of units gets a new one. */
    for (Dwarf_Off offset = 0; whole;) {
        struct search search = { .catalog = catalog, .functions = functions };
        Dwarf *batch = dwarf_begin_elf(dwarf_getelf(whole), DWARF_C_READ, NULL);
        if (batch && dwarf_getalt(whole))
            dwarf_setalt(batch, dwarf_getalt(whole));
        size_t header_bytes;
        for (Dwarf_Off next; search.rows < BATCH_ROWS; offset = next) {
            Dwarf_Die unit;
            if (dwarf_nextcu(batch, offset, &next, &header_bytes, NULL, NULL, NULL) != 0) {
                whole = NULL;
                break;
            }
            if (dwarf_offdie(batch, offset + header_bytes, &unit))
                search_unit(&search, &unit);
        }
        dwarf_end(batch);
    }
}
