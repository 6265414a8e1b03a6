/* Parses the TRACE_* settings. Letter case and white space around words do not matter. */
#include "runtime/settings.h"

#include <string.h>

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
#define TIB (1ULL << 40)
#define SECOND_NS 1000000000ULL
#define DEFAULT_RING_BYTES (64 * MIB)
#define QUOTED_LIMIT 80

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static char lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static struct span trim(const char *start, const char *end)
{
    while (start < end && is_space(*start))
        start++;
    while (start < end && is_space(end[-1]))
        end--;
    return (struct span){ start, end };
}

static bool parse_name(struct span span, const struct named_value *names, uint64_t *value)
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

/* Consumes leading digits. False if there are none, or too many for 64 bits. */
static bool take_digits(struct span *span, unsigned base, uint64_t *value)
{
    const char *first = span->start;
    for (*value = 0; span->start < span->end; span->start++) {
        char c = lower(*span->start);
        unsigned digit = c >= '0' && c <= '9'   ? (unsigned)(c - '0')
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

static bool parse_integer(struct span span, uint64_t *value)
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
    if (!take_digits(&span, 10, &whole))
        return false;
    if (span.start < span.end && *span.start == '.') {
        while (++span.start < span.end && *span.start >= '0' && *span.start <= '9') {
            place /= 10;
            fraction += place * (*span.start - '0');
        }
    }
    return parse_name(trim(span.start, span.end), units, &unit) &&
           !__builtin_mul_overflow(whole, unit, value) &&
           !__builtin_add_overflow(*value, (uint64_t)(fraction * (double)unit + 0.5), value);
}

static bool is_off(struct span span)
{
    static const struct named_value words[] = { { "off", 0 }, { "none", 0 }, { "0", 0 }, { 0 } };
    uint64_t unused;
    return parse_name(span, words, &unused);
}

static bool parse_size(struct span span, uint64_t least, uint64_t *bytes)
{
    static const struct named_value units[] = {
        { "", 1 },      { "b", 1 },    { "k", KIB },   { "kb", KIB },  { "kib", KIB },
        { "m", MIB },   { "mb", MIB }, { "mib", MIB }, { "g", GIB },   { "gb", GIB },
        { "gib", GIB }, { "t", TIB },  { "tb", TIB },  { "tib", TIB }, { 0 },
    };
    return parse_quantity(span, units, bytes) && *bytes >= least;
}

static bool parse_duration(struct span span, uint64_t *ns)
{
    static const struct named_value units[] = {
        { "ns", 1 },
        { "us", 1000 },
        { "\u00b5s", 1000 },
        { "ms", 1000000 },
        { "s", SECOND_NS },
        { "min", 60 * SECOND_NS },
        { 0 },
    };
    return parse_quantity(span, units, ns);
}

static bool copy_span(struct span span, char *buffer, size_t capacity)
{
    struct text text = text_in(buffer, capacity);
    text_add_bytes(&text, span.start, (size_t)(span.end - span.start));
    return text.length && !text.overflowed;
}

static bool is_separator(char c)
{
    return c == ',' || c == '|' || is_space(c);
}

static bool parse_filter(struct settings *settings, struct span span)
{
    bool first = true;
    settings->filter = 0;
    if (is_off(span))
        return true;
    for (const char *at = span.start; at < span.end;) {
        if (is_separator(*at)) {
            at++;
            continue;
        }
        bool remove = *at == '-';
        struct span word = { at + remove, at + remove };
        while (word.end < span.end && !is_separator(*word.end))
            word.end++;
        uint64_t bits;
        if (!parse_name(word, category_names, &bits) && !parse_integer(word, &bits))
            return false;
        /* "-1" reads both as every bit and as all but bit 0. */
        if (first && remove && *word.start <= '9')
            return false;
        if (first && remove)
            settings->filter = UINT64_MAX;
        settings->filter = remove ? settings->filter & ~bits : settings->filter | bits;
        first = false;
        at = word.end;
    }
    return !first;
}

static bool parse_level(struct settings *settings, struct span span)
{
    static const struct named_value levels[] = {
        { "critical", 1 }, { "info", LEVEL_FUNCTIONS }, { "verbose", LEVEL_QUIET }, { 0 }
    };
    return (parse_name(span, levels, &settings->level) || parse_integer(span, &settings->level)) &&
           settings->level >= 1 && settings->level <= UINT32_MAX;
}

static bool parse_output(struct settings *settings, struct span span)
{
    for (const char *at = span.start; at < span.end; at++) {
        if (*at == '%' && (++at == span.end || !strchr("prhnt%", *at)))
            return false;
    }
    return copy_span(span, settings->output, sizeof settings->output);
}

static bool parse_ring(struct settings *settings, struct span span)
{
    return is_off(span) ||
           (parse_size(span, 64 * KIB, &settings->ring_bytes) && settings->ring_bytes <= 4 * GIB);
}

static bool parse_max_size(struct settings *settings, struct span span)
{
    return parse_size(span, 64 * KIB, &settings->max_bytes);
}

static bool parse_snapshot(struct settings *settings, struct span span)
{
    if (is_off(span))
        return true;
    if (!settings->ring_bytes)
        settings->ring_bytes = DEFAULT_RING_BYTES;
    const char *colon = memrchr(span.start, ':', (size_t)(span.end - span.start));
    return colon && parse_duration(trim(colon + 1, span.end), &settings->snapshot_ns) &&
           copy_span(trim(span.start, colon), settings->snapshot_function,
                     sizeof settings->snapshot_function);
}

static bool parse_snapshot_interval(struct settings *settings, struct span span)
{
    settings->snapshot_interval_ns = 0;
    return is_off(span) || (parse_duration(span, &settings->snapshot_interval_ns) &&
                            settings->snapshot_interval_ns <= UINT32_MAX * SECOND_NS / 8);
}

static bool parse_snapshot_keep(struct settings *settings, struct span span)
{
    return parse_size(span, 1, &settings->snapshot_keep_bytes);
}

static bool parse_clock(struct settings *settings, struct span span)
{
    static const struct named_value clocks[] = { { "auto", CLOCK_CHOICE_AUTO },
                                                 { "counter", CLOCK_CHOICE_COUNTER },
                                                 { "monotonic", CLOCK_CHOICE_MONOTONIC },
                                                 { 0 } };
    return parse_name(span, clocks, &settings->clock);
}

static bool parse_silent(struct settings *settings, struct span span)
{
    static const struct named_value answers[] = {
        { "1", 1 },  { "yes", 1 }, { "on", 1 },    { "true", 1 }, { "0", 0 },
        { "no", 0 }, { "off", 0 }, { "false", 0 }, { 0 },
    };
    return parse_name(span, answers, &settings->silent);
}

const struct setting setting_table[] = {
    { "TRACE_FILTER", "filter", "categories to record (default: all)",
      "a number (5, 0x5, 0b101) or a list such as all,-memory of: functions, cuda-api, gpu, "
      "memory, counters, nvtx, waits, user, all, none",
      parse_filter },
    { "TRACE_LEVEL", "level", "2 only counts cheap calls (default), 3 times every call",
      "critical, info, verbose or a number from 1 up", parse_level },
    { "TRACE_OUTPUT", "output", "trace file, or folder if it ends in / (default: ./)",
      "a file, or a folder that ends in /, under 4096 bytes, with %p (pid), %r (rank), %h (host), "
      "%n (program), %t (time) and %%",
      parse_output },
    { "TRACE_RING", "ring", "keep only the newest so many bytes, such as 64M",
      "a size from 64K to 4G, such as 64M", parse_ring },
    { "TRACE_MAX_SIZE", "max-size", "stop recording at this size (default: half the free space)",
      "a size from 64K up, such as 2G", parse_max_size },
    { "TRACE_SNAPSHOT", "snapshot", "save the ring when a function is slow, such as handle:5ms",
      "a function and a duration in ns, us, ms, s or min, such as handle_request:5ms",
      parse_snapshot },
    { "TRACE_SNAPSHOT_INTERVAL", "snapshot-interval",
      "time between snapshots, after a burst of three (default: 10s)",
      "0 or a duration in ns, us, ms, s or min, such as 10s", parse_snapshot_interval },
    { "TRACE_SNAPSHOT_KEEP", "snapshot-keep", "total size of the snapshots kept (default: 1G)",
      "a size such as 1G", parse_snapshot_keep },
    { "TRACE_CLOCK", "clock", "auto (default), counter or monotonic", "auto, counter or monotonic",
      parse_clock },
    { "TRACE_SILENT", "silent", "do not say where the trace goes", "1 or 0", parse_silent },
    { 0 },
};

void settings_init(struct settings *settings)
{
    memset(settings, 0, sizeof *settings);
    settings->level = LEVEL_FUNCTIONS;
    settings->snapshot_interval_ns = 10 * SECOND_NS;
    settings->snapshot_keep_bytes = GIB;
    memcpy(settings->output, "./", sizeof "./");
}

bool setting_is_blank(const char *value)
{
    while (value && is_space(*value))
        value++;
    return !value || !*value;
}

bool setting_apply(const struct setting *setting, struct settings *settings, const char *value,
                   struct text *problem)
{
    if (setting_is_blank(value))
        return true;
    struct span span = trim(value, value + strlen(value));
    if (setting->parse(settings, span))
        return true;

    text_add(problem, setting->variable);
    text_add(problem, "=\"");
    for (const char *at = span.start; at < span.end && at - span.start < QUOTED_LIMIT; at++)
        text_add_bytes(problem, (unsigned char)*at < ' ' ? "?" : at, 1);
    text_add(problem, "\" is not valid. Accepted: ");
    text_add(problem, setting->accepted);
    return false;
}

void filter_describe(struct text *text, uint64_t filter)
{
    size_t start = text->length;
    for (const struct named_value *category = category_names; category->name; category++) {
        if (category->value && (filter & category->value) == category->value) {
            text_add(text, text->length > start ? "," : "");
            text_add(text, category->name);
            filter &= ~category->value;
        }
    }
    if (filter || text->length == start) {
        text_add(text, text->length > start ? ",0x" : "0x");
        text_add_number(text, filter, 16, 1);
    }
}
