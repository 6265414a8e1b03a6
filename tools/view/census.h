/* What each track of a run holds, and where it was at the end. A seal stores that in a large
 * trace, so that `info` need not read its events. */
#pragma once

#include "format/run.h"

#include <stdio.h>

struct figures {
    uint64_t timed, quiet, samples, unwound, stalls, stalled_ns, first_ns, last_ns;
    uint64_t delays, long_delays, delayed_ns, longest_delay_ns;
    uint64_t hooks_ps;
};

struct open_place {
    const char *name, *file; /* the catalog's; `file` may be NULL */
    uint32_t line;
};

struct thread {
    const struct trace *trace;
    char *name;
    uint32_t tid;
    enum track_kind kind;
    struct figures figures;
    uint64_t open_depth;
    GArray *open; /* struct open_place, innermost first; NULL if there are none */
};

/* The tracks, as struct thread. `is_stored` says whether they were read from the seals. */
GArray *census_take(struct run *run, bool *is_stored, GError **error);
/* Appends the record to the sealed form of an open trace, if that is large enough to need it. */
bool census_store(struct trace *trace, FILE *out, GError **error);
