/* Parses the TRACE_* settings. Letter case and white space around words do not matter. */
#include "runtime/settings.h"

#include <string.h>

#define QUOTED_LIMIT 80

static bool is_off(struct span span)
{
    static const struct named_value words[] = { { "off", 0 }, { "none", 0 }, { "0", 0 }, { 0 } };
    uint64_t unused;
    return parse_name(span, words, &unused);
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

/* Consumes a word, and the space after it. */
static bool take_prefix(struct span *span, const char *prefix)
{
    const char *at = span->start;
    while (*prefix && at < span->end && lower(*at) == *prefix)
        at++, prefix++;
    if (!*prefix)
        *span = trim(at, span->end);
    return !*prefix;
}

static bool parse_named_bit(struct settings *settings, struct span word, bool remove)
{
    if (!take_prefix(&word, "user:") || settings->named_bit_count == BIT_NAME_LIMIT)
        return false;
    struct named_bit *bit = &settings->named_bits[settings->named_bit_count++];
    bit->remove = remove;
    return copy_span(word, bit->name, sizeof bit->name);
}

static bool parse_filter(struct settings *settings, struct span span)
{
    bool first = true;
    settings->filter = settings->named_bit_count = 0;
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
        uint64_t bits = remove ? 0 : CATEGORY_BY_NAME;
        if (!parse_name(word, category_names, &bits) && !parse_named_bit(settings, word, remove) &&
            !parse_integer(word, &bits))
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

static bool parse_patch(struct settings *settings, struct span span)
{
    static const struct named_value ways[] = { { "auto", PATCH_AUTO },
                                               { "never", PATCH_NEVER },
                                               { "insist", PATCH_INSIST },
                                               { "quiet", PATCH_QUIET },
                                               { 0 } };
    return parse_name(span, ways, &settings->patch);
}

static bool parse_write(struct settings *settings, struct span span)
{
    static const struct named_value ways[] = {
        { "auto", WRITE_AUTO }, { "mapped", WRITE_MAPPED }, { "buffered", WRITE_BUFFERED }, { 0 }
    };
    return parse_name(span, ways, &settings->write);
}

static bool parse_flag(struct span span, uint64_t *value)
{
    static const struct named_value answers[] = {
        { "1", 1 },  { "yes", 1 }, { "on", 1 },    { "true", 1 }, { "0", 0 },
        { "no", 0 }, { "off", 0 }, { "false", 0 }, { 0 },
    };
    return parse_name(span, answers, value);
}

static bool parse_silent(struct settings *settings, struct span span)
{
    return parse_flag(span, &settings->silent);
}

static bool parse_gpu_latency(struct settings *settings, struct span span)
{
    return parse_flag(span, &settings->gpu_latency);
}

static bool parse_nvtx_mirror(struct settings *settings, struct span span)
{
    return parse_flag(span, &settings->nvtx_mirror);
}

static bool parse_step_range(struct settings *settings, struct span span)
{
    take_prefix(&span, "s");
    take_prefix(&span, ":");
    if (!take_digits(&span, 10, &settings->first_step) || !settings->first_step)
        return false;
    span = trim(span.start, span.end);
    settings->start_paused = settings->first_step > 1;
    if (!take_prefix(&span, "-"))
        settings->last_step = settings->first_step;
    else if (span.start < span.end)
        return parse_integer(span, &settings->last_step) &&
               settings->last_step >= settings->first_step;
    return span.start == span.end;
}

static bool parse_start(struct settings *settings, struct span span)
{
    static const struct named_value words[] = { { "now", 0 }, { "0", 0 }, { "paused", 1 }, { 0 } };
    if (parse_name(span, words, &settings->start_paused))
        return true;
    if (take_prefix(&span, "step"))
        return parse_step_range(settings, span);
    bool valid = parse_duration(span, &settings->start_delay_ns);
    settings->start_paused = settings->start_delay_ns > 0;
    return valid && settings->start_delay_ns < INT64_MAX;
}

static bool parse_step(struct settings *settings, struct span span)
{
    return copy_span(span, settings->step_name, sizeof settings->step_name);
}

static bool parse_sample_interval(struct settings *settings, struct span span)
{
    return parse_duration(span, &settings->sample_interval_ns) &&
           settings->sample_interval_ns >= SECOND_NS / 1000 &&
           settings->sample_interval_ns <= 3600 * SECOND_NS;
}

/* Rules need names, and so are trace-view's to read. */
static bool parse_rules(struct settings *settings, struct span span)
{
    (void)settings, (void)span;
    return true;
}

const struct setting setting_table[] = {
    { "TRACE_FILTER", "filter", "categories to record (default: all)",
      "a number (5, 0x5, 0b101) or a list such as all,-memory of: functions, cuda-api, gpu, "
      "memory, counters, nvtx, waits, user, user:NAME, all, none",
      parse_filter, false },
    { "TRACE_LEVEL", "level", "2 only counts cheap calls (default), 3 times every call",
      "critical, info, verbose or a number from 1 up", parse_level, false },
    { "TRACE_OUTPUT", "output", "trace file, or folder if it ends in / (default: ./)",
      "a file, or a folder that ends in /, under 4096 bytes, with %p (pid), %r (rank), %h (host), "
      "%n (program), %t (time) and %%",
      parse_output, false },
    { "TRACE_RULES", "rules", "leave functions out, or give them a level or a mask: rules or @FILE",
      "rules", parse_rules, false },
    { "TRACE_START", "start", "now (default), paused, a delay such as 5s, or step:10-20",
      "now, paused, a duration in " DURATION_UNITS ", or steps from 1 up such as step:10-20",
      parse_start, false },
    { "TRACE_STEP", "step", "the function, scope or NVTX range that is one step",
      "a name under 1024 bytes", parse_step, false },
    { "TRACE_SAMPLE_INTERVAL", "sample-interval",
      "time between samples of gauges, CPU and memory (default: 100ms)",
      "a duration from 1ms to 60min", parse_sample_interval, false },
    { "TRACE_GPU_LATENCY", "gpu-latency", "record when kernels were queued and submitted", "1 or 0",
      parse_gpu_latency, true },
    { "TRACE_NVTX_MIRROR", "nvtx-mirror", "repeat scopes as NVTX ranges, for Nsight", "1 or 0",
      parse_nvtx_mirror, true },
    { "TRACE_RING", "ring", "keep only the newest so many bytes, such as 64M",
      "a size from 64K to 4G, such as 64M", parse_ring, false },
    { "TRACE_MAX_SIZE", "max-size", "stop recording at this size (default: half the free space)",
      "a size from 64K up, such as 2G", parse_max_size, false },
    { "TRACE_SNAPSHOT", "snapshot", "save the ring when a function is slow, such as handle:5ms",
      "a function and a duration in " DURATION_UNITS ", such as handle_request:5ms", parse_snapshot,
      false },
    { "TRACE_SNAPSHOT_INTERVAL", "snapshot-interval",
      "time between snapshots, after a burst of three (default: 10s)",
      "0 or a duration in " DURATION_UNITS ", such as 10s", parse_snapshot_interval, false },
    { "TRACE_SNAPSHOT_KEEP", "snapshot-keep", "total size of the snapshots kept (default: 1G)",
      "a size such as 1G", parse_snapshot_keep, false },
    { "TRACE_CLOCK", "clock", "auto (default), counter or monotonic", "auto, counter or monotonic",
      parse_clock, false },
    { "TRACE_WRITE", "write", "auto (default), mapped or buffered", "auto, mapped or buffered",
      parse_write, false },
    { "TRACE_PATCH", "patch",
      "quiet patches out the hooks of cheap functions, and loses their counts",
      "auto, never, insist or quiet", parse_patch, false },
    { "TRACE_SILENT", "silent", "do not say where the trace goes", "1 or 0", parse_silent, true },
    { 0 },
};

void settings_init(struct settings *settings)
{
    memset(settings, 0, sizeof *settings);
    settings->level = LEVEL_FUNCTIONS;
    settings->snapshot_interval_ns = 10 * SECOND_NS;
    settings->snapshot_keep_bytes = GIB;
    settings->sample_interval_ns = SECOND_NS / 10;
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

const struct setting *setting_find(const char *variable)
{
    const struct setting *setting = setting_table;
    while (strcmp(setting->variable, variable) != 0)
        setting++;
    return setting;
}

bool bit_names_agree(const char *left, const char *right)
{
    while (*left && lower(*left) == lower(*right))
        left++, right++;
    return !*left && !*right;
}

uint64_t filter_with_bit(const struct settings *settings, unsigned bit, const char *name)
{
    uint64_t filter = settings->filter;
    for (size_t i = 0; i < settings->named_bit_count; i++) {
        if (bit_names_agree(settings->named_bits[i].name, name))
            filter =
                settings->named_bits[i].remove ? filter & ~(1ULL << bit) : filter | 1ULL << bit;
    }
    return filter;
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
