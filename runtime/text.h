/* Builds a string in a fixed buffer. Unlike snprintf, it is safe in a signal handler and on a
 * small stack. What does not fit is dropped and noted. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct text {
    char *data; /* always ends with a NUL */
    size_t length;
    size_t capacity;
    bool overflowed;
};

#define TEXT_IN(array) text_in(array, sizeof(array))

struct text text_in(char *buffer, size_t capacity);
void text_cut(struct text *text, size_t length);
void text_add_bytes(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_add_number(struct text *text, uint64_t value, unsigned base, unsigned least_digits);
