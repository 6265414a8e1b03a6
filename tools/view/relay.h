/* Lets another core work through events while the reader decodes the next ones. */
#pragma once

#include "format/pipeline.h"
#include "format/reader.h"

struct relay {
    /* Gets the events in order. Until the next relay_drain, it must have its state to itself, and
     * must not look at the catalog. */
    void (*take)(void *owner, const struct event *events, size_t count);
    void *owner;
    struct pipeline pipeline;
    GArray *batches[PIPELINE_SLOTS];
};

void relay_init(struct relay *relay, void (*take)(void *, const struct event *, size_t),
                void *owner);
void relay_add(struct relay *relay, const struct event *events, size_t count);
/* Returns when all that was added has been taken. */
void relay_drain(struct relay *relay);
void relay_deinit(struct relay *relay);
