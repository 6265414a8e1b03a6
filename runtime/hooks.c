/* The two functions that -finstrument-functions calls, with their common cases. A quiet call takes
 * about 35 instructions to enter and 20 to leave, with no call, clock, lock or shared store.
 *
 * This file is built into the runtime, and also on its own with hidden visibility, to be linked
 * into each module and called with no PLT. */
#include "runtime/calls.h"
#include "runtime/copies.h"
#include "runtime/patch.h"
#include "runtime/probe.h"
#include "runtime/quiet.h"
#include "runtime/stack.h"
#include "runtime/stream.h"
#include "runtime/table.h"
#include "runtime/ticker.h"

#define HOOK __attribute__((visibility(HOOK_VISIBILITY), aligned(64), noinline))
#define INLINE static inline __attribute__((always_inline))
/* Reached by a tail call, so that the quiet path saves no register on their account. */
#define OUT_OF_LINE static __attribute__((noinline))
#define CALL_FIELDS uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp

/* Programs carry a copy of this code, and so of what it knows of these structures. */
_Static_assert(sizeof(struct frame) == 64 && sizeof(struct entry) == 32 &&
                   offsetof(struct lane, frames) == 80,
               "a new layout needs a new version of FNTRACE_HOOKS: see libfntrace.map");

HOOK void __cyg_profile_func_enter(void *function, void *call_site);
HOOK void __cyg_profile_func_exit(void *function, void *call_site);

INLINE bool enter_timed(struct lane *lane, struct frame *frame, uint32_t id)
{
    if (unlikely(lane->next >= lane->hook_limit || id >= SHORT_ENTER_FUNCTIONS ||
                 lane->written != frame - 1 || stack_is_doubtful(frame - 1, &frame->call)))
        return false;
    frame->slot = frame->call.sp == frame[-1].call.sp
                      ? frame[-1].slot
                      : arch_return_slot(frame[-1].call.sp, frame->call.sp);
    frame->id = id;
    frame->quiet = false;
    uint64_t now = arch_ticks(), step = now - lane->last_ticks;
    if (unlikely(step >= SHORT_ENTER_TICKS))
        return false;
    lane->last_ticks = frame->start_ticks = now;
    stream_store_enter(lane, step, id);
    lane->top = lane->written = frame;
    return true;
}

INLINE bool exit_timed(struct lane *lane, struct frame *frame)
{
    if (unlikely(lane->next >= lane->hook_limit))
        return false;
    uint64_t now = arch_ticks(), step = now - lane->last_ticks;
    if (unlikely(step >= SHORT_EXIT_TICKS))
        return false;
    if (lane->weighs_calls && frame->start_ticks) {
        struct entry *entry = table_probe(lane, frame->call.function);
        if (!entry || !quiet_weigh_in_passing(entry, now - frame->start_ticks))
            return false;
    }
    lane->last_ticks = now;
    stream_store_word(lane, short_exit(step), 1);
    lane->top = lane->written = frame - 1;
    return true;
}

INLINE bool enter_plainly(struct lane *lane, struct frame *frame, const struct entry *entry)
{
    return entry->key & ENTRY_TIMED ? enter_timed(lane, frame, entry->id)
                                    : quiet_push(lane, frame, entry);
}

INLINE bool enter_by_rules(struct lane *lane, struct frame *frame, const struct entry *entry)
{
    struct ruling ruling = entry_ruling(entry);
    if ((frame->detour & DETOUR_ROOM) || (!entry && frame[-1].context != CONTEXT_HIDDEN) ||
        ruling.is_step || ruling.opens)
        return false;
    enum context context = stack_context_in(lane, frame, entry);
    stack_set_context(frame, context);
    if (context >= CONTEXT_OUTSIDE) {
        if (unlikely(lane->uncounted.counter.left <= 1))
            return false;
        stack_push_hidden(lane, frame);
        return true;
    }
    return context == CONTEXT_PLAIN ? enter_plainly(lane, frame, entry)
                                    : enter_timed(lane, frame, entry->id);
}

INLINE bool enter_quickly(struct lane *lane, struct frame *frame, const struct entry *entry,
                          uintptr_t function)
{
    return likely(entry->key == function) && likely(!frame->detour) &&
           likely(quiet_push(lane, frame, entry));
}

INLINE bool enter_otherwise(struct lane *lane, struct frame *frame)
{
    bool is_hidden = frame[-1].context == CONTEXT_HIDDEN;
    struct entry *entry = is_hidden ? NULL : table_probe(lane, frame->call.function);
    return likely(entry && !frame->detour && !entry->ruled) ? enter_plainly(lane, frame, entry)
                                                            : enter_by_rules(lane, frame, entry);
}

INLINE void give_up_enter(struct lane *lane)
{
    struct call call = lane->top[1].call;
    lane_leave(lane);
    fntrace_enter(call.function, call.call_site, call.site, call.sp);
}

/* In these two the gate is held, and the call is in the frame above the top. */
OUT_OF_LINE void finish_enter(struct lane *lane)
{
    if (likely(enter_otherwise(lane, lane->top + 1)))
        lane_leave(lane);
    else
        give_up_enter(lane);
}

/* An empty call. Hooks reach it by a tail call, so it is a child of the call just entered. */
OUT_OF_LINE void ballast(bool timed)
{
    __cyg_profile_func_enter((void *)BALLAST_FUNCTION, __builtin_return_address(0));
    if (timed) {
        arch_ticks();
        arch_ticks();
    }
    __cyg_profile_func_exit((void *)BALLAST_FUNCTION, __builtin_return_address(0));
}

/* Also reached by a tail call, when the registers hold the program's values again. */
OUT_OF_LINE void delay(bool timed)
{
    probe_delay(timed);
}

INLINE void leave_with_work(struct lane *lane)
{
    if (unlikely(lane->probe.work == WORK_SURVEY))
        lane->probe.met |=
            1ULL << table_offset(lane->top->call.function) / sizeof(struct entry) % 64;
    lane_leave(lane);
    if (lane->probe.work == WORK_BALLAST)
        ballast(lane->probe.is_timed);
    else if (lane->probe.work == WORK_DELAY)
        delay(lane->probe.is_timed);
}

OUT_OF_LINE void finish_probed_enter(struct lane *lane)
{
    if (likely(enter_otherwise(lane, lane->top + 1)))
        leave_with_work(lane);
    else
        give_up_enter(lane);
}

OUT_OF_LINE void enter_probed(struct lane *lane)
{
    struct frame *frame = lane->top + 1;
    uintptr_t function = frame->call.function;
    if (unlikely(function == BALLAST_FUNCTION))
        finish_enter(lane);
    else if (unlikely(--lane->probe.left <= 0))
        give_up_enter(lane);
    else if (enter_quickly(lane, frame, table_slot(lane, table_offset(function)), function))
        leave_with_work(lane);
    else
        finish_probed_enter(lane);
}

INLINE void enter_child(struct lane *lane, struct frame *frame, uintptr_t function, uintptr_t tick)
{
    char *entry = (char *)lane->quick_table + (table_offset(function) & lane->quick_mask);
    if (likely(enter_quickly(lane, frame, (struct entry *)entry, function)))
        lane_leave_at(lane, tick);
    else if (unlikely(lane->probe.is_running))
        enter_probed(lane);
    else
        finish_enter(lane);
}

/* The function has a large frame or arguments on the stack, or untraced code called it. */
OUT_OF_LINE void enter_from_afar(struct lane *lane)
{
    struct frame *frame = lane->top + 1;
    const struct entry *entry = table_probe(lane, frame->call.function);
    if (entry && stack_is_distant_child(lane, &frame->call, entry) &&
        enter_quickly(lane, frame, entry, frame->call.function))
        lane_leave(lane);
    else
        give_up_enter(lane);
}

OUT_OF_LINE void enter_indirectly(CALL_FIELDS, struct lane *lane)
{
    if (stack_is_inlined_child(lane->top, &(struct call){ function, call_site, site, sp }))
        enter_child(lane, lane->top + 1, function, lane->seen_tick);
    else
        enter_from_afar(lane);
}

/* Touches no thread-local storage before the start: an ifunc resolver runs before there is any. */
INLINE struct lane *open_lane(uintptr_t tick)
{
    if (unlikely(tick % TICK_STEP == 0))
        return NULL;
    struct lane *lane = fntrace_lane;
    return likely(lane->gate == tick) ? lane : NULL;
}

INLINE bool needs_runtime(uintptr_t tick)
{
    return tick != TICK_OFF || --fntrace_idle_hooks < 0;
}

INLINE void enter(CALL_FIELDS)
{
    struct call call = { function, call_site, site, sp };
    uintptr_t tick = tick_now();
    struct lane *lane = open_lane(tick);
    if (unlikely(!lane)) {
        if (needs_runtime(tick))
            fntrace_enter(function, call_site, site, sp);
        return;
    }
    lane_enter(lane, sp);
    struct frame *frame = lane->top + 1;
    frame->call = call;
    if (likely(stack_is_direct_child(frame - 1, &call)))
        enter_child(lane, frame, function, tick);
    else
        enter_indirectly(function, call_site, site, sp, lane);
}

/* The gate is held, and the call is that of the top frame, which is written. */
OUT_OF_LINE void finish_exit(CALL_FIELDS, struct lane *lane)
{
    bool done = exit_timed(lane, lane->top);
    lane_leave(lane);
    if (unlikely(!done))
        fntrace_exit(function, call_site, site, sp);
}

INLINE void leave(CALL_FIELDS)
{
    struct call call = { function, call_site, site, sp };
    uintptr_t tick = tick_now();
    struct lane *lane = open_lane(tick);
    if (unlikely(!lane)) {
        if (needs_runtime(tick))
            fntrace_exit(function, call_site, site, sp);
        return;
    }
    lane_enter(lane, sp);
    struct frame *frame = lane->top;
    if (unlikely(!stack_is_exit_of(frame, &call))) {
        lane_leave(lane);
        fntrace_exit(function, call_site, site, sp);
    } else if (likely(frame > lane->written)) {
        quiet_pop(lane, frame);
        lane_leave_at(lane, tick);
    } else {
        finish_exit(function, call_site, site, sp, lane);
    }
}

void __cyg_profile_func_enter(void *function, void *call_site)
{
    enter((uintptr_t)function, (uintptr_t)call_site, (uintptr_t)__builtin_return_address(0),
          ARCH_HOOK_SP(call_site));
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    leave((uintptr_t)function, (uintptr_t)call_site, (uintptr_t)__builtin_return_address(0),
          ARCH_HOOK_SP(call_site));
}

__attribute__((used, alias("__cyg_profile_func_enter"))) static void own_enter(void *, void *);
__attribute__((used, alias("__cyg_profile_func_exit"))) static void own_exit(void *, void *);
__asm__(RUNTIME_NOTE(HOOKS_NOTE, 2, "own_enter - 0b, own_exit - 0b"));

#ifdef HOOK_VERSIONS
/* Under our version for a plugin whose host finds glibc's empty hooks first, and under glibc's for
 * code that was linked against those. */
#define BOTH_VERSIONS(hook) \
    __asm__(".globl " hook "_glibc\n.type " hook "_glibc, @function\n" \
            ".set " hook "_glibc, " hook "\n" \
            ".symver " hook "_glibc, " hook "@" ARCH_GLIBC_VERSION "\n" \
            ".symver " hook ", " hook "@@@FNTRACE_1")
BOTH_VERSIONS("__cyg_profile_func_enter");
BOTH_VERSIONS("__cyg_profile_func_exit");
#endif
