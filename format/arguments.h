/* The typed key-value arguments of a call, packed into bytes that can be copied as they are. */
#pragma once

#include "format/layout.h"

#include <glib.h>

struct argument {
    const char *key;
    enum value_type type;
    union {
        int64_t integer;
        uint64_t natural; /* VALUE_UNSIGNED and VALUE_BOOL */
        double real;
    };
    const char *text; /* valid UTF-8, as the key is */
};

struct arguments {
    const unsigned char *at, *end;
};

static inline struct arguments arguments_in(const GByteArray *bytes)
{
    return (struct arguments){ bytes->data, bytes->data ? bytes->data + bytes->len : NULL };
}

/* Takes the first one off the list. Its strings point into the list's bytes. */
bool arguments_next(struct arguments *list, struct argument *argument);
void arguments_add(GByteArray *bytes, const struct argument *argument);
/* As arguments_add, in place of one with the same key. */
void arguments_set(GByteArray *bytes, const struct argument *argument);
void arguments_add_number(GByteArray *bytes, const char *key, uint64_t value);
void arguments_add_text(GByteArray *bytes, const char *key, const char *text);
