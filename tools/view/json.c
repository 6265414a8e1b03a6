/* Makes and prints the values of JSON and CSV. */
#include "tools/view/json.h"

#include "tools/view/words.h"

#include <math.h>

json_t *json_figure(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

json_t *json_figure_if(bool known, uint64_t value)
{
    return known ? json_figure(value) : json_null();
}

json_t *json_measure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

json_t *json_texts(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < texts->len; i++)
        json_array_append_new(array, json_text(texts->pdata[i]));
    return array;
}

char *json_finish(json_t *value)
{
    char *text = json_dumps(value, JSON_STYLE);
    json_decref(value);
    return text;
}

char *json_arguments(struct arguments list)
{
    GString *text = g_string_new("{");
    for (struct argument argument; arguments_next(&list, &argument);) {
        g_autofree char *key = json_finish(json_text(argument.key));
        g_autofree char *value =
            argument.type == VALUE_UNSIGNED
                ? g_strdup_printf("%" G_GUINT64_FORMAT, argument.natural)
                : json_finish(argument.type == VALUE_SIGNED ? json_integer(argument.integer)
                              : argument.type == VALUE_REAL ? json_measure(argument.real)
                              : argument.type == VALUE_BOOL
                                  ? json_boolean(argument.natural)
                                  : json_text(argument.type == VALUE_TEXT ? argument.text : NULL));
        g_string_append_printf(text, "%s%s: %s", text->len > 1 ? ", " : "", key, value);
    }
    return g_string_free(g_string_append_c(text, '}'), false);
}

void json_print(json_t *value, FILE *out)
{
    json_dumpf(value, out, JSON_STYLE);
    json_decref(value);
}

/* Most names need no care, and an export has millions of them. */
static bool print_if_plain(const char *text, FILE *out)
{
    const char *end = text;
    while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
        end++;
    if (*end || strchr(" =+-@", *text))
        return false;
    putc_unlocked('"', out);
    fwrite_unlocked(text, 1, (size_t)(end - text), out);
    putc_unlocked('"', out);
    return true;
}

void json_print_text(const char *text, FILE *out)
{
    if (!print_if_plain(text, out))
        json_print(json_text(text), out);
}

void csv_print_text(const char *text, FILE *out)
{
    if (print_if_plain(text, out))
        return;
    g_autofree char *printable = words_printable(text);
    /* A spreadsheet would run what starts like a formula. */
    fputs(strspn(printable + strspn(printable, " "), "=+-@") ? "\"'" : "\"", out);
    for (const char *at = printable; *at; at++) {
        if (*at == '"')
            putc_unlocked('"', out);
        putc_unlocked(*at, out);
    }
    putc_unlocked('"', out);
}
