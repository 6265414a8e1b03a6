/* Figures and names, written for people. */
#include "tools/view/words.h"

#include <inttypes.h>
#include <stdio.h>

/* Three digits, in the first of the units that allows it. Each is 1,000 times the last. */
static struct word scaled(double value, const char *const *units, const char *per)
{
    size_t unit = 0;
    for (; value >= 999.5 && units[unit + 1]; unit++)
        value /= 1000;
    struct word word;
    if (!unit) {
        word = words_count((uint64_t)(MAX(value, 0) + 0.5));
        g_stpcpy(g_stpcpy(g_stpcpy(strchr(word.text, 0), " "), *units), per);
        return word;
    }
    int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(word.text, sizeof word.text, "%.*f %s%s", decimals, value, units[unit], per);
    return word;
}

struct word words_duration(uint64_t ns)
{
    return scaled((double)ns, (const char *const[]){ "ns", "us", "ms", "s", NULL }, "");
}

struct word words_bytes(double bytes, const char *per)
{
    return scaled(bytes, (const char *const[]){ "B", "kB", "MB", "GB", "TB", NULL }, per);
}

static size_t width_at(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    return character < 0x80                   ? 1
           : g_unichar_iszerowidth(character) ? 0
                                              : 1U + g_unichar_iswide(character);
}

size_t words_width(const char *text)
{
    size_t width = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        width += width_at(at);
    return width;
}

void words_cut(char *text, size_t width)
{
    static const char dots[] = "..";
    size_t left = words_width(text);
    if (left <= width || width <= strlen(dots))
        return;
    char *head = text;
    for (size_t kept = 0; kept + width_at(head) <= width / 3; head = g_utf8_next_char(head))
        kept += width_at(head);
    const char *tail = head;
    for (; *tail && left + strlen(dots) > width; tail = g_utf8_next_char(tail))
        left -= width_at(tail);
    memmove(mempcpy(head, dots, strlen(dots)), tail, strlen(tail) + 1);
}

struct word words_count(uint64_t count)
{
    char digits[sizeof(struct word)] = "", *at = digits + sizeof digits - 1;
    for (int place = 0; count || !place; count /= 10, place++) {
        if (place && place % 3 == 0)
            *--at = ',';
        *--at = (char)('0' + count % 10);
    }
    struct word word;
    g_stpcpy(word.text, at);
    return word;
}

char *words_printable(const char *text)
{
    const char *plain = text;
    while (g_ascii_isprint(*plain))
        plain++;
    if (!*plain)
        return g_strdup(text);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *result = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(result, g_unichar_iscntrl(character) ? '?' : character);
    }
    return g_string_free(result, false);
}

char *words_process(const struct run *run, const struct trace *trace)
{
    GString *text = g_string_new(trace->program);
    if (trace->rank >= 0)
        g_string_printf(text, "rank %" PRId64 ": %s", trace->rank, trace->program);
    if (run->clocks > 1)
        g_string_append_printf(text, " on %s", trace->host);
    return g_string_free(text, false);
}

char *words_arguments(struct arguments list)
{
    GString *text = g_string_new("");
    for (struct argument argument; arguments_next(&list, &argument);) {
        g_string_append_printf(text, "%s%s=", text->len ? " " : "", argument.key);
        if (argument.type == VALUE_SIGNED)
            g_string_append_printf(text, "%" PRId64, argument.integer);
        else if (argument.type == VALUE_UNSIGNED)
            g_string_append_printf(text, "%" PRIu64, argument.natural);
        else if (argument.type == VALUE_REAL)
            g_string_append_printf(text, "%g", argument.real);
        else
            g_string_append(text, argument.type == VALUE_TEXT   ? argument.text
                                  : argument.type == VALUE_NULL ? "null"
                                  : argument.natural            ? "true"
                                                                : "false");
    }
    return g_string_free(text, false);
}

const char *words_track_kind(enum track_kind kind)
{
    static const char *const texts[TRACK_KINDS] = { "thread",   "fiber", "signal", "service",
                                                    "activity", "user",  "device", "off-cpu" };
    return texts[kind];
}

char *words_track(const struct track *track)
{
    if (track->label)
        return g_strdup(track->label);
    if (track->kind == TRACK_FIBER)
        return g_strdup_printf("fiber %" PRIu64, track->serial);
    g_autofree char *name = g_utf8_make_valid(track->name, -1);
    if (track->kind == TRACK_SIGNAL)
        return g_strdup_printf("%s %" PRIu32 " (signal handlers)", name, track->tid);
    return g_steal_pointer(&name);
}

char *words_device(const struct run *run, const struct trace *trace, uint32_t device)
{
    g_autofree char *name = facts_device_name(&trace->facts, device);
    g_autofree char *process = words_process(run, trace);
    return g_strdup_printf("%s of %s %" PRIu64, name, process, trace->pid);
}
