/* The tables of `summary --by`. */
#pragma once

#include "tools/view/table.h"

struct grouping {
    const char *name; /* the value of --by */
    const struct table_layout *layout;
    /* Replays the run, and adds rows and notes. The caller sorts, cuts and prints them. */
    bool (*fill)(struct run *run, struct table *table, GError **error);
};

extern const struct grouping by_kernel, by_copy, by_gap, by_allocation;
/* Ends with NULL. */
extern const struct grouping *const groupings[];

/* How many rows text shows. */
#define SUMMARY_TEXT_ROWS 30
