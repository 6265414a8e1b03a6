/* Each batch becomes the `compressed_packets` of one packet. */
#include "tools/view/deflater.h"

#include "format/pipeline.h"
#include "tools/view/protobuf.h"

#include <libdeflate.h>

enum { TRACE_PACKET = 1, PACKET_COMPRESSED = 50 };

#define DEFLATE_LEVEL 1
#define SMALL_BATCH_BYTES (64U << 10)

struct batch {
    struct libdeflate_compressor *compressor;
    unsigned char *plain, *deflated;
    size_t size_bytes; /* of the one, and then of the other */
};

struct deflater {
    FILE *out;
    size_t capacity_bytes, bound_bytes;
    struct pipeline pipeline;
    struct batch batches[PIPELINE_SLOTS];
};

static void compress(void *owner, unsigned slot)
{
    struct deflater *deflater = owner;
    struct batch *batch = &deflater->batches[slot];
    batch->size_bytes = libdeflate_zlib_compress(batch->compressor, batch->plain, batch->size_bytes,
                                                 batch->deflated, deflater->bound_bytes);
}

struct deflater *deflater_create(FILE *out, size_t capacity_bytes)
{
    struct deflater *deflater = g_new(struct deflater, 1);
    *deflater =
        (struct deflater){ out, capacity_bytes,
                           .bound_bytes = libdeflate_zlib_compress_bound(NULL, capacity_bytes) };
    pipeline_init(&deflater->pipeline, compress, deflater);
    return deflater;
}

static void write_oldest(struct deflater *deflater)
{
    const struct batch *batch = &deflater->batches[pipeline_take(&deflater->pipeline)];
    unsigned char inner[16], outer[16];
    size_t inner_bytes =
        (size_t)(pb_bytes_head(inner, PACKET_COMPRESSED, batch->size_bytes) - inner);
    fwrite(outer, 1,
           (size_t)(pb_bytes_head(outer, TRACE_PACKET, inner_bytes + batch->size_bytes) - outer),
           deflater->out);
    fwrite(inner, 1, inner_bytes, deflater->out);
    fwrite(batch->deflated, 1, batch->size_bytes, deflater->out);
}

unsigned char *deflater_batch(struct deflater *deflater)
{
    struct batch *batch = &deflater->batches[pipeline_next(&deflater->pipeline)];
    if (pipeline_busy(&deflater->pipeline) == deflater->pipeline.slots)
        write_oldest(deflater);
    if (!batch->plain)
        *batch = (struct batch){ libdeflate_alloc_compressor(DEFLATE_LEVEL),
                                 g_malloc(deflater->capacity_bytes),
                                 g_malloc(deflater->bound_bytes), 0 };
    return batch->plain;
}

void deflater_add(struct deflater *deflater, size_t size_bytes)
{
    deflater->batches[pipeline_next(&deflater->pipeline)].size_bytes = size_bytes;
    pipeline_give(&deflater->pipeline, size_bytes < SMALL_BATCH_BYTES);
}

void deflater_destroy(struct deflater *deflater)
{
    while (pipeline_busy(&deflater->pipeline))
        write_oldest(deflater);
    pipeline_deinit(&deflater->pipeline);
    for (struct batch *batch = deflater->batches; batch < deflater->batches + PIPELINE_SLOTS;
         batch++) {
        libdeflate_free_compressor(batch->compressor);
        g_free(batch->plain);
        g_free(batch->deflated);
    }
    g_free(deflater);
}
