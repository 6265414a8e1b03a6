/* A ring of slots, and threads that end with it. Those of a GThreadPool would linger in a program
 * that reads a trace, and a child that it forks would wait for them for ever. */
#include "format/pipeline.h"

#include <sched.h>

static unsigned count_workers(void)
{
    cpu_set_t allowed;
    unsigned cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? (unsigned)CPU_COUNT(&allowed)
                         : g_get_num_processors();
    return cores > 1 ? MIN(cores, PIPELINE_WORKERS) : 0;
}

void pipeline_init(struct pipeline *pipeline, void (*work)(void *owner, unsigned slot), void *owner)
{
    unsigned workers = count_workers();
    *pipeline = (struct pipeline){ work, owner, workers, .slots = MAX(2 * workers, 1) };
    g_mutex_init(&pipeline->lock);
    g_cond_init(&pipeline->finished);
}

void pipeline_deinit(struct pipeline *pipeline)
{
    for (unsigned i = 0; i < pipeline->started; i++)
        g_async_queue_push(pipeline->jobs, pipeline);
    for (unsigned i = 0; i < pipeline->started; i++)
        g_thread_join(pipeline->threads[i]);
    g_clear_pointer(&pipeline->jobs, g_async_queue_unref);
    g_mutex_clear(&pipeline->lock);
    g_cond_clear(&pipeline->finished);
}

static void run(struct pipeline *pipeline, bool *is_done)
{
    pipeline->work(pipeline->owner, (unsigned)(is_done - pipeline->is_done));
    g_mutex_lock(&pipeline->lock);
    *is_done = true;
    g_cond_signal(&pipeline->finished);
    g_mutex_unlock(&pipeline->lock);
}

static void *serve(void *data)
{
    struct pipeline *pipeline = data;
    for (void *job; (job = g_async_queue_pop(pipeline->jobs)) != pipeline;)
        run(pipeline, job);
    return NULL;
}

static void start_threads(struct pipeline *pipeline)
{
    pipeline->jobs = g_async_queue_new();
    for (GThread *thread; pipeline->started < pipeline->workers &&
                          (thread = g_thread_try_new("pipeline", serve, pipeline, NULL));)
        pipeline->threads[pipeline->started++] = thread;
}

void pipeline_give(struct pipeline *pipeline, bool is_small)
{
    bool *is_done = &pipeline->is_done[pipeline_next(pipeline)];
    pipeline->given++;
    if (!is_small && !pipeline->jobs)
        start_threads(pipeline);
    /* Where no thread may start, all is done here. */
    if (is_small || !pipeline->started)
        run(pipeline, is_done);
    else
        g_async_queue_push(pipeline->jobs, is_done);
}

unsigned pipeline_take(struct pipeline *pipeline)
{
    unsigned slot = (unsigned)(pipeline->taken++ % pipeline->slots);
    g_mutex_lock(&pipeline->lock);
    while (!pipeline->is_done[slot])
        g_cond_wait(&pipeline->finished, &pipeline->lock);
    pipeline->is_done[slot] = false;
    g_mutex_unlock(&pipeline->lock);
    return slot;
}
