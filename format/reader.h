/* The one reader: turns a trace into balanced events that name functions of the catalog, with
 * times in nanoseconds of CLOCK_MONOTONIC. Tracks come one after another, each in time order. */
#pragma once

#include "format/trace.h"

enum event_kind {
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_SAMPLE, /* `value` ns were spent in the innermost call, which is quiet */
    EVENT_COUNT,  /* `value` quiet calls of `function`; the innermost call stands for them */
    EVENT_TALLY,  /* the same, with no known path */
    EVENT_STALL,  /* the tick was late for `function` microseconds, until `value` */
};

enum event_flags {
    /* On both the enter and the exit: */
    CALL_QUIET = 1 << 0,     /* it began before its enter, and is counted by EVENT_COUNT */
    CALL_INHERITED = 1 << 1, /* it began outside this track or trace, and is not counted here */
    /* On the exit: */
    CALL_UNWOUND = 1 << 2, /* it was left by a jump, some time before */
    CALL_OPEN = 1 << 3,    /* it was still open where the track ends */
    CALL_CUT = 1 << 4,     /* it was open where events are missing */
};

struct event {
    uint64_t value; /* a time, unless the kind says otherwise */
    uint32_t function;
    uint8_t kind, flags;
};

struct track {
    const struct trace *trace;
    enum track_kind kind;
    uint64_t serial;
    uint32_t tid;
    char name[THREAD_NAME_BYTES + 1]; /* final only at the track's end; perhaps not UTF-8 */
};

/* Embed it in the state of a view. Any of the three may be NULL. */
struct sink {
    void (*begin_track)(struct sink *sink, const struct track *track);
    void (*take)(struct sink *sink, const struct event *events, size_t count);
    void (*end_track)(struct sink *sink, const struct track *track);
};

/* Gives all that can be read. Damage is noted in the trace. */
void trace_replay(struct trace *trace, struct sink *sink);
