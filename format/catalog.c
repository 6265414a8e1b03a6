/* Merges the modules and functions of a run's files, and packs and unpacks their names. */
#include "format/catalog.h"

#include "format/record.h"

/* Longer names are cut: no terminal or viewer shows them, and Perfetto's packets are limited. */
#define NAME_LIMIT_BYTES 65536

static void binary_destroy(void *data)
{
    struct binary *binary = data;
    g_hash_table_unref(binary->functions);
    g_free(binary->key);
    g_free(binary->path);
    g_free(binary->name);
    g_free(binary->build_id);
    g_free(binary);
}

static unsigned hash_name(const void *data)
{
    const struct function *entry = data;
    return g_str_hash(entry->name) + entry->type;
}

static gboolean same_name(const void *a, const void *b)
{
    const struct function *left = a, *right = b;
    return left->type == right->type && strcmp(left->name, right->name) == 0 &&
           g_strcmp0(left->kind, right->kind) == 0;
}

void catalog_init(struct catalog *catalog)
{
    catalog->others = g_hash_table_new(hash_name, same_name);
    catalog->binaries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, binary_destroy);
    catalog->functions = g_ptr_array_new_with_free_func(g_free);
    catalog->loose = g_hash_table_new(g_int64_hash, g_int64_equal);
    catalog->labels = g_hash_table_new(g_str_hash, g_str_equal);
    catalog->strings = g_string_chunk_new(1 << 16);
    catalog_set_name(catalog, catalog_add_function(catalog, NULL, 0), "[unknown]", NULL, 0);
}

void catalog_deinit(struct catalog *catalog)
{
    g_hash_table_unref(catalog->binaries);
    g_hash_table_unref(catalog->loose);
    g_hash_table_unref(catalog->labels);
    g_hash_table_unref(catalog->others);
    g_ptr_array_unref(catalog->functions);
    g_string_chunk_free(catalog->strings);
}

char *catalog_hex(const void *build_id, size_t size_bytes)
{
    GString *hex = g_string_new("");
    for (size_t i = 0; i < size_bytes; i++)
        g_string_append_printf(hex, "%02x", ((const unsigned char *)build_id)[i]);
    return g_string_free(hex, false);
}

struct binary *catalog_add_binary(struct catalog *catalog, const struct fields *module_record)
{
    msgpack_object_bin path = object_bytes(fields_get(module_record, "path"));
    msgpack_object_bin id = object_bytes(fields_get(module_record, "build_id"));
    struct binary *binary = g_new0(struct binary, 1);
    binary->path = g_strndup(path.ptr, path.size);
    binary->name = g_filename_display_basename(binary->path);
    binary->build_id = catalog_hex(id.ptr, id.size);
    binary->size_bytes = object_number(fields_get(module_record, "size_bytes"));
    binary->mtime_ns = object_number(fields_get(module_record, "mtime_ns"));
    binary->functions = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autofree char *facts = g_strdup_printf("%s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT,
                                             binary->path, binary->size_bytes, binary->mtime_ns);
    binary->key = id.size ? g_strdup(binary->build_id)
                          : g_compute_checksum_for_string(G_CHECKSUM_SHA256, facts, -1);

    struct binary *known = g_hash_table_lookup(catalog->binaries, binary->key);
    if (known) {
        binary_destroy(binary);
        return known;
    }
    g_hash_table_insert(catalog->binaries, binary->key, binary);
    return binary;
}

struct function *catalog_add_function(struct catalog *catalog, struct binary *binary,
                                      uint64_t offset)
{
    GHashTable *table = binary ? binary->functions : catalog->loose;
    struct function *function = g_hash_table_lookup(table, &offset);
    if (!function) {
        function = g_new(struct function, 1);
        *function = (struct function){ offset, binary, catalog->functions->len, .named = false };
        g_ptr_array_add(catalog->functions, function);
        g_hash_table_insert(table, &function->offset, function);
    }
    return function;
}

static const char *keep_text(struct catalog *catalog, const char *text)
{
    size_t length = strnlen(text, NAME_LIMIT_BYTES);
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)length);
    g_autofree char *cut = text[length] ? g_strconcat(valid, "...", NULL) : NULL;
    return g_string_chunk_insert_const(catalog->strings, cut ? cut : valid);
}

struct function *catalog_add_name(struct catalog *catalog, enum name_type type, const char *name,
                                  const char *kind)
{
    struct function wanted = { .index = catalog->functions->len,
                               .name = name,
                               .named = true,
                               .type = type,
                               .kind = kind && *kind ? kind : NULL };
    struct function *entry = g_hash_table_lookup(catalog->others, &wanted);
    if (entry)
        return entry;
    wanted.name = keep_text(catalog, name);
    wanted.kind = wanted.kind ? keep_text(catalog, kind) : NULL;
    /* Text that had to be mended is known in its mended form. */
    entry = g_hash_table_lookup(catalog->others, &wanted);
    if (!entry) {
        entry = g_memdup2(&wanted, sizeof wanted);
        g_ptr_array_add(catalog->functions, entry);
        g_hash_table_add(catalog->others, entry);
    }
    return entry;
}

void catalog_set_name(struct catalog *catalog, struct function *function, const char *name,
                      const char *file, uint32_t line)
{
    function->name = keep_text(catalog, name);
    function->file = file && *file ? keep_text(catalog, file) : NULL;
    function->line = line;
    function->named = true;
}

void catalog_read_names(struct catalog *catalog, const struct fields *names_record)
{
    g_autofree char *key = object_text(fields_get(names_record, "binary"));
    struct binary *binary = g_hash_table_lookup(catalog->binaries, key);
    const msgpack_object *list = fields_get(names_record, "functions");
    for (uint32_t i = 0; binary && list->type == MSGPACK_OBJECT_ARRAY && i < list->via.array.size;
         i++) {
        const msgpack_object *item = &list->via.array.ptr[i];
        if (item->type != MSGPACK_OBJECT_ARRAY || item->via.array.size < 4)
            continue;
        const msgpack_object *parts = item->via.array.ptr;
        struct function *function = catalog_add_function(catalog, binary, object_number(&parts[0]));
        g_autofree char *name = object_text(&parts[1]), *file = object_text(&parts[2]);
        if (!function->named)
            catalog_set_name(catalog, function, name, file, (uint32_t)object_number(&parts[3]));
    }
}

static bool pack_names(struct record *record, char *buffer, size_t capacity_bytes,
                       const struct binary *binary, const GPtrArray *functions)
{
    size_t count = 0;
    for (unsigned i = 0; i < functions->len; i++)
        count += ((const struct function *)functions->pdata[i])->named;
    record_begin(record, buffer, capacity_bytes, "names", 2);
    record_text(record, "binary", binary->key);
    record_string(record, "functions");
    msgpack_pack_array(&record->packer, count);
    for (unsigned i = 0; i < functions->len; i++) {
        const struct function *function = functions->pdata[i];
        if (function->named) {
            msgpack_pack_array(&record->packer, 4);
            msgpack_pack_uint64(&record->packer, function->offset);
            record_string(record, function->name);
            record_string(record, function->file ? function->file : "");
            msgpack_pack_uint32(&record->packer, function->line);
        }
    }
    return record_end(record);
}

GBytes *catalog_pack_names(const struct binary *binary, const GPtrArray *functions)
{
    struct record record;
    pack_names(&record, NULL, 0, binary, functions);
    size_t size_bytes = record.size_bytes;
    char *buffer = g_malloc(size_bytes);
    pack_names(&record, buffer, size_bytes, binary, functions);
    return g_bytes_new_take(buffer, size_bytes);
}
