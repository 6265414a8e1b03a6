/* A table as text. Only table.c calls these. */
#pragma once

#include "tools/view/table.h"

/* Fits the columns to these rows and the terminal, and prints the heads. */
void table_text_begin(struct table *table, const struct cell *rows, size_t count);
void table_text_row(const struct table *table, const struct cell *cells);
