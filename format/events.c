/* Loads and packs event blocks. */
#include "format/events.h"

#define COMPRESSION_LEVEL 1

void event_codec_init(struct event_codec *codec)
{
    *codec = (struct event_codec){
        .block = g_malloc(2 * (size_t)EVENT_BLOCK_LIMIT_BYTES),
        .words = g_malloc(EVENT_BLOCK_LIMIT_BYTES),
        .unpacker = ZSTD_createDCtx(),
        .packer = ZSTD_createCCtx(),
    };
}

void event_codec_deinit(struct event_codec *codec)
{
    g_free(codec->block);
    g_free(codec->words);
    ZSTD_freeDCtx(codec->unpacker);
    ZSTD_freeCCtx(codec->packer);
}

/* The events after the checkpoint have no checksum, but must be whole and end in zeros. */
static const uint16_t *end_of_tail(struct trace *trace, const struct extent *extent,
                                   const struct block *block)
{
    const uint16_t *start = (const uint16_t *)block, *limit = start + extent->size_bytes / 2;
    const uint16_t *end = (const uint16_t *)(block + 1) + block->checkpoint.bytes / 2;
    size_t present_words = (trace->size_bytes - extent->offset) / 2;
    if (!trace->live && present_words < (size_t)(limit - start))
        limit = MAX(start + present_words, end);
    while (end < limit && event_length(*end) && event_length(*end) <= (size_t)(limit - end))
        end += event_length(*end);

    /* A kill can leave the operands of one event, without its first word. */
    for (const uint16_t *at = end; !trace->live && at < limit; at++) {
        if (*at && (at == end || at - end > LONG_EVENT_LIMIT_WORDS)) {
            trace_note_damage(trace, extent->offset + (size_t)(end - start) * 2,
                              "a block's events break off");
            break;
        }
    }
    return end;
}

bool event_codec_load(struct event_codec *codec, struct trace *trace, const struct extent *extent,
                      struct event_words *words)
{
    struct block *block = codec->block;
    if (!trace_read_block(trace, extent, block))
        return false;
    if (extent->kind == BLOCK_EVENTS && extent->size_bytes <= EVENT_BLOCK_LIMIT_BYTES) {
        *words = (struct event_words){ (uint16_t *)(block + 1), end_of_tail(trace, extent, block) };
        return true;
    }
    size_t size_bytes = ZSTD_decompressDCtx(codec->unpacker, codec->words, EVENT_BLOCK_LIMIT_BYTES,
                                            block + 1, block->checkpoint.bytes);
    if (ZSTD_isError(size_bytes)) {
        trace_note_damage(trace, extent->offset, "a block cannot be unpacked: %s",
                          ZSTD_getErrorName(size_bytes));
        return false;
    }
    *words = (struct event_words){ codec->words, codec->words + size_bytes / 2 };
    return true;
}

size_t event_codec_pack(struct event_codec *codec, struct event_words words, void *packed)
{
    size_t size_bytes = ZSTD_compressCCtx(codec->packer, packed, PACKED_LIMIT_BYTES, words.start,
                                          (size_t)(words.end - words.start) * 2, COMPRESSION_LEVEL);
    if (ZSTD_isError(size_bytes))
        g_error("zstd: %s", ZSTD_getErrorName(size_bytes));
    return size_bytes;
}

bool event_read_operands(const uint16_t *event, uint64_t *operands, size_t count)
{
    const unsigned char *at = (const unsigned char *)(event + 1);
    const unsigned char *end = (const unsigned char *)(event + event_length(*event));
    for (size_t i = 0; i < count; i++) {
        operands[i] = 0;
        for (unsigned shift = 0; at < end; shift += 7) {
            bool more = *at & 0x80;
            if (shift >= 64 || (more && at + 1 == end))
                return false;
            operands[i] |= (uint64_t)(*at++ & 0x7f) << shift;
            if (!more)
                break;
        }
    }
    return true;
}

size_t lane_first_block(const struct trace *trace, const struct lane_index *lane)
{
    const struct extent *blocks = (const struct extent *)lane->blocks->data;
    return trace->ring_bytes && lane->blocks->len > 1 && blocks[0].sequence == 0 &&
           blocks[1].sequence > 1;
}
