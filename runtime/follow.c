/* A paused or filtered lane keeps its shadow stack, so that it knows the open calls later. */
#include "runtime/follow.h"

#include "runtime/calls.h"
#include "runtime/control.h"
#include "runtime/progress.h"
#include "runtime/quiet.h"
#include "runtime/rules.h"
#include "runtime/sampler.h"
#include "runtime/scopes.h"
#include "runtime/session.h"
#include "runtime/stack.h"
#include "runtime/stream.h"
#include "runtime/table.h"

enum context follow_root_context(void)
{
    if (LOAD(control.paused))
        return progress_awaits_named_step() ? CONTEXT_WAITING : CONTEXT_HIDDEN;
    if (!rules_exist() && !rules_show_by_default())
        return CONTEXT_HIDDEN;
    return rules.has_only ? CONTEXT_OUTSIDE : CONTEXT_PLAIN;
}

void follow_settings(struct lane *lane)
{
    lane->news_seen = LOAD(control.news);
    uint32_t changes = LOAD(control.changes);
    if (lane->changes_seen != changes)
        table_doubt_all(lane);
    lane->changes_seen = changes;
    enum context context = follow_root_context();
    lane->paused = context >= CONTEXT_WAITING && LOAD(control.paused);
    lane->weighs_calls = session.settings.level < LEVEL_QUIET ||
                         session.settings.snapshot_function[0] || session.settings.step_name[0];
    stack_set_root(lane, context);
}

/* Gives the frames their new contexts. True if the same ones are left out as before. */
static bool stays_the_same(struct lane *lane)
{
    bool same = true;
    for (struct frame *frame = lane->frames + 1; frame <= lane->top; frame++)
        same &= (stack_judge_again(lane, frame) == FUNCTION_HIDDEN) ==
                (frame > lane->written || frame->id == FUNCTION_HIDDEN);
    return same;
}

static void follow_change(struct lane *lane)
{
    struct anchor change = *control_last_change();
    bool was_paused = lane->paused;
    if (!was_paused && lane->written < lane->top && lane->written[1].context < CONTEXT_OUTSIDE) {
        uint64_t stamp =
            lane->seen_tick == GATE_STALE ? 0 : tick_stamp(lane->seen_tick + TICK_STEP);
        stream_reveal(lane, stamp && stamp < change.ticks ? stamp : change.ticks);
    }
    /* A new block must restate what the reader has, which the change does not touch until below. */
    stream_set_anchor(lane, &change);
    stream_reserve_words(lane, EVENT_LIMIT_WORDS);
    follow_settings(lane);
    if (stays_the_same(lane) && was_paused == lane->paused)
        return;
    if (!was_paused)
        stream_put(lane, OP_CUT, 0);
    stack_adopt(lane, lane->top);
    quiet_begin_track(lane);
    lane->seen_tick = GATE_STALE;
}

void follow_news(struct lane *lane)
{
    SHIELDED;
    if (!lane_is_recording(lane))
        return;
    lane->news_seen = LOAD(control.news);
    quiet_tally(lane);
    if (lane->changes_seen != LOAD(control.changes))
        follow_change(lane);
    scopes_end_strays(lane);
    sampler_tend();
}

void follow_now(void)
{
    struct lane *lane = fntrace_lane == &lane_none ? NULL : calls_visit(ARCH_CALLER_SP());
    if (lane)
        lane_leave(lane);
}
