/* Quiet functions: which ones are, how their calls are counted, and how their time is sampled. */
#pragma once

#include "runtime/lane.h"

/* Counts a quiet call and opens its frame, unless it is the call that must report the count. */
static inline bool quiet_push(struct lane *lane, struct frame *frame, const struct entry *entry)
{
    uint32_t *left = &entry->ledger->counter.left;
    if (unlikely(--*left == 0)) {
        lane_fence();
        ++*left;
        return false;
    }
    *frame->mirror = entry->id;
    lane_fence();
    lane->top = frame;
    return true;
}

/* Ends the top frame, which has no event. */
static inline void quiet_pop(struct lane *lane, struct frame *frame)
{
    *frame->mirror = 0;
    lane->top = frame - 1;
}

/* Counts the call that quiet_push refused, whose frame is written, and reports the count. */
void quiet_report(struct lane *lane, const struct call *call, struct entry *entry);
/* The same for the calls that are left out, before the one that is due to report is pushed. */
void quiet_report_left_out(struct lane *lane, const struct call *call, struct entry *entry);
/* Reports the calls that are counted but not yet in the stream. */
void quiet_tally_entry(struct lane *lane, struct entry *entry);
void quiet_tally(struct lane *lane);
/* Finishes a count or a report that a signal handler jumped out of. */
void quiet_recover(struct lane *lane);
/* After a tally: declares the stream complete, until the next quiet call takes that back. */
void quiet_declare_settled(struct lane *lane);

/* A function is judged after this many timed calls, or sooner if another lane found it cheap. */
#define TRIAL_CALLS 1000
#define SECOND_OPINION_CALLS 32
#define SPENT_LIMIT_TICKS (1U << 30)

static inline void quiet_spend(struct entry *entry, uint64_t ticks)
{
    ticks += entry->spent_ticks;
    entry->spent_ticks = ticks < SPENT_LIMIT_TICKS ? (uint32_t)ticks : SPENT_LIMIT_TICKS;
}

/* Weighs a timed call, unless it is the one that ends a trial, or the runtime must hear of it. */
static inline bool quiet_weigh_in_passing(struct entry *entry, uint64_t duration_ticks)
{
    if (unlikely(entry->ruled))
        return !entry->ruling.watched && !entry->ruling.is_step;
    if (!(entry->key & ENTRY_TIMED))
        return true;
    if (entry->calls + 1 >= (entry->cheap_elsewhere ? SECOND_OPINION_CALLS : TRIAL_CALLS))
        return false;
    entry->calls++;
    quiet_spend(entry, duration_ticks);
    return true;
}

/* Weighs a timed call, and may make its function quiet. */
void quiet_weigh(struct lane *lane, struct entry *entry, uint64_t duration_ticks);

/* Has a quiet function timed again. */
void quiet_promote(struct lane *lane, struct entry *entry);

void quiet_begin_track(struct lane *lane);
/* Samples, or reports that the tick is overdue, where no later hook may come to do so. */
void quiet_catch_up(struct lane *lane);
