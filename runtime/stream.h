/* A lane's events: their encoding, the blocks that hold them, and the clock anchors among them.
 * Writing cannot fail: once no block can be had, the recording stops and events are discarded. */
#pragma once

#include "runtime/lane.h"

#define OPERANDS(...) (const uint64_t[]){ __VA_ARGS__ }, LENGTH(((const uint64_t[]){ __VA_ARGS__ }))
#define stream_put(lane, op, ...) stream_put_operands(lane, op, OPERANDS(__VA_ARGS__))
void stream_put_operands(struct lane *lane, enum op op, const uint64_t *operands, size_t count);

/* Each stores its event at once, and only then moves on: a handler that jumps out in between
 * must leave no gap. */
static inline void stream_store_enter(struct lane *lane, uint64_t step, uint32_t id)
{
    typedef uint32_t pair_of_words __attribute__((aligned(2), may_alias));
    uint16_t *at = lane->next;
    *(pair_of_words *)at = short_enter(step, id);
    lane_fence();
    lane->next = at + 2;
}

static inline void stream_store_word(struct lane *lane, uint16_t first, size_t words)
{
    uint16_t *at = lane->next;
    STORE(*at, first);
    lane_fence();
    lane->next = at + words;
}

/* These append where room has been reserved. They use nothing of libc but for the text. */
#define stream_append(lane, op, ...) stream_append_operands(lane, op, OPERANDS(__VA_ARGS__))
static inline __attribute__((always_inline)) void
stream_append_operands(struct lane *lane, enum op op, const uint64_t *operands, size_t count)
{
    unsigned char *start = (unsigned char *)lane->next, *end = start + sizeof *lane->next;
#pragma GCC unroll 6
    for (size_t i = 0; i < count; i++) {
        uint64_t value = operands[i];
        for (; value >= 0x80; value >>= 7)
            *end++ = (unsigned char)(value | 0x80);
        *end++ = (unsigned char)value;
    }
    size_t words = (size_t)(end - start + 1) / 2;
    stream_store_word(lane, (uint16_t)(words << 8 | (unsigned)op << 2), words);
}
void stream_append_text(struct lane *lane, const char *text, size_t length);

static inline bool stream_has_room(const struct lane *lane, size_t words)
{
    return lane->block_end && (size_t)(lane->block_end - lane->next) > words + EVENT_LIMIT_WORDS;
}

void stream_find_room(struct lane *lane, size_t words);

/* Makes room for that many words and then an event, in one block. Call it before moving the
 * stream's time or stack. */
static inline void stream_reserve_words(struct lane *lane, size_t words)
{
    /* As numbers: a new lane's pointers are NULL. */
    if (unlikely((uintptr_t)lane->next + words * sizeof *lane->next >= (uintptr_t)lane->limit))
        stream_find_room(lane, words);
}

static inline void stream_reserve(struct lane *lane)
{
    stream_reserve_words(lane, 0);
}

/* Goes on in this empty block. */
void stream_take_block(struct lane *lane, struct block *block);

uint64_t stream_renew_anchor(struct lane *lane);
/* Moves the stream's time on to an anchor that was taken elsewhere. */
void stream_set_anchor(struct lane *lane, const struct anchor *anchor);

/* Reads the clock, anchoring it afresh if that is due. */
static inline uint64_t stream_now(struct lane *lane)
{
    uint64_t now = clock_ticks();
    /* Unsigned, so that a counter that was reset also gets a new anchor. */
    return likely(now - lane->anchor.ticks < lane->anchor.span_ticks) ? now
                                                                      : stream_renew_anchor(lane);
}

/* Moves the stream's time to `ticks`, never backwards, and returns the step. */
static inline uint64_t stream_step(struct lane *lane, uint64_t ticks)
{
    uint64_t step = ticks > lane->last_ticks ? ticks - lane->last_ticks : 0;
    lane->last_ticks += step;
    return step;
}

/* The runtime has held the thread since `start_ticks`. The event waits until the stream's time gets
 * here: the caller may be about to write what happened earlier. */
void stream_note_delay(struct lane *lane, uint64_t start_ticks);
void stream_put_delay(struct lane *lane);

/* Call it before the stream's time moves on to `ticks`. */
static inline void stream_pass_delay(struct lane *lane, uint64_t ticks)
{
    if (unlikely(lane->delay_ticks) && ticks >= lane->delay_end_ticks)
        stream_put_delay(lane);
}

static inline uint64_t stream_advance(struct lane *lane, uint64_t ticks)
{
    stream_pass_delay(lane, ticks);
    stream_reserve(lane);
    return stream_step(lane, ticks);
}

/* Writes the start of the frame above the written ones. */
void stream_enter(struct lane *lane, uint32_t id, bool quiet, uint64_t ticks);
/* Writes the end of the innermost written frame, with OP_EXIT or OP_UNWIND. */
void stream_exit(struct lane *lane, enum op op, uint64_t ticks);
/* Writes the start of every open quiet call that has no event, as known to be open at `ticks`. */
void stream_reveal(struct lane *lane, uint64_t ticks);
/* States the frames up to `top` and the scopes, for the reader to replace its own with. */
void stream_restate(struct lane *lane, struct frame *top);

void stream_read_name(struct lane *lane);
void stream_begin_track(struct lane *lane, const struct anchor *start);
/* States the track's final name. */
void stream_end_track(struct lane *lane);
/* Sets the checksum of the block's events so far. */
void stream_checkpoint(struct lane *lane);
/* Drops a half-written event and restates the time and the stack. */
void stream_recover(struct lane *lane);
