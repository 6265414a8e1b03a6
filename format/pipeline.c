/* A ring of slots over GLib's thread pool. */
#include "format/pipeline.h"

#include <sched.h>

static unsigned count_workers(void)
{
    cpu_set_t allowed;
    unsigned cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                         ? (unsigned)CPU_COUNT(&allowed)
                         : g_get_num_processors();
    return cores > 1 ? MIN(cores, PIPELINE_SLOTS / 2) : 0;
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
    if (pipeline->pool)
        g_thread_pool_free(pipeline->pool, false, true);
    g_mutex_clear(&pipeline->lock);
    g_cond_clear(&pipeline->finished);
}

static void run(void *job, void *data)
{
    struct pipeline *pipeline = data;
    bool *is_done = job;
    pipeline->work(pipeline->owner, (unsigned)(is_done - pipeline->is_done));
    g_mutex_lock(&pipeline->lock);
    *is_done = true;
    g_cond_signal(&pipeline->finished);
    g_mutex_unlock(&pipeline->lock);
}

void pipeline_give(struct pipeline *pipeline, bool is_small)
{
    bool *is_done = &pipeline->is_done[pipeline_next(pipeline)];
    pipeline->given++;
    if (!is_small && pipeline->workers && !pipeline->pool) {
        g_autoptr(GError) error = NULL;
        pipeline->pool = g_thread_pool_new(run, pipeline, (int)pipeline->workers, true, &error);
    }
    /* Where no thread may start, all is done here. */
    if (is_small || !pipeline->pool || !g_thread_pool_get_num_threads(pipeline->pool))
        run(is_done, pipeline);
    else
        g_thread_pool_push(pipeline->pool, is_done, NULL);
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
