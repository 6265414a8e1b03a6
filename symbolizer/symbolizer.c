/* Chooses each function's name: from the trace itself, the binary, or the cache, in that order. */
#include "symbolizer/symbolizer.h"

#include "symbolizer/cache.h"
#include "symbolizer/elf_file.h"

#include <libiberty/demangle.h>

/* gfortran calls procedure p of module m "__m_MOD_p". */
#define FORTRAN_MODULE "_MOD_"

/* Without the symbol version, as in "puts@GLIBC_2.2.5". */
static char *readable_name(const char *symbol, int options)
{
    g_autofree char *bare = g_strndup(symbol, strcspn(symbol + 1, "@") + 1);
    const char *module_end = g_str_has_prefix(bare, "__") ? strstr(bare + 2, FORTRAN_MODULE) : NULL;
    if (module_end && g_ascii_islower(bare[2]))
        return g_strdup_printf("%.*s::%s", (int)(module_end - bare - 2), bare + 2,
                               module_end + strlen(FORTRAN_MODULE));
    char *demangled = cplus_demangle_v3(bare, options | DMGL_ANSI);
    return demangled ? demangled : g_steal_pointer(&bare);
}

/* Of several names for one address, the public one reads best. */
static bool is_better(const struct symbol *a, const struct symbol *b)
{
    size_t a_hidden = strspn(a->name, "_"), b_hidden = strspn(b->name, "_");
    if (a->is_local != b->is_local)
        return b->is_local;
    if (a_hidden != b_hidden)
        return a_hidden < b_hidden;
    if (a->is_weak != b->is_weak)
        return b->is_weak;
    return strcmp(a->name, b->name) < 0;
}

static int by_offset(const void *a, const void *b)
{
    const struct function *const *left = a, *const *right = b;
    return ((*left)->offset > (*right)->offset) - ((*left)->offset < (*right)->offset);
}

static GPtrArray *functions_of(const struct binary *binary, bool named)
{
    GPtrArray *functions = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, binary->functions);
    for (void *function; g_hash_table_iter_next(&iterator, NULL, &function);) {
        if (((struct function *)function)->named == named)
            g_ptr_array_add(functions, function);
    }
    g_ptr_array_sort(functions, by_offset);
    return functions;
}

static int by_offset_best_first(const void *a, const void *b)
{
    const struct symbol *left = a, *right = b;
    if (left->offset != right->offset)
        return left->offset < right->offset ? -1 : 1;
    return is_better(right, left) - is_better(left, right);
}

/* What a function's own aliases share: "__f", "f.localalias", or a constructor's two forms. */
static char *essential_name(const char *symbol)
{
    g_autofree char *stem = g_strndup(symbol, strcspn(symbol + 1, ".") + 1);
    g_autofree char *name = readable_name(stem, DMGL_PARAMS);
    return g_strdup(name + strspn(name, "_"));
}

/* A linker may have folded several functions into one, whose calls are then those of them all. */
static char *name_among(const struct symbol *symbols, size_t count)
{
    g_autofree char *name = readable_name(symbols->name, DMGL_PARAMS);
    if (count == 1)
        return g_steal_pointer(&name);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *other = symbols->name;
    for (size_t i = 0; i < count; i++)
        other = g_hash_table_add(seen, essential_name(symbols[i].name)) ? symbols[i].name : other;
    if (g_hash_table_size(seen) == 1)
        return g_steal_pointer(&name);
    g_autofree char *rest = g_hash_table_size(seen) == 2
                                ? readable_name(other, DMGL_PARAMS)
                                : g_strdup_printf("%u others", g_hash_table_size(seen) - 1);
    return g_strdup_printf("%s (or %s)", name, rest);
}

static void read_binary(struct catalog *catalog, struct binary *binary, GPtrArray *wanted)
{
    AUTO_ELF_FILE file = { 0 };
    if (!elf_file_open_build(&file, binary, &binary->problem))
        return;
    binary->problem = "it is stripped, and no debug file was found (see TRACE_DEBUG_DIR)";

    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct symbol));
    struct symbol symbol;
    for (int cursor = 0; elf_file_next_symbol(&file, &cursor, &symbol);) {
        const struct function *function = g_hash_table_lookup(binary->functions, &symbol.offset);
        if (function && !function->named)
            g_array_append_val(found, symbol);
    }
    g_array_sort(found, by_offset_best_first);
    for (unsigned i = 0, next = 0; i < wanted->len; i++) {
        struct function *function = wanted->pdata[i];
        unsigned first = next;
        while (next < found->len &&
               g_array_index(found, struct symbol, next).offset == function->offset)
            next++;
        const char *stub = next == first ? elf_file_stub_name(&file, function->offset) : NULL;
        g_autofree char *name =
            next > first ? name_among(&g_array_index(found, struct symbol, first), next - first)
            : stub       ? readable_name(stub, DMGL_PARAMS)
                         : NULL;
        if (name)
            catalog_set_name(catalog, function, name, NULL, 0);
    }
    elf_file_locate(&file, catalog, wanted);
}

static void name_binary(struct catalog *catalog, struct binary *binary, bool remember)
{
    g_autoptr(GPtrArray) wanted = functions_of(binary, false);
    if (wanted->len) {
        read_binary(catalog, binary, wanted);
        unsigned kept = name_cache_load(catalog, binary);
        g_autoptr(GPtrArray) named = functions_of(binary, true);
        if (remember && named->len > kept)
            name_cache_store(binary, named);
    }
    g_autoptr(GPtrArray) nameless = functions_of(binary, false);
    if (!nameless->len)
        binary->problem = NULL;
}

void symbolize(struct catalog *catalog, bool remember)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, catalog->binaries);
    for (void *binary; g_hash_table_iter_next(&iterator, NULL, &binary);)
        name_binary(catalog, binary, remember);

    for (unsigned i = 0; i < catalog->functions->len; i++) {
        struct function *function = catalog_function(catalog, i);
        if (function->named)
            continue;
        const struct binary *binary = function->binary;
        g_autofree char *name =
            g_strdup_printf("%s%s0x%" G_GINT64_MODIFIER "x", binary ? binary->name : "",
                            binary ? "+" : "", function->offset);
        catalog_set_name(catalog, function, name, NULL, 0);
        function->named = false;
    }
}

char *symbolizer_name(const char *symbol, bool with_parameters)
{
    return readable_name(symbol, with_parameters ? DMGL_PARAMS : 0);
}

/* Such as "step_" or "inner.0". Only debug information tells if it is, and what the source says. */
static bool may_be_fortran(const char *symbol)
{
    const char *end = strchrnul(symbol + 1, '.');
    return symbol[0] != '_' && (end[-1] == '_' || (*end && g_ascii_isdigit(end[1])));
}

/* Adds the functions whose file or Fortran name is wanted to the catalog. Others get no name. */
static void locate_wanted(const struct elf_file *file, bool with_files, struct catalog *catalog,
                          struct binary *binary)
{
    struct symbol symbol;
    for (int cursor = 0; elf_file_next_symbol(file, &cursor, &symbol);) {
        const char *name = may_be_fortran(symbol.name) ? symbol.name : "";
        struct function *function =
            *name || with_files ? catalog_add_function(catalog, binary, symbol.offset) : NULL;
        if (function && (*name || !function->named))
            catalog_set_name(catalog, function, name, NULL, 0);
    }
    g_autoptr(GPtrArray) functions = functions_of(binary, true);
    if (functions->len)
        elf_file_locate(file, catalog, functions);
}

bool symbolizer_list(const char *path, bool with_files, symbol_taker *take, void *context)
{
    AUTO_ELF_FILE file = { 0 };
    if (!elf_file_open(&file, path))
        return false;
    __attribute__((cleanup(catalog_deinit))) struct catalog catalog;
    catalog_init(&catalog);
    g_autoptr(GHashTable) functions = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct binary binary = { .functions = functions };
    locate_wanted(&file, with_files, &catalog, &binary);
    struct symbol symbol;
    for (int cursor = 0; elf_file_next_symbol(&file, &cursor, &symbol);) {
        const struct function *function = g_hash_table_lookup(functions, &symbol.offset);
        const char *source_file = function && with_files ? function->file : NULL;
        take(context, symbol.offset, symbol.name, source_file);
        if (function && *function->name && strcmp(function->name, symbol.name) != 0)
            take(context, symbol.offset, function->name, source_file);
    }
    return true;
}
