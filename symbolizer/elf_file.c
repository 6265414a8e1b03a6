/* Finds the build that a trace was made from, and reads its symbols and line tables. */
#include "symbolizer/elf_file.h"

#include <dwarf.h>
#include <sys/stat.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* Colon-separated folders of debug files, the user's first. */
static const char *debug_folders(void)
{
    static char *folders;
    const char *own = g_getenv("TRACE_DEBUG_DIR");
    if (!folders)
        folders = own && *own ? g_strconcat(own, ":" SYSTEM_DEBUG_DIR, NULL) : SYSTEM_DEBUG_DIR;
    return folders;
}

bool elf_file_open(struct elf_file *file, const char *path)
{
    /* Beside the binary, in .debug beside it, then the folders. libdwfl checks what it finds. */
    static char *search_path;
    static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo,
                                              .debuginfo_path = &search_path };
    if (!search_path)
        search_path = g_strconcat(":.debug:", debug_folders(), NULL);
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    file->session = dwfl_begin(&callbacks);
    file->module = file->session ? dwfl_report_elf(file->session, path, path, -1, 0, true) : NULL;
    if (file->module && dwfl_report_end(file->session, NULL, NULL) == 0)
        return true;
    elf_file_close(file);
    return false;
}

void elf_file_close(struct elf_file *file)
{
    dwfl_end(file->session);
    *file = (struct elf_file){ 0 };
}

static bool is_build(const struct elf_file *file, const char *path, const struct binary *binary)
{
    const unsigned char *bits = NULL;
    GElf_Addr address;
    int length = dwfl_module_build_id(file->module, &bits, &address);
    g_autofree char *id = catalog_hex(bits, length > 0 ? (size_t)length : 0);
    if (*id || *binary->build_id)
        return strcmp(id, binary->build_id) == 0;
    struct stat status;
    return stat(path, &status) == 0 && (uint64_t)status.st_size == binary->size_bytes &&
           (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec ==
               binary->mtime_ns;
}

bool elf_file_open_build(struct elf_file *file, const struct binary *binary, const char **problem)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(binary->path));
    if (binary->live_pid)
        g_ptr_array_add(paths,
                        g_strdup_printf("/proc/%" G_GUINT64_FORMAT "/exe", binary->live_pid));
    g_auto(GStrv) folders = g_strsplit(debug_folders(), ":", -1);
    for (char **folder = folders; *folder && strlen(binary->build_id) > 2; folder++)
        g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", *folder,
                                               binary->build_id, binary->build_id + 2));

    for (unsigned i = 0; i < paths->len; i++) {
        if (!elf_file_open(file, paths->pdata[i]))
            continue;
        if (is_build(file, paths->pdata[i], binary))
            return true;
        elf_file_close(file);
    }
    *problem = g_file_test(binary->path, G_FILE_TEST_EXISTS)
                   ? "it has been rebuilt or replaced since the run"
                   : "it is no longer there";
    return false;
}

bool elf_file_next_symbol(const struct elf_file *file, int *cursor, struct symbol *symbol)
{
    for (int count = dwfl_module_getsymtab(file->module); *cursor < count;) {
        GElf_Sym entry;
        GElf_Addr address;
        GElf_Word section;
        const char *name = dwfl_module_getsym_info(file->module, (*cursor)++, &entry, &address,
                                                   &section, NULL, NULL);
        if (name && *name && entry.st_value && GELF_ST_TYPE(entry.st_info) == STT_FUNC) {
            *symbol =
                (struct symbol){ name, entry.st_value, GELF_ST_BIND(entry.st_info) == STB_LOCAL,
                                 GELF_ST_BIND(entry.st_info) == STB_WEAK };
            return true;
        }
    }
    return false;
}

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

static void locate(struct catalog *catalog, Dwarf_Die *unit, struct function *function)
{
    Dwarf_Lines *lines;
    size_t count;
    int number;
    Dwarf_Line *line = dwarf_getsrclines(unit, &lines, &count) == 0
                           ? first_line_at(lines, count, function->offset)
                           : NULL;
    const char *path = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    if (!path || dwarf_lineno(line, &number) != 0)
        return;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    g_autofree char *whole =
        folder && folder[0] == '/' ? g_canonicalize_filename(path, folder) : g_strdup(path);
    catalog_set_name(catalog, function, function->name, whole, (uint32_t)number);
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

/* Goes by each unit's own ranges: libdwfl's lookup needs .debug_aranges, which clang omits. */
void elf_file_locate(const struct elf_file *file, struct catalog *catalog, GPtrArray *functions)
{
    Dwarf_Addr bias, base, start, end;
    Dwarf *dwarf = dwfl_module_getdwarf(file->module, &bias);
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         dwarf && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        for (ptrdiff_t next = 0; (next = dwarf_ranges(&unit, next, &base, &start, &end)) > 0;) {
            /* The linker moves the ranges of discarded code to the first addresses. */
            for (unsigned i = first_from(functions, start); start > 1 && i < functions->len; i++) {
                struct function *function = functions->pdata[i];
                if (function->offset >= end)
                    break;
                if (function->named && !function->file)
                    locate(catalog, &unit, function);
            }
        }
    }
}
