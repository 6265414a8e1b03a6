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

void json_print(json_t *value, FILE *out)
{
    json_dumpf(value, out, JSON_STYLE);
    json_decref(value);
}

void csv_print_text(const char *text, FILE *out)
{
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
