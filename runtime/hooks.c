/* The two functions that -finstrument-functions calls, with their common cases. A quiet call takes
 * about 35 instructions to enter and 20 to leave, with no call, clock, lock or shared store.
 *
 * This file is built into the runtime, and also on its own with hidden visibility, to be linked
 * into each module and called with no PLT. */
#include "runtime/calls.h"
#include "runtime/quiet.h"
#include "runtime/stack.h"
#include "runtime/stream.h"
#include "runtime/table.h"
#include "runtime/ticker.h"

#define HOOK __attribute__((visibility(HOOK_VISIBILITY), aligned(64)))
#define INLINE static inline __attribute__((always_inline))
/* Reached by a tail call, so that the quiet path saves no register on their account. */
#define OUT_OF_LINE static __attribute__((noinline))
#define CALL_FIELDS uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp

HOOK void __cyg_profile_func_enter(void *function, void *call_site);
HOOK void __cyg_profile_func_exit(void *function, void *call_site);

INLINE bool enter_timed(struct lane *lane, struct frame *frame, uint32_t id)
{
    uint16_t *next = lane->next;
    if (unlikely(next >= lane->hook_limit || id >= SHORT_ENTER_FUNCTIONS))
        return false;
    frame->id = id;
    frame->quiet = false;
    uint64_t now = arch_ticks(), step = now - lane->last_ticks;
    if (unlikely(step >= SHORT_ENTER_TICKS))
        return false;
    lane->last_ticks = now;
    lane->next = stream_store_enter(next, step, id);
    lane_fence();
    lane->top = lane->written = frame;
    return true;
}

INLINE bool exit_timed(struct lane *lane, struct frame *frame)
{
    uint16_t *next = lane->next;
    if (unlikely(next >= lane->hook_limit))
        return false;
    uint64_t now = arch_ticks(), step = now - lane->last_ticks;
    if (unlikely(step >= SHORT_EXIT_TICKS))
        return false;
    lane->last_ticks = now;
    *next = short_exit(step);
    lane->next = next + 1;
    lane->top = lane->written = frame - 1;
    return true;
}

/* The gate is held and the frame is filled in. */
OUT_OF_LINE void finish_enter(struct lane *lane, struct frame *frame, struct entry *entry)
{
    if (unlikely(entry->function != frame->call.function))
        entry = table_probe(lane, frame->call.function);
    if (likely(entry && (entry->quiet ? quiet_push(lane, frame, entry)
                                      : enter_timed(lane, frame, entry->id)))) {
        lane_leave(lane);
        return;
    }
    struct call call = frame->call;
    lane_leave(lane);
    fntrace_enter(call.function, call.call_site, call.site, call.sp);
}

INLINE void enter(CALL_FIELDS)
{
    struct call call = { function, call_site, site, sp };
    struct lane *lane = fntrace_lane;
    uintptr_t tick = tick_now();
    if (unlikely(lane->gate != tick)) {
        if (tick != TICK_OFF)
            fntrace_enter(function, call_site, site, sp);
        return;
    }
    lane_enter(lane, sp);
    struct frame *frame = lane->top + 1;
    if (unlikely(stack_starts_page(frame) || (unlikely(!stack_is_direct_child(frame - 1, &call)) &&
                                              !stack_is_inlined_child(frame - 1, &call)))) {
        lane_leave(lane);
        fntrace_enter(function, call_site, site, sp);
        return;
    }
    frame->call = call;
    struct entry *entry = table_slot(lane, table_offset(function));
    if (likely(entry->function == function && entry->quiet && quiet_push(lane, frame, entry)))
        lane_leave(lane);
    else
        finish_enter(lane, frame, entry);
}

INLINE void leave(CALL_FIELDS)
{
    struct call call = { function, call_site, site, sp };
    struct lane *lane = fntrace_lane;
    uintptr_t tick = tick_now();
    if (unlikely(lane->gate != tick)) {
        if (tick != TICK_OFF)
            fntrace_exit(function, call_site, site, sp);
        return;
    }
    lane_enter(lane, sp);
    struct frame *frame = lane->top;
    if (likely(stack_is_exit_of(frame, &call))) {
        if (likely(frame > lane->written)) {
            quiet_pop(lane, frame);
            lane_leave(lane);
            return;
        }
        if (likely(exit_timed(lane, frame))) {
            lane_leave(lane);
            return;
        }
    }
    lane_leave(lane);
    fntrace_exit(function, call_site, site, sp);
}

void __cyg_profile_func_enter(void *function, void *call_site)
{
    enter((uintptr_t)function, (uintptr_t)call_site, (uintptr_t)__builtin_return_address(0),
          ARCH_CALLER_SP());
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    leave((uintptr_t)function, (uintptr_t)call_site, (uintptr_t)__builtin_return_address(0),
          ARCH_CALLER_SP());
}

#ifdef HOOK_VERSIONS
/* Under our version for a plugin whose host finds glibc's empty hooks first, and under glibc's for
 * code that was linked against those. */
#define BOTH_VERSIONS(hook) \
    __asm__(".globl " hook "_glibc\n.type " hook "_glibc, @function\n" \
            ".set " hook "_glibc, " hook "\n" \
            ".symver " hook "_glibc, " hook "@" ARCH_GLIBC_VERSION)
BOTH_VERSIONS("__cyg_profile_func_enter");
BOTH_VERSIONS("__cyg_profile_func_exit");
#endif
