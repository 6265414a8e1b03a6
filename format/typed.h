/* Words, numbers, sizes and durations, in settings and options. Letter case does not matter. */
#pragma once

#include "format/categories.h"

#include <stdbool.h>

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
#define TIB (1ULL << 40)
#define SECOND_NS 1000000000LL
#define DURATION_UNITS "ns, us, ms, s, min or h"

/* Characters that need no NUL after them. */
struct span {
    const char *start, *end;
};

static inline bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline char lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

struct span trim(const char *start, const char *end);
/* Consumes leading digits. False if there are none, or too many for 64 bits. */
bool take_digits(struct span *span, unsigned base, uint64_t *value);

/* These take the whole span. `names` ends with a NULL name. */
bool parse_name(struct span span, const struct named_value *names, uint64_t *value);
bool parse_integer(struct span span, uint64_t *value);
bool parse_size(struct span span, uint64_t least, uint64_t *bytes);
bool parse_duration(struct span span, uint64_t *ns);
