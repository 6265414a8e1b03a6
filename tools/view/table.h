/* Rows of named cells on stdout, as CSV or as one JSON object. A name is only ever text. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum table_format { TABLE_TEXT, TABLE_CSV, TABLE_JSON };
#define TABLE_FORMATS "text", "csv", "json"

struct table {
    enum table_format format;
    size_t rows;
};

/* `shape` is any row: its keys are the CSV's columns. In JSON the rows are the array `name`. */
void table_begin(struct table *table, enum table_format format, const char *name, json_t *shape);
/* Takes the row. */
void table_add(struct table *table, json_t *row);
/* In JSON, adds the notes and the members of `rest`, which it takes. */
void table_end(struct table *table, const GPtrArray *notes, json_t *rest);

json_t *json_figure(uint64_t value);
/* Null unless it is known. */
json_t *json_figure_if(bool known, uint64_t value);
/* Null for NULL; bytes that are not UTF-8 are replaced. */
json_t *json_text(const char *text);
