/* Values for JSON and CSV. A name is only ever text. */
#pragma once

#include "format/arguments.h"
#include "tools/view/piece.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define JSON_STYLE (JSON_ENSURE_ASCII | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

json_t *json_figure(uint64_t value);
/* Null unless it is known. */
json_t *json_figure_if(bool known, uint64_t value);
/* Null if it is not finite. */
json_t *json_measure(double value);
/* Null for NULL; bytes that are not UTF-8 are replaced. */
json_t *json_text(const char *text);
json_t *json_texts(const GPtrArray *texts);
/* The text of a JSON object. Unsigned values keep all their 64 bits. */
char *json_arguments(struct arguments list);
/* Takes the value, and gives its text. */
char *json_finish(json_t *value);
/* Takes the value. */
void json_print(json_t *value, FILE *out);
void json_add_text(struct piece *piece, const char *text);
void csv_add_text(struct piece *piece, const char *text);
