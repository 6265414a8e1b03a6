/* When a process's threads were off the CPU. The sampler wrote that apart from their calls, so it
 * is gathered first, and a sink that has set `wants_switches` looks it up for each thread. */
#pragma once

#include "format/reader.h"
#include "format/spool.h"

struct spool *switches_create(void);
/* Takes an OP_SWITCHES. `switches` may be NULL. False if the event is not valid. */
bool switches_add(struct spool *switches, const struct trace *trace, const uint16_t *event);

/* A time in which a thread's state stays the same, on the run's clock. */
struct stretch {
    uint64_t start_ns, end_ns;
    enum thread_state state;
    const struct trace *trace;
    struct spool *switches;
    uint64_t tid, next;
};

/* The first starts at 0, and the last ends at UINT64_MAX. They are valid until the track has ended.
 * What is not a thread has one stretch, of THREAD_UNKNOWN. */
struct stretch stretch_first(const struct track *track);
/* Moves on to the stretch that holds that time. */
void stretch_seek(struct stretch *stretch, uint64_t time_ns);

static inline bool stretch_is_off_cpu(const struct stretch *stretch)
{
    return stretch->state == THREAD_BLOCKED || stretch->state == THREAD_PREEMPTED;
}
