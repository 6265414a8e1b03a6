/* Reads the records that describe a process. */
#include "format/facts.h"

#include <inttypes.h>
#include <libiberty/demangle.h>
#include <stdio.h>

/* Threads that pass the limit together may each add a name. */
#define NAME_ID_LIMIT (2 * (uint64_t)NAME_LIMIT)

static void device_clear(void *device)
{
    g_free(((struct device *)device)->name);
}

void facts_init(struct facts *facts)
{
    *facts = (struct facts){
        .names = g_array_new(false, true, sizeof(struct name_use)),
        .labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .devices = g_array_new(false, false, sizeof(struct device)),
        .notices = g_ptr_array_new_with_free_func(g_free),
        .matched_rules = g_byte_array_new(),
    };
    g_array_set_clear_func(facts->devices, device_clear);
}

void facts_deinit(struct facts *facts)
{
    if (!facts->names)
        return;
    g_array_unref(facts->names);
    g_hash_table_unref(facts->labels);
    g_array_unref(facts->devices);
    g_ptr_array_unref(facts->notices);
    g_strfreev(facts->rules);
    g_byte_array_unref(facts->matched_rules);
}

static uint64_t number(const struct fields *record, const char *name)
{
    return object_number(fields_get(record, name));
}

static void take_name(struct facts *facts, struct catalog *catalog, const struct fields *record)
{
    uint64_t id = number(record, "id"), type = number(record, "type");
    if (!id || id > NAME_ID_LIMIT || type == NAME_FUNCTION || type >= NAME_TYPES)
        return;
    g_autofree char *text = object_text(fields_get(record, "text"));
    g_autofree char *kind = object_text(fields_get(record, "kind"));
    g_autofree char *demangled =
        type == NAME_KERNEL ? cplus_demangle_v3(text, DMGL_PARAMS | DMGL_ANSI) : NULL;
    if (id >= facts->names->len)
        g_array_set_size(facts->names, (unsigned)id + 1);
    g_array_index(facts->names, struct name_use, id) = (struct name_use){
        catalog_add_name(catalog, (enum name_type)type, demangled ? demangled : text, kind)->index,
        (uint32_t)number(record, "number")
    };
}

static const struct device *find_device(const struct facts *facts, uint32_t id)
{
    for (unsigned i = 0; i < facts->devices->len; i++) {
        if (g_array_index(facts->devices, struct device, i).id == id)
            return &g_array_index(facts->devices, struct device, i);
    }
    return NULL;
}

static void take_device(struct facts *facts, const struct fields *record)
{
    if (find_device(facts, (uint32_t)number(record, "id")))
        return;
    struct device device = {
        (uint32_t)number(record, "id"),    object_text(fields_get(record, "name")),
        number(record, "memory_bytes"),    number(record, "bandwidth_kbps"),
        number(record, "multiprocessors"), number(record, "clock_khz"),
        number(record, "major"),           number(record, "minor"),
    };
    g_array_append_val(facts->devices, device);
}

static void take_matched(struct facts *facts, msgpack_object_bin bits)
{
    GByteArray *matched = facts->matched_rules;
    for (uint32_t i = 0; i < bits.size; i++) {
        if (i == matched->len)
            g_byte_array_append(matched, (const unsigned char *)"", 1);
        matched->data[i] |= (unsigned char)bits.ptr[i];
    }
}

void facts_take(struct facts *facts, struct catalog *catalog, const struct fields *record)
{
    if (fields_are(record, "name")) {
        take_name(facts, catalog, record);
    } else if (fields_are(record, "label")) {
        g_autofree char *what = object_text(fields_get(record, "of"));
        g_hash_table_replace(facts->labels,
                             g_strdup_printf("%s %" PRIu64, what, number(record, "number")),
                             object_text(fields_get(record, "text")));
    } else if (fields_are(record, "device")) {
        take_device(facts, record);
    } else if (fields_are(record, "notice")) {
        g_ptr_array_add(facts->notices, object_text(fields_get(record, "text")));
    } else if (fields_are(record, "rules") && !facts->rules) {
        g_autofree char *text = object_text(fields_get(record, "text"));
        facts->rules = g_strsplit(g_strchomp(text), "\n", -1);
    } else if (fields_are(record, "matched")) {
        take_matched(facts, object_bytes(fields_get(record, "rules")));
    }
}

const char *facts_label(const struct facts *facts, const char *what, uint64_t number)
{
    char key[48];
    if (!g_hash_table_size(facts->labels))
        return NULL;
    snprintf(key, sizeof key, "%s %" PRIu64, what, number);
    return g_hash_table_lookup(facts->labels, key);
}

char *facts_device_name(const struct facts *facts, uint32_t id)
{
    const struct device *device = find_device(facts, id);
    const char *name = facts_label(facts, "device", id);
    name = name ? name : device ? device->name : NULL;
    if (id == WORK_NONE)
        return g_strdup("GPU (not known which)");
    return name ? g_strdup_printf("GPU %u (%s)", id, name) : g_strdup_printf("GPU %u", id);
}
