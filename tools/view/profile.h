/* Adds up a run's calls and times, by function, by group of functions or by call path.
 *
 * A timed call's length is measured. A quiet call's is the timed calls inside it plus its samples.
 * Samples are taken out of the self time of the nearest timed caller, and scaled down if they come
 * to more than that, so no estimate exceeds the measured time around it. What the
 * hooks added is then taken out of total and self times (overhead.h). */
#pragma once

#include "format/run.h"
#include "tools/view/histogram.h"
#include "tools/view/off_cpu.h"
#include "tools/view/overhead.h"
#include "tools/view/paths.h"

/* What a sample weighs on a machine that is not busy. */
#define MEAN_TICK_NS 4e5

/* In place of a group: the call is passed over, and its time stays its caller's own. */
#define GROUP_NONE (UINT32_MAX - 1)

struct row {
    uint64_t timed_calls, quiet_calls;
    uint64_t total_ns; /* a recursion counts once */
    uint64_t self_ns;
    uint64_t timed_ns;          /* the sum of the timed calls' lengths */
    uint64_t min_ns;            /* of the timed calls, if there are any */
    uint64_t max_ns;            /* at least; a quiet call under 1 ms may have been longer */
    uint64_t sampled_ns;        /* of the quiet calls that these are the nearest timed caller of */
    uint64_t gpu_ns;            /* launched from within; by path, only the work's own row has it */
    uint64_t total_ps, self_ps; /* what the hooks added, by estimate */
    struct blur total, self;
    struct histogram lengths; /* of the timed calls; not kept by path */
    struct off_cpu off_cpu;   /* if the profile wants that */
    uint32_t unfinished_calls, unwound_calls;
    uint32_t open; /* calls in progress */
    bool seen, has_length, has_quiet, has_quiet_child, is_cut;
    bool is_aside; /* on a track that is no thread, so its time is not part of theirs */
    bool is_work;  /* on a device */
};

enum profile_part { PART_RUN, PART_RANK, PART_PROCESS, PART_THREAD };

/* The first group of members is set before profile_build, and each may be left 0. */
struct profile {
    struct paths *paths; /* rows go by its nodes */
    /* Or by these numbers; or else by the catalog's functions. It is asked once for each. */
    uint32_t (*group_of)(struct profile *profile, const struct function *function);
    /* Gets the rows of each part in turn, with its last track. They are then cleared. */
    void (*take_part)(struct profile *profile, const struct track *track);
    enum profile_part part;
    bool wants_off_cpu; /* not by path */

    struct row *rows;
    size_t row_count;
    GArray *used; /* uint32_t: the rows that are `seen` */
    uint64_t stalls, stalled_ns;
    bool has_work, has_memory, has_steps;
};

bool profile_build(struct profile *profile, struct run *run, GError **error);
/* The same in two halves, for a caller that feeds the sink itself. The times are then raw. */
struct sink *profile_begin(struct profile *profile, struct catalog *catalog);
void profile_end(struct sink *sink);
void profile_deinit(struct profile *profile);
#define AUTO_PROFILE __attribute__((cleanup(profile_deinit))) struct profile

/* Adds it if it is new, which may move the others. */
struct row *profile_row(struct profile *profile, uint32_t index);
void profile_clear(struct profile *profile);
void profile_merge(struct profile *profile, const struct profile *other);
/* The self time of all rows that threads ran. */
uint64_t profile_thread_ns(const struct profile *profile);

static inline uint32_t profile_used(const struct profile *profile, unsigned position)
{
    return g_array_index(profile->used, uint32_t, position);
}

static inline uint64_t row_calls(const struct row *row)
{
    return row->timed_calls + row->quiet_calls;
}

static inline bool row_is_estimated(const struct row *row)
{
    return row->has_quiet || row->is_cut;
}

/* A quiet function that no sample met took some time, but the trace cannot say how much. */
static inline bool row_knows(const struct row *row, uint64_t ns)
{
    return ns || (row->has_length && !row->has_quiet);
}
