/* Reads, checks and unpacks a row of event blocks on other cores, ahead of their use. */
#pragma once

#include "format/events.h"
#include "format/pipeline.h"

struct loaded_block {
    const struct extent *extent;
    bool is_loaded; /* as event_codec_load says */
    struct event_words words;
    void *packed; /* for a seal, if that was asked for */
    size_t packed_bytes;

    struct event_codec codec;
    struct trace trace; /* a copy with a list of damage of its own, which no other thread touches */
};

struct read_ahead {
    struct pipeline pipeline;
    bool packs;
    struct trace *trace;
    const struct extent *next, *end;
    struct loaded_block blocks[PIPELINE_SLOTS];
};

struct read_ahead *read_ahead_create(struct trace *trace, bool packs);
void read_ahead_destroy(struct read_ahead *ahead);
/* Drops what is left of the last row. */
void read_ahead_start(struct read_ahead *ahead, const struct lane_index *lane, size_t first,
                      size_t end);
/* NULL after the last. It is valid until the next call; its damage is now noted in the trace. */
const struct loaded_block *read_ahead_next(struct read_ahead *ahead);
/* A row of that block alone. */
const struct loaded_block *read_ahead_one(struct read_ahead *ahead, const struct lane_index *lane,
                                          size_t index);
