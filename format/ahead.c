/* Keeps the pipeline full of blocks. */
#include "format/ahead.h"

/* Handing over a smaller block costs more than loading it. */
#define SMALL_BLOCK_BYTES (8U << 10)

static void load(void *owner, unsigned slot)
{
    struct read_ahead *ahead = owner;
    struct loaded_block *block = &ahead->blocks[slot];
    block->is_loaded = event_codec_load(&block->codec, &block->trace, block->extent, &block->words);
    if (block->is_loaded && ahead->packs)
        block->packed_bytes = event_codec_pack(&block->codec, block->words, block->packed);
}

struct read_ahead *read_ahead_create(struct trace *trace, bool packs)
{
    struct read_ahead *ahead = g_new0(struct read_ahead, 1);
    ahead->trace = trace;
    ahead->packs = packs;
    pipeline_init(&ahead->pipeline, load, ahead);
    return ahead;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
    pipeline_deinit(&ahead->pipeline);
    for (struct loaded_block *block = ahead->blocks;
         block < ahead->blocks + PIPELINE_SLOTS && block->extent; block++) {
        event_codec_deinit(&block->codec);
        g_ptr_array_unref(block->trace.damage);
        g_free(block->packed);
    }
    g_free(ahead);
}

void read_ahead_start(struct read_ahead *ahead, const struct lane_index *lane, size_t first,
                      size_t end)
{
    while (pipeline_busy(&ahead->pipeline))
        pipeline_take(&ahead->pipeline);
    /* A run of small files then needs the buffers of one slot only. */
    ahead->pipeline.given = ahead->pipeline.taken = 0;
    ahead->next = first < end ? &g_array_index(lane->blocks, struct extent, first) : NULL;
    ahead->end = first < end ? ahead->next + (end - first) : NULL;
}

static void give(struct read_ahead *ahead)
{
    struct loaded_block *block = &ahead->blocks[pipeline_next(&ahead->pipeline)];
    if (!block->extent) {
        event_codec_init(&block->codec);
        block->packed = ahead->packs ? g_malloc(PACKED_LIMIT_BYTES) : NULL;
        block->trace = *ahead->trace;
        block->trace.damage = g_ptr_array_new_with_free_func(g_free);
        block->trace.progress = NULL;
    }
    g_ptr_array_set_size(block->trace.damage, 0);
    block->extent = ahead->next++;
    pipeline_give(&ahead->pipeline,
                  block->extent->size_bytes < SMALL_BLOCK_BYTES ||
                      (ahead->next == ahead->end && !pipeline_busy(&ahead->pipeline)));
}

const struct loaded_block *read_ahead_next(struct read_ahead *ahead)
{
    struct pipeline *pipeline = &ahead->pipeline;
    while (ahead->next != ahead->end && pipeline_busy(pipeline) < pipeline->slots)
        give(ahead);
    if (!pipeline_busy(pipeline))
        return NULL;
    const struct loaded_block *block = &ahead->blocks[pipeline_take(pipeline)];
    for (unsigned i = 0; i < block->trace.damage->len; i++)
        trace_add_damage(ahead->trace, block->trace.damage->pdata[i]);
    trace_note_progress(ahead->trace, block->extent->size_bytes);
    return block;
}

const struct loaded_block *read_ahead_one(struct read_ahead *ahead, const struct lane_index *lane,
                                          size_t index)
{
    read_ahead_start(ahead, lane, index, index + 1);
    return read_ahead_next(ahead);
}
