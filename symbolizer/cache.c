/* One "names" record a build. The cache is a help only, so it fails silently. */
#include "symbolizer/cache.h"

#include "format/layout.h"

static char *cache_path(const struct binary *binary)
{
    return g_build_filename(g_get_user_cache_dir(), "fntrace", "names", binary->key, NULL);
}

unsigned name_cache_load(struct catalog *catalog, const struct binary *binary)
{
    g_autofree char *path = cache_path(binary), *record = NULL;
    size_t size_bytes;
    AUTO_FIELDS fields = { 0 };
    if (!g_file_get_contents(path, &record, &size_bytes, NULL) ||
        !fields_init(&fields, record, size_bytes))
        return 0;
    catalog_read_names(catalog, &fields);
    const msgpack_object *list = fields_get(&fields, "functions");
    return list->type == MSGPACK_OBJECT_ARRAY ? list->via.array.size : 0;
}

void name_cache_store(const struct binary *binary, const GPtrArray *functions)
{
    g_autofree char *path = cache_path(binary), *folder = g_path_get_dirname(path);
    g_autoptr(GBytes) record = catalog_pack_names(binary, functions);
    g_mkdir_with_parents(folder, 0700);
    g_file_set_contents_full(path, g_bytes_get_data(record, NULL), (gssize)g_bytes_get_size(record),
                             G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                             0600, NULL);
}
