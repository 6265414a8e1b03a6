/* The reader's state, shared by the decoding of calls (decoder.c) and of all else. */
#pragma once

#include "format/ahead.h"
#include "format/costs.h"
#include "format/derived.h"
#include "format/join.h"
#include "format/nesting.h"

/* No trace is this long, and sums of such times do not overflow. */
#define TIME_LIMIT_NS (1ULL << 62)

struct last_count {
    const struct lane_index *lane;
    uint32_t total;
};

struct decoder {
    struct nesting nesting;
    struct trace *trace;
    const struct lane_index *lane;
    struct read_ahead *ahead;
    bool skips; /* the blocks outside the selected time */
    const uint32_t *functions;
    size_t function_count;

    uint64_t anchor_ns, rate, ticks; /* `ticks` have passed since the anchor */
    struct track track;
    bool in_track;
    struct statement statement; /* as far as it has come */
    size_t frames_due;
    struct last_count *last_counts; /* by function id */
    uint64_t end_ns;                /* the last time at which the process is known to have lived */

    struct estimator estimator;
    struct costs costs;

    const uint16_t *after, *end; /* the events that follow the one being decoded */
    bool has_text;
    char text[2 * LONG_EVENT_LIMIT_WORDS];
    GByteArray *arguments; /* for the next event */
    uint64_t last_correlation;
    struct join *gathering;  /* takes the OP_WORK events, or NULL */
    struct join *join;       /* NULL unless device work is wanted, and is there */
    struct spool *switches;  /* takes the OP_SWITCHES events, or NULL */
    struct derived *derived; /* NULL while the end is looked for */
};

static inline uint64_t decoder_ns(const struct decoder *decoder, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * decoder->rate >> RATE_SHIFT) % TIME_LIMIT_NS;
}

/* A new anchor can lie a few nanoseconds before the time reached from the old one. */
static inline void decoder_advance(struct decoder *decoder, uint64_t ticks)
{
    decoder->ticks += ticks;
    uint64_t ns = decoder->anchor_ns + decoder_ns(decoder, decoder->ticks);
    decoder->nesting.now_ns = MAX(decoder->nesting.now_ns, ns);
}

/* Id 0 is what the runtime writes for a function it could not define as the recording stopped. */
static inline bool decoder_look_up(const struct decoder *decoder, uint64_t id,
                                   struct open_call *call)
{
    call->function = id < decoder->function_count ? decoder->functions[id] : FUNCTION_UNKNOWN;
    if (G_LIKELY(call->function != FUNCTION_UNKNOWN))
        return true;
    call->flags |= id >> 31 == 1 ? CALL_LEFT_OUT : 0;
    return id == 0 || id >> 31 == 1 || decoder->trace->damage->len;
}

void decoder_begin_track(struct decoder *decoder);
void decoder_end_track(struct decoder *decoder, unsigned flags);
/* False unless all its events were valid. */
bool decoder_take_block(struct decoder *decoder, const struct loaded_block *block);
/* Takes an event from OP_TEXT on. False if it is not valid. */
bool decoder_take_annotation(struct decoder *decoder, enum op op, const uint16_t *event);
/* Gives the sink the device work whose launch was not met. */
void decoder_give_unlaunched(struct decoder *decoder);
