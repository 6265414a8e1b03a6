/* Builds a string in a fixed buffer. */
#include "runtime/text.h"

#include <string.h>

struct text text_in(char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    return (struct text){ .data = buffer, .capacity = capacity };
}

void text_cut(struct text *text, size_t length)
{
    text->length = length;
    text->data[length] = '\0';
}

void text_add_bytes(struct text *text, const char *bytes, size_t length)
{
    size_t room = text->capacity - text->length - 1;
    if (length > room) {
        length = room;
        text->overflowed = true;
    }
    memcpy(text->data + text->length, bytes, length);
    text_cut(text, text->length + length);
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_add_number(struct text *text, uint64_t value, unsigned base, unsigned least_digits)
{
    char digits[64];
    size_t count = 0;
    for (; value || count < least_digits; value /= base)
        digits[sizeof digits - ++count] = "0123456789abcdef"[value % base];
    text_add_bytes(text, digits + sizeof digits - count, count);
}
