/* The steps and epochs of a run's processes: when each began and ended. */
#pragma once

#include "format/run.h"

struct step {
    const struct trace *trace;
    uint64_t number, epoch; /* both from 1; numbers go on across epochs */
    uint64_t start_ns, end_ns;
    bool is_partial; /* its true start or end is not known */
};

/* The steps, as struct step, by process and then by time. With `name`, they are the outermost calls
 * of that function, scope or NVTX range. Otherwise TRACE_STEP or the program's marks give them.
 * Fails with a message if there are none. */
GArray *steps_find(struct run *run, const char *name, GError **error);

/* Keeps the steps, or the epochs, from `first` to `last`. Fails if that leaves
 * none, and says which there are. */
bool steps_keep(GArray *steps, bool by_epoch, uint64_t first, uint64_t last, GError **error);
/* Likewise, those that overlap a time of the run's clock. */
bool steps_keep_within(GArray *steps, const struct run *run, uint64_t from_ns, uint64_t to_ns,
                       GError **error);
/* Likewise, for a range such as "7", "3-5" or "10-". */
bool steps_narrow(GArray *steps, bool by_epoch, const char *range, GError **error);
