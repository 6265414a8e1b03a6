/* Streams rows as CSV or JSON. */
#include "tools/view/table.h"

#include "tools/view/words.h"

#include <stdio.h>

json_t *json_figure(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, INT64_MAX));
}

json_t *json_figure_if(bool known, uint64_t value)
{
    return known ? json_figure(value) : json_null();
}

json_t *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string(valid) : json_null();
}

static json_t *json_texts(const GPtrArray *texts)
{
    json_t *array = json_array();
    for (unsigned i = 0; i < texts->len; i++)
        json_array_append_new(array, json_text(texts->pdata[i]));
    return array;
}

static void print_csv_text(const char *text)
{
    g_autofree char *printable = words_printable(text);
    g_autoptr(GString) cell = g_string_new(printable);
    g_string_replace(cell, "\"", "\"\"", 0);
    /* A spreadsheet would run what starts like a formula. */
    printf("\"%s%s\"", *printable && strchr("=+-@", *printable) ? "'" : "", cell->str);
}

static void print_csv_line(json_t *row, bool keys)
{
    const char *key, *separator = "";
    json_t *cell;
    json_object_foreach(row, key, cell)
    {
        fputs(separator, stdout);
        separator = ",";
        if (keys)
            fputs(key, stdout);
        else if (json_is_string(cell))
            print_csv_text(json_string_value(cell));
        else if (!json_is_null(cell))
            json_dumpf(cell, stdout, JSON_ENCODE_ANY);
    }
    putchar('\n');
}

void table_begin(struct table *table, enum table_format format, const char *name, json_t *shape)
{
    *table = (struct table){ .format = format };
    if (format == TABLE_CSV)
        print_csv_line(shape, true);
    else
        printf("{\"%s\": [", name);
    json_decref(shape);
}

void table_add(struct table *table, json_t *row)
{
    if (table->format == TABLE_CSV) {
        print_csv_line(row, false);
    } else {
        fputs(table->rows ? ",\n" : "\n", stdout);
        json_dumpf(row, stdout, JSON_ENSURE_ASCII);
    }
    table->rows++;
    json_decref(row);
}

void table_end(struct table *table, const GPtrArray *notes, json_t *rest)
{
    json_object_set_new(rest, "notes", json_texts(notes));
    if (table->format == TABLE_JSON) {
        fputs("\n], ", stdout);
        json_dumpf(rest, stdout, JSON_ENSURE_ASCII | JSON_EMBED);
        puts("}");
    }
    json_decref(rest);
}
