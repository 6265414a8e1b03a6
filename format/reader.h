/* The one reader: turns a trace into balanced events that name functions of the catalog, with
 * times in nanoseconds of CLOCK_MONOTONIC. Tracks come one after another, each in time order.
 * Scopes, marks, CUDA calls and activities are calls like any other; the catalog has their type. */
#pragma once

#include "format/details.h"
#include "format/trace.h"

enum event_kind {
    EVENT_ENTER,
    EVENT_EXIT,
    EVENT_SAMPLE, /* `value` ns were spent in the innermost call, which is quiet */
    EVENT_COUNT,  /* `value` quiet calls of `function`; the innermost call stands for them */
    EVENT_TALLY,  /* the same, with no known path */
    EVENT_STALL,  /* the tick was late for `function` microseconds, until `value` */
    EVENT_DELAY,  /* the runtime held the thread for `function` nanoseconds, until `value` */
    /* Only for a sink that wants costs; see costs.h. */
    EVENT_COST,  /* hooks add `value` ps to a call of `function`; it may come outside a track */
    EVENT_HOOKS, /* hooks of calls that are left out added `value` ps to the innermost call */
};

enum event_flags {
    /* On both the enter and the exit: */
    CALL_QUIET = 1 << 0,     /* it began before its enter, and is counted by EVENT_COUNT */
    CALL_INHERITED = 1 << 1, /* it began outside this track or trace, and is not counted here */
    /* On the exit: */
    CALL_UNWOUND = 1 << 2, /* it was left by a jump, some time before */
    CALL_OPEN = 1 << 3,    /* it was still open where the track ends */
    CALL_CUT = 1 << 4,     /* it was open where events are missing */
    /* A scope need not nest with the calls around it. Where one ends beneath another, the inner
     * call comes in pieces: an exit with CALL_SPLIT and, at the same time, an enter with
     * CALL_RESUMED, which the piece's exit has too. Calls resume in the reverse order of their
     * exits. Only the last piece counts as a call. */
    CALL_SPLIT = 1 << 5,
    CALL_RESUMED = 1 << 6,
    CALL_CLIPPED = 1 << 7, /* on the exit: it was open where the selected time ends */
};

struct event {
    uint64_t value; /* a time, unless the kind says otherwise */
    uint32_t function;
    uint8_t kind, flags;
};

/* Of a stall or a delay. */
static inline uint64_t event_length_ns(const struct event *event)
{
    return event->function * (event->kind == EVENT_STALL ? 1000ULL : 1);
}

static inline bool event_has_length(const struct event *event)
{
    return event->kind == EVENT_STALL || event->kind == EVENT_DELAY;
}

static inline bool event_has_time(const struct event *event)
{
    return event->kind == EVENT_ENTER || event->kind == EVENT_EXIT || event_has_length(event);
}

struct track {
    const struct trace *trace;
    enum track_kind kind;
    uint64_t serial;
    uint32_t tid;
    char name[THREAD_NAME_BYTES + 1]; /* final only at the track's end; perhaps not UTF-8 */
    const char *label;                /* in place of the name, or NULL */
    uint32_t device;                  /* of a TRACK_DEVICE */
};

/* Embed it in the state of a view. Any of the functions may be NULL. */
struct sink {
    void (*begin_track)(struct sink *sink, const struct track *track);
    void (*take)(struct sink *sink, const struct event *events, size_t count);
    void (*end_track)(struct sink *sink, const struct track *track);
    /* What the detail points to is valid only during the call. */
    void (*take_detail)(struct sink *sink, const struct detail *detail);
    /* Device work then comes a second time, as calls on a TRACK_DEVICE for each stream. */
    bool wants_devices;
    /* It has no use for what lies outside a trace's `from_ns` and `to_ns`, which may be skipped. */
    bool wants_window;
    bool wants_costs;
    bool wants_switches; /* see switches.h */
};

/* The last time at which the process is known to have lived. */
uint64_t trace_end_ns(struct trace *trace);
/* Gives all that can be read. Damage is noted in the trace; only a temporary file can fail. */
bool trace_replay(struct trace *trace, struct sink *sink, GError **error);
