/* Gathers the many small parts of a record, for one write: stdio takes as long for a comma as for
 * a line. Write errors are left in the file. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct piece {
    FILE *out;
    size_t length;
    char bytes[1024];
};

static inline void piece_init(struct piece *piece, FILE *out)
{
    piece->out = out;
    piece->length = 0;
}

/* Returns the file, which may then be written directly. */
static inline FILE *piece_flush(struct piece *piece)
{
    fwrite_unlocked(piece->bytes, 1, piece->length, piece->out);
    piece->length = 0;
    return piece->out;
}

static inline void piece_add(struct piece *piece, const char *bytes, size_t length)
{
    if (__builtin_expect(length > sizeof piece->bytes - piece->length, 0)) {
        fwrite_unlocked(bytes, 1, length, piece_flush(piece));
    } else {
        char *at = piece->bytes + piece->length;
        piece->length += length;
        memcpy(at, bytes, length);
    }
}

static inline void piece_add_text(struct piece *piece, const char *text)
{
    piece_add(piece, text, strlen(text));
}

static inline void piece_add_number(struct piece *piece, uint64_t number, int least_digits)
{
    char digits[20], *at = digits + sizeof digits;
    do
        *--at = (char)('0' + number % 10);
    while ((number /= 10) | (--least_digits > 0));
    piece_add(piece, at, (size_t)(digits + sizeof digits - at));
}
