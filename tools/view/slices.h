/* Turns calls into the slices of a timeline that a viewer can open.
 *
 * Calls shorter than a threshold are merged: neighbours with less than the threshold between them
 * become one slice, with all that they called. Calls past the depth limit are merged likewise.
 * A launch counts as being as long as its longest device work, so an arrow has both its ends. */
#pragma once

#include "format/run.h"

/* Perfetto gives wrong durations to the ancestors of deeper slices. */
#define SLICE_DEPTH_LIMIT 254

/* One end of an arrow. */
struct arrow {
    uint64_t id;
    bool starts; /* it is the earlier end */
};

struct slice {
    uint64_t time_ns;
    uint32_t function; /* for a merged slice, FUNCTION_UNKNOWN unless its outermost calls agree */
    unsigned flags;    /* enum event_flags */
    uint64_t merged;   /* the calls that it stands for, or 0 if it is just one */
    bool is_deep;      /* merged for its depth, not its length */
    const struct arrow *arrows;
    size_t arrow_count;
};

/* A format's writer. Slices nest, and come in time order within a track. */
struct timeline {
    void (*begin_track)(struct timeline *timeline, const struct track *track);
    void (*begin)(struct timeline *timeline, const struct slice *slice);
    void (*end)(struct timeline *timeline, uint64_t time_ns, unsigned flags,
                struct arguments arguments);
    /* Marks the end of a stall or a delay on the process. The name needs no escaping. */
    void (*notice)(struct timeline *timeline, const char *name, uint64_t time_ns,
                   uint64_t length_ns);
    void (*end_track)(struct timeline *timeline, const struct track *track);
    /* These come after a process's tracks. `group` and `arrow` may be NULL. */
    void (*begin_counter)(struct timeline *timeline, const struct trace *trace, const char *group,
                          const char *name);
    void (*point)(struct timeline *timeline, uint64_t time_ns, double value);
    void (*instant)(struct timeline *timeline, uint64_t track, uint64_t time_ns, const char *name,
                    const struct arrow *arrow);
    /* Writes what is left, and frees the writer. */
    void (*finish)(struct timeline *timeline);
    uint64_t track; /* the writer's number for the present one */
};

struct slice_report {
    uint64_t threshold_ns;
    uint64_t point_limit; /* of counters, for each process; 0 keeps all */
    uint64_t flow_stride; /* one flow in so many is kept */
    uint64_t thinned_points, thinned_flows;
    uint64_t slices, stalls;
    uint64_t short_calls, short_slices, deep_calls;
};

/* Sets the report's limits, to keep within `budget` slices as far as any do. 0 keeps all. */
bool slices_plan(struct run *run, uint64_t budget, struct slice_report *report, GError **error);
bool slices_write(struct run *run, struct timeline *timeline, struct slice_report *report,
                  GError **error);

/* The name of a merged slice. */
char *slice_merged_name(const struct catalog *catalog, const struct slice *slice);
/* Its category; NULL for a function. */
const char *slice_category(const struct function *function);
/* Why the start or the end of a slice with these flags is not exact; NULL if it is. */
const char *slice_start_doubt(unsigned flags);
const char *slice_end_doubt(unsigned flags);
