/* A lane's events: their encoding, the blocks that hold them, and the clock anchors among them.
 * Writing cannot fail: once no block can be had, the recording stops and events are discarded. */
#pragma once

#include "runtime/lane.h"

#define stream_put(lane, op, ...) \
    stream_put_operands(lane, op, (const uint64_t[]){ __VA_ARGS__ }, \
                        sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))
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

/* Reads the clock, anchoring it afresh if that is due. */
uint64_t stream_now(struct lane *lane);
/* Moves the stream's time to `ticks`, never backwards, and returns the step. */
uint64_t stream_advance(struct lane *lane, uint64_t ticks);

/* Writes the start of the frame above the written ones. */
void stream_enter(struct lane *lane, uint32_t id, bool quiet, uint64_t ticks);
/* Writes the end of the innermost written frame, with OP_EXIT or OP_UNWIND. */
void stream_exit(struct lane *lane, enum op op, uint64_t ticks);
/* Writes the start of every open quiet call that has no event, as known to be open at `ticks`. */
void stream_reveal(struct lane *lane, uint64_t ticks);
/* States all the written frames, for the reader to replace its stack with. */
void stream_restate(struct lane *lane);

void stream_read_name(struct lane *lane);
void stream_begin_track(struct lane *lane);
/* States the track's final name. */
void stream_end_track(struct lane *lane);
/* Sets the checksum of the block's events so far. */
void stream_checkpoint(struct lane *lane);
/* Drops a half-written event and restates the time and the stack. */
void stream_recover(struct lane *lane);
