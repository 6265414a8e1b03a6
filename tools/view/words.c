/* Figures and names, written for people. */
#include "tools/view/words.h"

#include <inttypes.h>
#include <stdio.h>

struct word words_duration(uint64_t ns)
{
    static const char *const units[] = { "ns", "us", "ms", "s" };
    double value = (double)ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
        value /= 1000;
    struct word word;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(word.text, sizeof word.text, "%.*f %s", decimals, value, units[unit]);
    return word;
}

struct word words_count(uint64_t count)
{
    char digits[24];
    struct word word = { 0 };
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    for (int i = 0, at = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            word.text[at++] = ',';
        word.text[at++] = digits[i];
    }
    return word;
}

char *words_printable(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *result = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(result, g_unichar_iscntrl(character) ? '?' : character);
    }
    return g_string_free(result, false);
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
