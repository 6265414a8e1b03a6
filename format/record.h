/* Packs a record into a caller's buffer, with the header-only half of msgpack-c. */
#pragma once

#include <msgpack/pack.h>
#include <stdbool.h>
#include <stdint.h>

struct record {
    msgpack_packer packer;
    char *data;
    size_t size_bytes; /* may pass the capacity; the rest is then not stored */
    size_t capacity_bytes;
};

/* Starts a record that will get exactly `fields` fields. */
void record_begin(struct record *record, char *buffer, size_t capacity_bytes, const char *kind,
                  unsigned fields);
/* Packs a bare string: a value, or the name of a field whose value the caller packs. */
void record_string(struct record *record, const char *text);
void record_number(struct record *record, const char *name, uint64_t value);
void record_text(struct record *record, const char *name, const char *text);
void record_bytes(struct record *record, const char *name, const void *bytes, size_t size);
/* Adds the checksum and the commit mark. False if the buffer was too small. */
bool record_end(struct record *record);
