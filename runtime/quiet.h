/* Quiet functions: which ones are, how their calls are counted, and how their time is sampled. */
#pragma once

#include "runtime/lane.h"

/* Counts a quiet call and opens its frame, unless it is the call that must report the count. */
static inline bool quiet_push(struct lane *lane, struct frame *frame, const struct entry *entry)
{
    uint32_t left = entry->ledger->counter.left;
    if (unlikely(left <= 1))
        return false;
    entry->ledger->counter.left = left - 1;
    *lane_mirror_of(lane, frame) = entry->id;
    lane_fence();
    lane->top = frame;
    return true;
}

/* Ends the top frame, which has no event. */
static inline void quiet_pop(struct lane *lane, struct frame *frame)
{
    *lane_mirror_of(lane, frame) = 0;
    lane->top = frame - 1;
}

/* Counts the call that quiet_push refused, whose frame is written, and reports the count. */
void quiet_report(struct lane *lane, struct entry *entry);
/* Reports the calls that are counted but not yet in the stream. */
void quiet_tally_entry(struct lane *lane, struct entry *entry);
void quiet_tally(struct lane *lane);
/* After a tally: declares the stream complete, until the next quiet call takes that back. */
void quiet_declare_settled(struct lane *lane);

/* Weighs one timed call of a function that may become quiet. */
void quiet_weigh(struct lane *lane, struct entry *entry, uint64_t duration_ticks);

void quiet_begin_track(struct lane *lane);
/* Samples the stack, which no hook has changed since the first tick that the lane missed. */
void quiet_sample(struct lane *lane, uintptr_t tick);
/* Samples, or reports that the tick is overdue, where no later hook may come to do so. */
void quiet_catch_up(struct lane *lane);
