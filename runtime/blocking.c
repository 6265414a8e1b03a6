/* Writes a wait as it begins, or afterwards if only its end can tell that it was one. */
#include "runtime/blocking.h"

#include "runtime/annotation.h"
#include "runtime/scopes.h"
#include "runtime/session.h"

#include <sys/resource.h>

/* A shorter call is not worth the system call that would tell whether it blocked. */
#define LEAST_WAIT_NS 20000

#define LITERAL(chars) ((struct fntrace_text_){ chars, FNTRACE_LITERAL_ })
#define ARGUMENTS_OF(call) \
    (const struct fntrace_arg_[]) \
    { \
        { FNTRACE_KIND_, LITERAL("wait"), { 0 } }, \
            { (call)->key ? FNTRACE_UINT_ : FNTRACE_NO_ARG_, \
              LITERAL((call)->key), \
              { .natural = (call)->value } }, \
        { \
            0 \
        } \
    }

THREAD_LOCAL struct blocking blocking_timed;

/* How often the thread had blocked at the last look, and whether it is known to have done so since.
 */
static THREAD_LOCAL long blocks_seen;
static THREAD_LOCAL bool look_is_old;

/* A busy lane means that the runtime, or a handler which interrupted it, made the call. */
static bool may_record(void)
{
    return !guest_shielded && !lane_is_busy(fntrace_lane) && session_is_recording();
}

/* A call also takes long if it copies much, or is preempted. */
static bool has_blocked_lately(void)
{
    struct rusage usage = { .ru_nvcsw = blocks_seen + 1 };
    SYS(getrusage, RUSAGE_THREAD, &usage);
    bool has_blocked = usage.ru_nvcsw != blocks_seen;
    blocks_seen = usage.ru_nvcsw;
    look_is_old = false;
    return has_blocked;
}

void blocking_begin(struct blocking *call, const void *frame)
{
    if (!may_record())
        return;
    if (frame) {
        call->token = scopes_begin(LITERAL(call->name), ARGUMENTS_OF(call), frame, call->sp, 0);
        return;
    }
    if (look_is_old)
        has_blocked_lately();
    /* Whatever the lane has to catch up on must be written before the start. */
    struct lane *lane = annotation_visit(call->sp);
    if (lane) {
        call->start_ticks = stream_now(lane);
        call->lane = lane;
        blocking_timed = *call;
        lane_leave_at(lane, GATE_STALE);
    }
}

/* Writes the time since the call's start, or since a handler's last event, if that was a wait. */
static void put_past(const struct blocking *call)
{
    struct lane *lane = call->lane;
    uint64_t start = call->start_ticks > lane->last_ticks ? call->start_ticks : lane->last_ticks;
    blocking_timed.lane = NULL;
    if (clock_ticks_to_ns(clock_ticks() - start, lane->anchor.rate) < LEAST_WAIT_NS ||
        !lane_is_recording(lane) || lane->paused || !has_blocked_lately())
        return;
    scopes_put_past(lane, LITERAL(call->name), ARGUMENTS_OF(call), start);
    /* Or else the wait would be charged to its caller too, as a sample. */
    if (lane->seen_tick != tick_now())
        lane->seen_tick = GATE_STALE;
}

void blocking_interrupt(void)
{
    struct blocking call = blocking_timed;
    put_past(&call);
}

void blocking_end(const struct blocking *call)
{
    if (call->token) {
        scopes_end(call->token, 0, call->sp);
        look_is_old = true;
    } else if (call->lane && !lane_is_busy(call->lane)) {
        lane_enter(call->lane, call->sp);
        put_past(call);
        lane_leave_at(call->lane, call->lane->jump_ticks ? GATE_STALE : call->lane->seen_tick);
    }
}
