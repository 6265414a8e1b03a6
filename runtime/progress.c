/* Writes the edges of steps and epochs. */
#include "runtime/progress.h"

#include "runtime/annotation.h"
#include "runtime/control.h"
#include "runtime/follow.h"
#include "runtime/session.h"

/* Steps that have ended; under TRACE_STEP, that have begun. */
static uint64_t steps, epochs;

void progress_alert_lanes(void)
{
    ADD(control.news, 1);
    tick_advance();
}

bool progress_awaits_named_step(void)
{
    return session.settings.step_name[0] && LOAD(steps) < session.settings.first_step;
}

static void put_edge(struct lane *lane, enum step_edge edge, uint64_t step, uint64_t epoch)
{
    progress_alert_lanes();
    follow_news(lane);
    if (lane->paused)
        return;
    uint64_t ticks = stream_advance(lane, stream_now(lane));
    stream_append(lane, OP_STEP, ticks, edge, step, epoch);
}

static void begin_step(struct lane *lane, uint64_t step)
{
    if (step == session.settings.first_step && !session.standby)
        control_pause(false);
    put_edge(lane, EDGE_STEP_BEGIN, step, LOAD(epochs) + 1);
}

static void after_step(struct lane *lane, uint64_t step)
{
    if (step == session.settings.last_step) {
        control_pause(true);
        follow_news(lane);
    }
}

void progress_begin_step(struct lane *lane)
{
    begin_step(lane, ADD(steps, 1));
}

void progress_end_step(struct lane *lane)
{
    progress_alert_lanes();
    follow_news(lane);
    after_step(lane, LOAD(steps));
}

void progress_mark(bool is_epoch, uintptr_t sp)
{
    struct lane *lane = annotation_visit(sp);
    if (!lane)
        return;
    if (is_epoch) {
        put_edge(lane, EDGE_EPOCH_END, LOAD(steps), ADD(epochs, 1));
    } else if (!session.settings.step_name[0]) {
        uint64_t step = ADD(steps, 1);
        put_edge(lane, EDGE_STEP_END, step, LOAD(epochs) + 1);
        after_step(lane, step);
        if (step + 1 == session.settings.first_step)
            begin_step(lane, step + 1);
    }
    lane_leave(lane);
}
