/* What is being recorded now, and the changes to that: by the program, by a delay, or from outside.
 * A change only says so here. Each lane follows at its next hook (follow.c). */
#pragma once

#include "runtime/clock.h"
#include "runtime/include/fntrace.h"

struct control {
    bool paused;
    bool stopped;           /* by the program, whose children then leave no file */
    uint32_t news;          /* grows when lanes must report their counts, or follow a change */
    uint32_t changes;       /* grows with each change */
    uint64_t resume_ns;     /* when a delayed start is due; or 0 */
    struct anchor times[8]; /* of the last changes */
    struct fntrace_filter_state_ filter;
};

extern struct control control;

/* These three use nothing of libc, so that the sampler may call them. */
/* Makes a change to `control.paused`, or to the mask or the level, known. */
void control_publish(void);
void control_pause(bool paused);
/* Serves a request from outside, and a delayed start that is due. */
void control_poll(void);

static inline const struct anchor *control_last_change(void)
{
    return &control.times[LOAD(control.changes) % LENGTH(control.times)];
}

/* As the functions of <fntrace.h>. */
int control_start(const struct fntrace_options *options);
int control_stop(void);
int control_reset(void);
int control_save(const char *path);
int control_set(const uint64_t *mask, const uint32_t *level);
int control_name_bit(unsigned bit, const char *name);
int control_trace_path(char *buffer, size_t capacity);
/* At exit: says so if the filter has a name that the program gave to no bit. */
void control_finish(void);
