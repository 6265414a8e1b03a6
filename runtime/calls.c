/* Records any enter or exit: finds its lane, catches up with the tick and repairs the stack. */
#include "runtime/calls.h"

#include "runtime/blocking.h"
#include "runtime/copies.h"
#include "runtime/fiber.h"
#include "runtime/file.h"
#include "runtime/module.h"
#include "runtime/patch.h"
#include "runtime/probe.h"
#include "runtime/progress.h"
#include "runtime/quiet.h"
#include "runtime/session.h"
#include "runtime/snapshot.h"
#include "runtime/stack.h"
#include "runtime/stream.h"
#include "runtime/table.h"
#include "runtime/thread.h"
#include "runtime/ticker.h"

#include <unistd.h>

/* How many handlers may be inside one another's hooks. */
#define SIDE_LIMIT 64
/* A hook that comes here takes as long as so many that find tracing off. */
#define GENERAL_PATH_HOOKS 16

struct visit {
    struct lane *lane;
    struct lane *interrupted; /* the lane whose hook this signal handler landed in */
    struct fiber *fiber;
};

/* A handler that lands inside a hook can neither wait for the lane nor use it half-changed. It
 * records on a side lane, which is as safe against a second handler as the first lane was. */
static bool step_past_busy_lanes(struct visit *visit, const struct call *call, bool entering)
{
    SHIELDED;
    for (int level = 0; lane_is_busy(visit->lane); level++) {
        struct lane *lane = visit->lane;
        if (!stack_interrupts(lane, call, entering)) {
            lane_recover(lane);
            return true;
        }
        if (!lane->side && level < SIDE_LIMIT)
            lane->side = lane_open(TRACK_SIGNAL);
        if (!lane->side) {
            ADD(file_status->lost_hooks, 1);
            return false;
        }
        visit->interrupted = lane;
        visit->lane = lane->side;
    }
    return true;
}

/* On success the lane's gate is held, until lane_leave. */
static inline bool begin_visit(struct visit *visit, const struct call *call, bool entering)
{
    struct lane *lane = fntrace_lane;
    *visit = (struct visit){ 0 };
    if (unlikely(fibers_exist) && lane->kind != TRACK_FIBER)
        visit->fiber = fiber_at(call->sp);
    if (unlikely(visit->fiber))
        lane = fiber_lane(visit->fiber);
    else if (unlikely(lane == &lane_none))
        lane = thread_attach();
    visit->lane = lane;
    if (!lane || (unlikely(lane_is_busy(lane)) && !step_past_busy_lanes(visit, call, entering)))
        return false;

    lane = visit->lane;
    if (unlikely(lane->generation != session.generation) && !lane_inherit(lane))
        return false;
    lane_enter(lane, call->sp);
    if (unlikely(blocking_timed.lane == lane))
        blocking_interrupt();
    /* After a jump, a sample must wait until the calls that it left are off the stack. */
    if (unlikely(lane->jump_ticks))
        table_notice_unloads(lane);
    else if (unlikely(lane->seen_tick != tick_now()))
        quiet_catch_up(lane);
    return true;
}

/* Ends the calls above `keep`: at the jump that left them if that was announced, or else now. */
static void return_to(struct lane *lane, struct frame *keep)
{
    uint64_t jump_ticks = lane->jump_ticks;
    if (unlikely(keep != lane->top))
        stack_unwind(lane, keep, jump_ticks ? jump_ticks : stream_now(lane));
    if (unlikely(jump_ticks)) {
        lane->jump_ticks = 0;
        quiet_catch_up(lane);
    }
}

/* Gives a side lane the interrupted stack, or takes it away, so that its paths have no holes. */
static void set_context(struct lane *lane, const struct lane *interrupted)
{
    SHIELDED;
    size_t depth = interrupted ? (size_t)(interrupted->top - interrupted->frames) : 0;
    lane->top = lane->written = lane->floor = lane->frames;
    for (size_t i = 1; i <= depth; i++) {
        if ((lane->top[1].detour & DETOUR_ROOM) && !stack_make_room(lane))
            break;
        lane->written = ++lane->top;
        lane->top->call = (struct call){ .function = interrupted->frames[i].call.function,
                                         .sp = ABOVE_ALL_STACKS };
    }
    struct frame *top = lane->top;
    lane->top = lane->written = lane->frames;
    uint64_t step = stream_advance(lane, stream_now(lane));
    stream_put(lane, OP_WAIT, step);
    stack_adopt(lane, top);
    lane->floor = top;
}

/* Hooks come here whenever they have written a run of events. */
static void offer_timed_probe(struct lane *lane, uint32_t id)
{
    if (lane->limit && lane->next >= lane->limit)
        probe_offer(lane, id, true);
}

static void push(struct lane *lane, const struct call *call, struct entry *entry, uintptr_t slot)
{
    struct frame *frame = lane->top + 1;
    frame->call = *call;
    uint32_t id = stack_judge(lane, frame, entry);
    if (id == FUNCTION_HIDDEN) {
        if (lane->uncounted.counter.left <= 1)
            quiet_report_left_out(lane, call, entry);
        stack_push_hidden(lane, frame);
        return;
    }
    bool quiet = entry && entry_is_quiet(entry) && frame->context == CONTEXT_PLAIN;
    if (quiet && quiet_push(lane, frame, entry))
        return;
    if (!quiet)
        offer_timed_probe(lane, id);
    uint64_t now = stream_now(lane);
    stream_reveal(lane, now);
    lane->top = frame;
    stream_enter(lane, id, quiet, now);
    frame->slot = slot;
    /* Revealing the callers may have moved the entry. */
    if (quiet && (entry = table_find(lane, call->function)))
        quiet_report(lane, call, entry);
}

/* False if there is none, though one is needed. Nothing is looked up where all is left out. */
static bool find_entry(struct lane *lane, const struct call *call, struct entry **entry)
{
    bool needed = lane->frames->context != CONTEXT_HIDDEN;
    *entry = needed ? table_find(lane, call->function) : NULL;
    return *entry || !needed;
}

/* A step is the outermost call of its function. */
static bool is_step(const struct lane *lane, const struct entry *entry, uintptr_t function)
{
    if (likely(!entry_ruling(entry).is_step))
        return false;
    const struct frame *frame = lane->top;
    while (frame > lane->frames && frame->call.function != function)
        frame--;
    return frame == lane->frames;
}

/* False if the call could not be given a frame. */
static bool enter(const struct visit *visit, struct call *call)
{
    struct lane *lane = visit->lane;
    struct entry *entry;
    if (unlikely(lane->probe.is_running))
        probe_follow(lane, call->function);
    if (!find_entry(lane, call, &entry))
        return false;
    uintptr_t slot;
    return_to(lane, stack_find_parent(lane, call, entry, &slot));
    if (!find_entry(lane, call, &entry))
        return false;
    if (unlikely(lane->top == lane->floor)) {
        if (visit->interrupted)
            set_context(lane, visit->interrupted);
        /* A host that is not linked to the runtime unloads its plugins unannounced. */
        else if (entry && entry->unloadable && !copies_see_dlclose)
            module_place(call->function);
        table_notice_unloads(lane);
    }
    if (is_step(lane, table_probe(lane, call->function), call->function))
        progress_begin_step(lane);
    if ((unlikely(lane->top[1].detour & DETOUR_ROOM) && !stack_make_room(lane)) ||
        !find_entry(lane, call, &entry))
        return false;
    push(lane, call, entry, slot);
    return true;
}

static void pop(struct lane *lane)
{
    struct frame *frame = lane->top;
    if (frame > lane->written) {
        quiet_pop(lane, frame);
        return;
    }
    if (frame->start_ticks)
        offer_timed_probe(lane, frame->id);
    uint64_t now = stream_now(lane);
    stream_exit(lane, OP_EXIT, now);
    lane->top = frame - 1;

    if (!lane->weighs_calls || !frame->start_ticks || now < frame->start_ticks)
        return;
    struct entry *entry = table_find(lane, frame->call.function);
    if (entry_ruling(entry).watched)
        snapshot_consider(clock_ticks_to_ns(now - frame->start_ticks, lane->anchor.rate));
    if (is_step(lane, entry, frame->call.function))
        progress_end_step(lane);
    else if (entry && !entry->ruled)
        quiet_weigh(lane, entry, now - frame->start_ticks);
}

void calls_enter(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp)
{
    struct call call = { function, call_site, site, sp };
    struct visit visit;
    /* If another thread has begun a new file meanwhile, the call goes there. */
    for (bool done = false; !done && session_wants_calls() && begin_visit(&visit, &call, true);) {
        done = enter(&visit, &call) || visit.lane->generation == session.generation;
        lane_leave(visit.lane);
    }
    if (unlikely(tick_now() == TICK_OFF))
        patch_notice_at_times(&call, 1);
}

struct lane *calls_visit(uintptr_t sp)
{
    struct call call = { .sp = sp };
    struct visit visit;
    if (!session_wants_calls() || !begin_visit(&visit, &call, false))
        return NULL;
    calls_repair(visit.lane, sp);
    return visit.lane;
}

void calls_repair(struct lane *lane, uintptr_t sp)
{
    return_to(lane, stack_find_caller(lane, sp));
}

void calls_exit(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp)
{
    struct call call = { function, call_site, site, sp };
    struct visit visit;
    if (!session_wants_calls()) {
        patch_notice_at_times(&call, 1);
        return;
    }
    if (!begin_visit(&visit, &call, false))
        return;
    struct lane *lane = visit.lane;
    struct frame *frame = stack_match_exit(lane, &call);
    /* Its enter may have been patched out. */
    if (!frame)
        patch_notice_at_times(&call, GENERAL_PATH_HOOKS);
    return_to(lane, frame ? frame : lane->top);
    if (frame)
        pop(lane);
    if (visit.interrupted && frame && lane->top == lane->floor)
        set_context(lane, NULL);
    lane_leave(visit.lane);
    if (visit.fiber && !visit.interrupted && lane->top == lane->frames)
        fiber_note_return(visit.fiber, call_site);
}

void calls_note_jump(void)
{
    struct call call = { .sp = ARCH_CALLER_SP() };
    struct visit visit;
    if (guest_shielded || !session_is_recording() ||
        (fntrace_lane == &lane_none && !fibers_exist) || !begin_visit(&visit, &call, false))
        return;
    return_to(visit.lane, visit.lane->top);
    visit.lane->jump_ticks = stream_now(visit.lane);
    lane_leave_at(visit.lane, GATE_STALE);
}

/* ifunc resolvers and .preinit_array run before there is thread-local storage, or an environment
 * to say whether to record. */
static bool can_record(void)
{
    return likely(LOAD(copies_known_leader)) ||
           (arch_has_thread_pointer() && fntrace_lane && environ);
}

void fntrace_enter(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp)
{
    if (can_record())
        copies_leader()->enter(function, call_site, site, sp);
}

void fntrace_exit(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp)
{
    if (can_record())
        copies_leader()->exit(function, call_site, site, sp);
}
