/* Packs a record into a caller's buffer. */
#include "format/record.h"

#include "format/checksum.h"

static int append(void *context, const char *bytes, size_t size)
{
    struct record *record = context;
    if (size && record->size_bytes + size <= record->capacity_bytes)
        memcpy(record->data + record->size_bytes, bytes, size);
    record->size_bytes += size;
    return 0;
}

void record_begin(struct record *record, char *buffer, size_t capacity_bytes, const char *kind,
                  unsigned fields)
{
    *record = (struct record){ .capacity_bytes = capacity_bytes };
    record->data = buffer;
    msgpack_packer_init(&record->packer, record, append);
    msgpack_pack_array(&record->packer, 5);
    msgpack_pack_fix_uint32(&record->packer, 0);
    record_string(record, kind);
    msgpack_pack_map(&record->packer, fields);
}

void record_string(struct record *record, const char *text)
{
    msgpack_pack_str_with_body(&record->packer, text, strlen(text));
}

void record_number(struct record *record, const char *name, uint64_t value)
{
    record_string(record, name);
    msgpack_pack_uint64(&record->packer, value);
}

void record_text(struct record *record, const char *name, const char *text)
{
    record_string(record, name);
    record_string(record, text);
}

void record_bytes(struct record *record, const char *name, const void *bytes, size_t size)
{
    record_string(record, name);
    msgpack_pack_bin_with_body(&record->packer, bytes, size);
}

bool record_end(struct record *record)
{
    size_t whole_bytes = record->size_bytes + RECORD_TAIL_BYTES;
    bool fits = whole_bytes <= record->capacity_bytes;
    uint32_t size_be = __builtin_bswap32((uint32_t)whole_bytes);
    if (fits)
        memcpy(record->data + RECORD_HEAD_BYTES - sizeof size_be, &size_be, sizeof size_be);
    msgpack_pack_fix_uint32(&record->packer,
                            fits ? record_checksum(record->data, record->size_bytes) : 0);
    msgpack_pack_true(&record->packer);
    return fits;
}
