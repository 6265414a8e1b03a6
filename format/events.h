/* The bytes of event blocks: loading them, raw or packed, and packing them for a seal. */
#pragma once

#include "format/trace.h"

#include <zstd.h>

/* The events of one block. They end at `end` or at a zero word. */
struct event_words {
    const uint16_t *start, *end;
};

/* Buffers for one block at a time. */
struct event_codec {
    struct block *block;
    uint16_t *words;
    ZSTD_DCtx *unpacker;
    ZSTD_CCtx *packer;
};

void event_codec_init(struct event_codec *codec);
void event_codec_deinit(struct event_codec *codec);
#define AUTO_CODEC __attribute__((cleanup(event_codec_deinit))) struct event_codec

/* False if the block is damaged, which is noted in the trace, or if a live ring has reused it.
 * The words are valid until the codec's next use. */
bool event_codec_load(struct event_codec *codec, struct trace *trace, const struct extent *extent,
                      struct event_words *words);
/* Compresses whole events into `packed`, and returns its size. */
size_t event_codec_pack(struct event_codec *codec, struct event_words words, void *packed);
#define PACKED_LIMIT_BYTES ZSTD_COMPRESSBOUND(EVENT_BLOCK_LIMIT_BYTES + 64)

/* The number of words in the event that starts with `word`; 0 at the end of a block. */
static inline size_t event_length(uint16_t word)
{
    return word & 1 ? 1 : word & 2 ? 2 : word >> 8;
}

/* Decodes the operands of a long event; the missing ones are 0. False if they overrun it. */
bool event_read_operands(const uint16_t *event, uint64_t *operands, size_t count);

static inline bool event_operands(const uint16_t *event, uint64_t operands[OP_OPERAND_LIMIT])
{
    return event_read_operands(event, operands, OP_OPERAND_LIMIT);
}

/* The first block worth reading. A lane's very first is not part of the ring, and may be left
 * from long before all the others. */
size_t lane_first_block(const struct trace *trace, const struct lane_index *lane);
