/* Reads words and numbers as people type them. Nothing here allocates or touches the locale. */
#include "format/typed.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

struct span trim(const char *start, const char *end)
{
    while (start < end && is_space(*start))
        start++;
    while (start < end && is_space(end[-1]))
        end--;
    return (struct span){ start, end };
}

bool parse_name(struct span span, const struct named_value *names, uint64_t *value)
{
    for (; names->name; names++) {
        const char *at = span.start, *name = names->name;
        while (at < span.end && *name && (*at == '_' ? '-' : lower(*at)) == *name)
            at++, name++;
        if (at == span.end && !*name) {
            *value = names->value;
            return true;
        }
    }
    return false;
}

bool take_digits(struct span *span, unsigned base, uint64_t *value)
{
    const char *first = span->start;
    for (*value = 0; span->start < span->end; span->start++) {
        char c = lower(*span->start);
        unsigned digit = is_digit(c)            ? (unsigned)(c - '0')
                         : c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10)
                                                : base;
        if (digit >= base)
            break;
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return span->start > first;
}

bool parse_integer(struct span span, uint64_t *value)
{
    unsigned base = 10;
    if (span.end - span.start > 2 && span.start[0] == '0') {
        base = lower(span.start[1]) == 'x' ? 16 : lower(span.start[1]) == 'b' ? 2 : 10;
        span.start += base == 10 ? 0 : 2;
    }
    return take_digits(&span, base, value) && span.start == span.end;
}

/* A decimal number, perhaps with a fraction, and then a unit. */
static bool parse_quantity(struct span span, const struct named_value *units, uint64_t *value)
{
    uint64_t whole, unit;
    double fraction = 0, place = 1;
    bool is_fraction = span.end - span.start > 1 && span.start[0] == '.' && is_digit(span.start[1]);
    if (!take_digits(&span, 10, &whole) && !is_fraction)
        return false;
    if (span.start < span.end && *span.start == '.') {
        while (++span.start < span.end && is_digit(*span.start)) {
            place /= 10;
            fraction += place * (*span.start - '0');
        }
    }
    return parse_name(trim(span.start, span.end), units, &unit) &&
           !__builtin_mul_overflow(whole, unit, value) &&
           !__builtin_add_overflow(*value, (uint64_t)(fraction * (double)unit + 0.5), value);
}

bool parse_size(struct span span, uint64_t least, uint64_t *bytes)
{
    static const struct named_value units[] = {
        { "", 1 },      { "b", 1 },    { "k", KIB },   { "kb", KIB },  { "kib", KIB },
        { "m", MIB },   { "mb", MIB }, { "mib", MIB }, { "g", GIB },   { "gb", GIB },
        { "gib", GIB }, { "t", TIB },  { "tb", TIB },  { "tib", TIB }, { 0 },
    };
    return parse_quantity(span, units, bytes) && *bytes >= least;
}

bool parse_duration(struct span span, uint64_t *ns)
{
    static const struct named_value units[] = {
        { "ns", 1 },
        { "us", 1000 },
        { "\u00b5s", 1000 },
        { "ms", 1000000 },
        { "s", SECOND_NS },
        { "min", 60 * SECOND_NS },
        { "h", 3600 * SECOND_NS },
        { 0 },
    };
    return parse_quantity(span, units, ns);
}
