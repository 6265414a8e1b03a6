/* Runs jobs on other cores, and hands them back in the order in which they were given. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define PIPELINE_SLOTS 16
#define PIPELINE_WORKERS (PIPELINE_SLOTS / 2)

/* A job is the number of a slot; the caller keeps an array of PIPELINE_SLOTS for their data. */
struct pipeline {
    void (*work)(void *owner, unsigned slot);
    void *owner;
    unsigned workers;    /* 0 on a single core */
    unsigned slots;      /* so many are in use */
    size_t given, taken; /* counts of jobs */
    GAsyncQueue *jobs;   /* NULL until a job needs a thread; the pipeline itself means "end" */
    GThread *threads[PIPELINE_WORKERS];
    unsigned started; /* of `threads` */
    GMutex lock;      /* guards `is_done` */
    GCond finished;
    bool is_done[PIPELINE_SLOTS];
};

void pipeline_init(struct pipeline *pipeline, void (*work)(void *owner, unsigned slot),
                   void *owner);
/* Waits for the jobs that are left, and for the threads. */
void pipeline_deinit(struct pipeline *pipeline);
/* Starts the job in the next slot. A small one is done at once, on this thread. */
void pipeline_give(struct pipeline *pipeline, bool is_small);
/* Waits for the oldest job, and returns its slot, which is then free. */
unsigned pipeline_take(struct pipeline *pipeline);

/* Makes each job wait for the one before it. None may then be small. */
static inline void pipeline_keep_order(struct pipeline *pipeline)
{
    pipeline->workers = MIN(pipeline->workers, 1);
    pipeline->slots = MIN(pipeline->slots, 4);
}

static inline unsigned pipeline_next(const struct pipeline *pipeline)
{
    return (unsigned)(pipeline->given % pipeline->slots);
}

static inline size_t pipeline_busy(const struct pipeline *pipeline)
{
    return pipeline->given - pipeline->taken;
}
