/* Finds the build that a trace was made from, perhaps on another machine, and reads its symbols. */
#include "symbolizer/elf_file.h"

#include <sys/stat.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define BUILD_ID_LIMIT_BYTES 64
#define SECOND_NS 1000000000

/* Where the user keeps binaries and debug files. Each may be the root of another system. */
static char **user_folders(void)
{
    return g_strsplit(g_getenv("TRACE_DEBUG_DIR") ? g_getenv("TRACE_DEBUG_DIR") : "", ":", -1);
}

/* Beside the binary, in .debug beside it, then the folders. libdwfl checks what it finds, and in
 * the end asks the servers in DEBUGINFOD_URLS, if that is set. */
static char *debug_search_path(void)
{
    GString *path = g_string_new(":.debug");
    g_auto(GStrv) folders = user_folders();
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *whole = g_canonicalize_filename(*folder, NULL);
        g_string_append_printf(path, ":%s:%s" SYSTEM_DEBUG_DIR, whole, whole);
    }
    return g_string_free(g_string_append(path, ":" SYSTEM_DEBUG_DIR), false);
}

/* For a module of which only the build id is known. Its debug file has all that is needed. One on
 * this machine is opened by its path instead, since libdwfl would leak it here. */
static int find_by_build_id(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                            char **path, Elf **elf)
{
    int fd = dwfl_standard_find_debuginfo(module, data, name, base, NULL, NULL, 0, path);
    return fd >= 0 ? fd : dwfl_build_id_find_elf(module, data, name, base, path, elf);
}

static bool begin(struct elf_file *file)
{
    static char *search_path;
    static const Dwfl_Callbacks callbacks = { .find_elf = find_by_build_id,
                                              .find_debuginfo = dwfl_standard_find_debuginfo,
                                              .debuginfo_path = &search_path };
    if (g_once_init_enter(&search_path))
        g_once_init_leave(&search_path, debug_search_path());
    file->session = dwfl_begin(&callbacks);
    return file->session;
}

static bool finish(struct elf_file *file)
{
    Dwarf_Addr bias;
    if (file->module && dwfl_report_end(file->session, NULL, NULL) == 0 &&
        dwfl_module_getelf(file->module, &bias))
        return true;
    elf_file_close(file);
    return false;
}

bool elf_file_open(struct elf_file *file, const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !begin(file))
        return false;
    file->module = dwfl_report_elf(file->session, path, path, -1, 0, true);
    return finish(file);
}

static bool open_by_build_id(struct elf_file *file, const char *hex)
{
    unsigned char id[BUILD_ID_LIMIT_BYTES];
    size_t size_bytes = strlen(hex) / 2;
    if (size_bytes < 2 || size_bytes > sizeof id || !begin(file))
        return false;
    for (size_t i = 0; i < size_bytes; i++)
        id[i] = g_ascii_xdigit_value(hex[2 * i]) * 16 + g_ascii_xdigit_value(hex[2 * i + 1]);
    file->module = dwfl_report_module(file->session, hex, 0, 0);
    dwfl_module_report_build_id(file->module, id, size_bytes, 0);
    return finish(file);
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
    /* An archive keeps only whole seconds. */
    struct stat status;
    return path && stat(path, &status) == 0 && (uint64_t)status.st_size == binary->size_bytes &&
           (uint64_t)status.st_mtim.tv_sec == binary->mtime_ns / SECOND_NS &&
           (!status.st_mtim.tv_nsec ||
            (uint64_t)status.st_mtim.tv_nsec == binary->mtime_ns % SECOND_NS);
}

/* A container's /app/bin/x may be FOLDER/app/bin/x, FOLDER/bin/x or FOLDER/x out here. */
static GPtrArray *places_of(const struct binary *binary)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_strdup(binary->path));
    if (binary->live_pid)
        g_ptr_array_add(paths,
                        g_strdup_printf("/proc/%" G_GUINT64_FORMAT "/exe", binary->live_pid));
    g_auto(GStrv) folders = user_folders();
    for (char **folder = folders; *folder; folder++) {
        for (const char *end = binary->path; **folder && (end = strchr(end, '/')); end++) {
            g_ptr_array_add(paths, g_strconcat(*folder, end, NULL));
            g_ptr_array_add(paths, g_strconcat(*folder, end, ".debug", NULL));
        }
    }
    g_autofree char *search_path = debug_search_path();
    g_auto(GStrv) roots = g_strsplit(search_path, ":", -1);
    for (char **root = roots; *root && strlen(binary->build_id) > 2; root++) {
        if (**root == '/')
            g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", *root,
                                                   binary->build_id, binary->build_id + 2));
    }
    /* Stands for debuginfod. */
    g_ptr_array_add(paths, NULL);
    return paths;
}

static bool has_debug_data(const struct elf_file *file)
{
    Dwarf_Addr bias;
    return dwfl_module_getdwarf(file->module, &bias);
}

bool elf_file_open_build(struct elf_file *file, const struct binary *binary, const char **problem)
{
    g_autoptr(GPtrArray) paths = places_of(binary);
    *file = (struct elf_file){ 0 };
    for (unsigned i = 0; i < paths->len && !(file->module && has_debug_data(file)); i++) {
        const char *path = paths->pdata[i];
        AUTO_ELF_FILE found = { 0 };
        /* For a file that is open, libdwfl has followed the build id already. */
        bool opened = path ? elf_file_open(&found, path)
                           : !file->module && open_by_build_id(&found, binary->build_id);
        if (opened && is_build(&found, path, binary) &&
            (!file->module || has_debug_data(&found) ||
             dwfl_module_getsymtab(found.module) > dwfl_module_getsymtab(file->module))) {
            elf_file_close(file);
            *file = found;
            found = (struct elf_file){ 0 };
        }
    }
    if (!file->module)
        *problem = g_file_test(binary->path, G_FILE_TEST_EXISTS)
                       ? "it has been rebuilt or replaced since the run"
                       : "it is no longer there (TRACE_DEBUG_DIR can name a folder with a copy)";
    return file->module;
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
