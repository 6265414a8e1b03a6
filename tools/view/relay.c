/* Gathers events into batches that are worth waking a thread for. */
#include "tools/view/relay.h"

#define RELAYED_EVENTS 32768

static void take_batch(void *owner, unsigned slot)
{
    struct relay *relay = owner;
    GArray *batch = relay->batches[slot];
    relay->take(relay->owner, (const struct event *)batch->data, batch->len);
    g_array_set_size(batch, 0);
}

void relay_init(struct relay *relay, void (*take)(void *, const struct event *, size_t),
                void *owner)
{
    *relay = (struct relay){ take, .owner = owner };
    pipeline_init(&relay->pipeline, take_batch, relay);
    pipeline_keep_order(&relay->pipeline);
    for (unsigned i = 0; i < relay->pipeline.slots; i++)
        relay->batches[i] = g_array_new(false, false, sizeof(struct event));
}

void relay_add(struct relay *relay, const struct event *events, size_t count)
{
    struct pipeline *pipeline = &relay->pipeline;
    if (!pipeline->workers) {
        relay->take(relay->owner, events, count);
    } else if (g_array_append_vals(relay->batches[pipeline_next(pipeline)], events, (unsigned)count)
                   ->len >= RELAYED_EVENTS) {
        pipeline_give(pipeline, false);
        if (pipeline_busy(pipeline) == pipeline->slots)
            pipeline_take(pipeline);
    }
}

void relay_drain(struct relay *relay)
{
    while (pipeline_busy(&relay->pipeline))
        pipeline_take(&relay->pipeline);
    if (relay->batches[pipeline_next(&relay->pipeline)]->len)
        take_batch(relay, pipeline_next(&relay->pipeline));
}

void relay_deinit(struct relay *relay)
{
    pipeline_deinit(&relay->pipeline);
    for (unsigned i = 0; i < relay->pipeline.slots; i++)
        g_array_unref(relay->batches[i]);
}
