/* The tables of calls and times: by function, or by something that functions have in common. */
#pragma once

#include "tools/view/profile.h"
#include "tools/view/summary.h"

extern const struct grouping by_function, by_file, by_module, by_scope, by_kind;
/* --per */
extern enum profile_part calls_part;

/* As by_function's `fill`, and leaves the whole run's figures in `whole`. */
bool calls_fill(struct run *run, struct table *table, struct profile *whole, GError **error);
