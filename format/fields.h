/* Checks and unpacks one record. */
#pragma once

#include "format/error.h"

#include <msgpack.h>

struct fields {
    msgpack_unpacked unpacked;
    const msgpack_object *kind, *map;
};

/* The size that a record's first RECORD_HEAD_BYTES claim; 0 if they are not a record's. */
size_t fields_record_size(const void *head);
/* False if the record is not intact. The fields point into `record`. */
bool fields_init(struct fields *fields, const void *record, size_t size_bytes);
void fields_deinit(struct fields *fields);

bool fields_are(const struct fields *fields, const char *kind);
/* A missing field, or one of another type, reads as nil, 0 or empty. */
const msgpack_object *fields_get(const struct fields *fields, const char *name);
uint64_t object_number(const msgpack_object *object);
msgpack_object_bin object_bytes(const msgpack_object *object);
/* A copy that is valid UTF-8, with spaces for NULs. */
char *object_text(const msgpack_object *object);

#define AUTO_FIELDS __attribute__((cleanup(fields_deinit))) struct fields
