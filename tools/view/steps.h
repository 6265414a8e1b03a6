/* The table of `steps`, which the report has too. */
#pragma once

#include "tools/view/command.h"
#include "tools/view/table.h"

/* Fills it from the open run, and has `finish` print it. A failure prints nothing. */
bool steps_tabulate(struct invocation *invocation, const struct table_options *wanted,
                    bool by_epoch, FILE *out, void (*finish)(struct table *table), GError **error);
