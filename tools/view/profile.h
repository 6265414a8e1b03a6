/* Adds up a run's calls and times, by function or by call path.
 *
 * A timed call's length is measured. A quiet call's is the timed calls inside it plus its samples.
 * Samples are taken out of the self time of the nearest timed caller, and scaled down if they come
 * to more than that, so no estimate exceeds the measured time around it. */
#pragma once

#include "format/run.h"
#include "tools/view/paths.h"

struct row {
    uint64_t timed_calls, quiet_calls;
    uint64_t total_ns; /* a recursion counts once */
    uint64_t self_ns;
    uint64_t min_ns;     /* of the timed calls; 0 if there are none */
    uint64_t max_ns;     /* at least; a quiet call under 1 ms may have been longer */
    uint64_t sampled_ns; /* of the quiet calls that these are the nearest timed caller of */
    uint32_t unfinished_calls, unwound_calls;
    uint32_t open; /* calls in progress */
    bool seen, has_length, has_quiet, has_quiet_child, is_cut;
};

struct profile {
    struct paths *paths; /* rows go by its nodes, or if NULL by the catalog's functions */
    struct row *rows;
    size_t row_count;
    uint64_t stalls;
};

bool profile_init(struct profile *profile, struct run *run, struct paths *paths, GError **error);
void profile_deinit(struct profile *profile);
#define AUTO_PROFILE __attribute__((cleanup(profile_deinit))) struct profile

static inline uint64_t row_calls(const struct row *row)
{
    return row->timed_calls + row->quiet_calls;
}
