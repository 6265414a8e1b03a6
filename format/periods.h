/* The figures of steps and epochs, for `trace-view steps` and for <fntrace-query.h>. */
#pragma once

#include "format/steps.h"
#include "query/include/fntrace-query.h"

struct periods {
    GArray *steps;     /* struct step */
    GArray *figures;   /* struct fntrace_period, one for each of those */
    GPtrArray *stages; /* their names, in the catalog's memory */
    GPtrArray *blocks; /* what `stage_cpu` points into */
};

/* `step_name` is as steps_find takes it. Call periods_deinit even after a failure. */
bool periods_init(struct periods *periods, struct run *run, const char *step_name, GError **error);
void periods_deinit(struct periods *periods);
#define AUTO_PERIODS __attribute__((cleanup(periods_deinit))) struct periods

/* The figures, as struct fntrace_period, of some of `periods->steps`, which keep their order; or
 * their sums by process and epoch. */
GArray *periods_of(struct periods *periods, const GArray *steps, bool by_epoch);
