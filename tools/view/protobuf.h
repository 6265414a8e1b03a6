/* The few protobuf encodings that Perfetto's packets need. The caller makes sure of the room. */
#pragma once

#include <stdint.h>
#include <string.h>

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2 };

static inline unsigned char *pb_varint(unsigned char *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (unsigned char)(value | 0x80);
    *at = (unsigned char)value;
    return at + 1;
}

static inline unsigned char *pb_number(unsigned char *at, unsigned field, uint64_t value)
{
    return pb_varint(pb_varint(at, field << 3 | WIRE_VARINT), value);
}

/* `value` is a uint64_t or a double. */
static inline unsigned char *pb_fixed64(unsigned char *at, unsigned field, const void *value)
{
    return mempcpy(pb_varint(at, field << 3 | WIRE_FIXED64), value, sizeof(uint64_t));
}

static inline unsigned char *pb_bytes_head(unsigned char *at, unsigned field, size_t size_bytes)
{
    return pb_varint(pb_varint(at, field << 3 | WIRE_BYTES), size_bytes);
}

static inline unsigned char *pb_text(unsigned char *at, unsigned field, const char *text)
{
    size_t length = strlen(text);
    return mempcpy(pb_bytes_head(at, field, length), text, length);
}

/* Starts a nested message, leaving one byte for its length. Give the result to pb_close. */
static inline unsigned char *pb_open(unsigned char *at, unsigned field)
{
    return pb_varint(at, field << 3 | WIRE_BYTES) + 1;
}

static inline unsigned char *pb_close(unsigned char *start, unsigned char *end)
{
    size_t size_bytes = (size_t)(end - start), extra = 0;
    for (size_t rest = size_bytes >> 7; rest; rest >>= 7)
        extra++;
    if (extra)
        memmove(start + extra, start, size_bytes);
    pb_varint(start - 1, size_bytes);
    return end + extra;
}
