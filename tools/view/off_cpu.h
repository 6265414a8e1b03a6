/* What the views make of the time that threads were off the CPU. */
#pragma once

#include "format/run.h"
#include "format/switches.h"

/* A part of a row's self time. */
struct off_cpu {
    uint64_t blocked_ns, preempted_ns;
    bool is_partial; /* some of that time was not watched */
};

/* Follows a thread's events, and shares out the time between them. */
struct off_cpu_meter {
    struct stretch stretch;
    uint64_t last_ns; /* 0 before the first event */
};

/* Gives the time up to the first event to `innermost`, which may be NULL. Returns how many events,
 * at least one, follow with nothing more to give: meanwhile the thread ran, or was not watched. */
size_t off_cpu_measure(struct off_cpu_meter *meter, struct off_cpu *innermost,
                       const struct event *events, size_t count);
void off_cpu_merge(struct off_cpu *sum, const struct off_cpu *part);
bool off_cpu_is_recorded(const struct run *run);
/* Says how far the process was watched, or why it was not. NULL without the `waits` bit. */
char *off_cpu_describe(const struct trace *trace);

/* A sink that follows each thread with a TRACK_OFF_CPU, for the time that its calls cover. */
struct off_cpu_tracks {
    struct sink sink, *next;
    struct catalog *catalog;
    uint64_t first_ns, last_ns;
};

/* `next` has `begin_track` and `take`. */
struct sink *off_cpu_tracks_init(struct off_cpu_tracks *tracks, struct catalog *catalog,
                                 struct sink *next);
