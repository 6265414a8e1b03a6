/* Checks and unpacks one record. The checksum comes first, so msgpack never sees damage. */
#include "format/fields.h"

#include "format/checksum.h"

#define MSGPACK_UINT32 0xce
#define MSGPACK_TRUE 0xc3

static uint32_t big_endian_at(const unsigned char *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return GUINT32_FROM_BE(value);
}

size_t fields_record_size(const void *head)
{
    const unsigned char *bytes = head;
    return bytes[0] == RECORD_LEAD && bytes[1] == MSGPACK_UINT32 ? big_endian_at(bytes + 2) : 0;
}

bool fields_init(struct fields *fields, const void *record, size_t size_bytes)
{
    *fields = (struct fields){ 0 };
    if (size_bytes <= RECORD_HEAD_BYTES + RECORD_TAIL_BYTES)
        return false;
    size_t offset = 0, covered = size_bytes - RECORD_TAIL_BYTES;
    const unsigned char *tail = (const unsigned char *)record + covered;
    if (tail[RECORD_TAIL_BYTES - 1] != MSGPACK_TRUE ||
        !checksums_agree(big_endian_at(tail + 1), record_checksum(record, covered)) ||
        msgpack_unpack_next(&fields->unpacked, record, size_bytes, &offset) !=
            MSGPACK_UNPACK_SUCCESS)
        return false;
    const msgpack_object *root = &fields->unpacked.data;
    if (root->type != MSGPACK_OBJECT_ARRAY || root->via.array.size != 5)
        return false;
    fields->kind = &root->via.array.ptr[1];
    fields->map = &root->via.array.ptr[2];
    return fields->map->type == MSGPACK_OBJECT_MAP;
}

void fields_deinit(struct fields *fields)
{
    msgpack_unpacked_destroy(&fields->unpacked);
}

msgpack_object_bin object_bytes(const msgpack_object *object)
{
    if (object->type == MSGPACK_OBJECT_STR)
        return (msgpack_object_bin){ object->via.str.size, object->via.str.ptr };
    return object->type == MSGPACK_OBJECT_BIN ? object->via.bin : (msgpack_object_bin){ 0, "" };
}

static bool object_is(const msgpack_object *object, const char *text)
{
    msgpack_object_bin bytes = object_bytes(object);
    return bytes.size == strlen(text) && memcmp(bytes.ptr, text, bytes.size) == 0;
}

bool fields_are(const struct fields *fields, const char *kind)
{
    return object_is(fields->kind, kind);
}

const msgpack_object *fields_get(const struct fields *fields, const char *name)
{
    static const msgpack_object nil = { .type = MSGPACK_OBJECT_NIL };
    const msgpack_object_map *map = &fields->map->via.map;
    for (uint32_t i = 0; i < map->size; i++) {
        if (object_is(&map->ptr[i].key, name))
            return &map->ptr[i].val;
    }
    return &nil;
}

uint64_t object_number(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER ? object->via.u64 : 0;
}

char *object_text(const msgpack_object *object)
{
    msgpack_object_bin bytes = object_bytes(object);
    while (bytes.size && !bytes.ptr[bytes.size - 1])
        bytes.size--;
    g_autofree char *copy = g_malloc0((size_t)bytes.size + 1);
    for (uint32_t i = 0; i < bytes.size; i++)
        copy[i] = (char)(bytes.ptr[i] ? bytes.ptr[i] : ' ');
    return g_utf8_make_valid(copy, -1);
}
