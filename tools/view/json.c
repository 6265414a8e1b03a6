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
static bool add_if_plain(struct piece *piece, const char *text)
{
    /* With no way out of the loop, the compiler takes many bytes at a time. */
    size_t length = strlen(text);
    unsigned char is_odd = 0;
#pragma omp simd reduction(| : is_odd)
    for (size_t i = 0; i < length; i++)
        is_odd |=
            ((unsigned char)(text[i] - ' ') > '~' - ' ') | (text[i] == '"') | (text[i] == '\\');
    if (is_odd || strchr(" =+-@", *text))
        return false;
    piece_add_text(piece, "\"");
    piece_add(piece, text, length);
    piece_add_text(piece, "\"");
    return true;
}

void json_add_text(struct piece *piece, const char *text)
{
    if (!add_if_plain(piece, text))
        json_print(json_text(text), piece_flush(piece));
}

void csv_add_text(struct piece *piece, const char *text)
{
    if (add_if_plain(piece, text))
        return;
    FILE *out = piece_flush(piece);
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
