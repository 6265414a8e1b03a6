/* Turns calls into the slices of a timeline that a viewer can open.
 *
 * Calls shorter than a threshold are merged: neighbours with less than the threshold between them
 * become one slice, with all that they called. Calls past the depth limit are merged likewise. */
#pragma once

#include "format/run.h"

/* Perfetto gives wrong durations to the ancestors of deeper slices. */
#define SLICE_DEPTH_LIMIT 254
#define STALL_NAME "[tick stall: slow calls of cheap functions may be missing before here]"

struct slice {
    uint64_t time_ns;
    uint32_t function; /* for a merged slice, FUNCTION_UNKNOWN unless its outermost calls agree */
    unsigned flags;    /* enum event_flags */
    uint64_t merged;   /* the calls that it stands for, or 0 if it is just one */
    bool is_deep;      /* merged for its depth, not its length */
};

/* A format's writer. Slices nest, and come in time order within a track. */
struct timeline {
    void (*begin_track)(struct timeline *timeline, const struct track *track);
    void (*begin)(struct timeline *timeline, const struct slice *slice);
    void (*end)(struct timeline *timeline, uint64_t time_ns, unsigned flags);
    void (*stall)(struct timeline *timeline, uint64_t time_ns, uint64_t length_ns);
    void (*end_track)(struct timeline *timeline, const struct track *track);
    /* Writes what is left, and frees the writer. */
    void (*finish)(struct timeline *timeline);
};

struct slice_report {
    uint64_t threshold_ns;
    uint64_t slices, stalls;
    uint64_t short_calls, short_slices, deep_calls;
};

/* The least threshold that keeps within `budget` slices, as far as any does. */
bool slices_plan(struct run *run, uint64_t budget, uint64_t *threshold_ns, GError **error);
bool slices_write(struct run *run, struct timeline *timeline, struct slice_report *report,
                  GError **error);

/* The name of a merged slice. */
char *slice_merged_name(const struct catalog *catalog, const struct slice *slice);
/* Why the start or the end of a slice with these flags is not exact; NULL if it is. */
const char *slice_start_doubt(unsigned flags);
const char *slice_end_doubt(unsigned flags);
