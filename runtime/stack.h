/* A lane's shadow stack, and its repair after exits that called no hook (exceptions, longjmp).
 *
 * A frame keeps the stack pointer at its enter hook. A call is the child of that frame if its
 * return address lies just below there. Otherwise the real stack is searched for the return
 * address, and the frames at or below that slot are dead. */
#pragma once

#include "runtime/lane.h"

/* The hooks trust that two addresses this close are on one stack. */
#define NEAR_BYTES 2048
#define ABOVE_ALL_STACKS (UINTPTR_MAX / 2)

static inline bool stack_is_direct_child(const struct frame *parent, const struct call *call)
{
    return likely(parent->call.sp - call->sp < NEAR_BYTES) &&
           likely(arch_is_called_from(parent->call.sp, call->sp, call->call_site));
}

/* True if the code from `from` to the call's hook holds the start of the called function: the hook
 * is then in that function's own prologue, and not in a copy inlined into the code at `from`. */
static inline bool stack_crosses_prologue(uintptr_t from, const struct call *call)
{
    return call->function - from <= call->site - from;
}

/* The common case of an inlined call. Hook sites that only rise cannot repeat one. */
static inline bool stack_is_inlined_child(const struct frame *parent, const struct call *call)
{
    return call->sp == parent->call.sp && call->call_site == parent->call.call_site &&
           call->site > parent->call.site && !stack_crosses_prologue(parent->call.site, call);
}

/* Where the call's return address is if its frame has the size seen before; else 0. A search
 * alone can be misled by a stale copy of that address among the function's unset locals. */
static inline uintptr_t stack_usual_slot(const struct call *call, const struct entry *entry)
{
    if (!entry || !entry->site_offset || entry->site_offset != call->site - call->function)
        return 0;
    return call->sp + entry->slot_words * sizeof(uintptr_t);
}

/* The common case of stack_find_parent: the call returns to a little below the top frame, whose own
 * return address is in place. */
static inline bool stack_is_distant_child(const struct lane *lane, const struct call *call,
                                          const struct entry *entry)
{
    const struct frame *top = lane->top;
    uintptr_t slot = stack_usual_slot(call, entry);
    return slot && top->call.sp - slot - 1 < NEAR_BYTES && top > lane->floor && !lane->alt_high &&
           top->call.call_site != call->call_site && arch_slot_holds(slot, call->call_site) &&
           stack_is_direct_child(top - 1, &top->call);
}

/* For a written frame that looks like the parent of a call. If a jump has left it, uninstrumented
 * code or a sibling from the same call site may have taken its place. Quiet calls skip this. */
static inline bool stack_is_doubtful(const struct frame *parent, const struct call *call)
{
    return (parent->slot && !arch_slot_holds(parent->slot, parent->call.call_site)) ||
           (parent->call.call_site == call->call_site && parent->call.function != call->function &&
            parent->call.sp != call->sp);
}

/* An exit hook that was tail-called runs at the caller's stack pointer, and returns there. */
static inline bool stack_is_exit_of(const struct frame *frame, const struct call *call)
{
    if (frame->call.function != call->function)
        return false;
    uintptr_t own_sp = frame->call.sp, callers_sp = frame[-1].call.sp;
    return (call->site == call->call_site ? callers_sp : own_sp) - call->sp < NEAR_BYTES;
}

/* The context of a call's own calls. `entry` may be NULL under CONTEXT_HIDDEN. */
static inline enum context stack_context_in(const struct lane *lane, const struct frame *frame,
                                            const struct entry *entry)
{
    enum context outer = frame[-1].context;
    struct ruling ruling = entry_ruling(entry);
    if (outer == CONTEXT_OUTSIDE)
        return ruling.opens ? ruling.context : outer;
    if (outer > CONTEXT_OUTSIDE)
        return outer;
    if (unlikely(frame - lane->frames > lane->depth_limit))
        return CONTEXT_HIDDEN;
    return ruling.context ? ruling.context : outer;
}

/* The flags go up first: a frame that has a context must never be taken by the shortest path. */
static inline void stack_set_context(struct frame *frame, enum context context)
{
    if (context && frame->context == context)
        return;
    if (context) {
        frame->detour |= DETOUR_CONTEXT;
        frame[1].detour |= DETOUR_CONTEXT;
    }
    lane_fence();
    frame->context = (uint8_t)context;
    lane_fence();
    if (!context && !frame[-1].context)
        frame->detour &= ~DETOUR_CONTEXT;
}

/* Opens the frame of a call that is left out. */
static inline void stack_push_hidden(struct lane *lane, struct frame *frame)
{
    lane->uncounted.counter.left--;
    *frame->mirror = FUNCTION_HIDDEN;
    lane_fence();
    lane->top = frame;
}

/* Sets the frame's context, and returns the id to write for it: FUNCTION_HIDDEN to leave it out. */
uint32_t stack_judge(struct lane *lane, struct frame *frame, const struct entry *entry);
/* The same, for a call that is open already. */
uint32_t stack_judge_again(struct lane *lane, struct frame *frame);
void stack_set_root(struct lane *lane, enum context context);

bool stack_init(struct lane *lane);
/* Points the frames at the lane's mirror. */
void stack_link_mirror(struct lane *lane);
/* Makes room above the top frame, in the stack and in the mirror. May move the stack. */
bool stack_make_room(struct lane *lane);
/* Ends the frames above `keep`, which left without their exit hook. */
void stack_unwind(struct lane *lane, struct frame *keep, uint64_t ticks);
/* Declares the frames up to `top`, and the scopes, open at the stream's time, without counting them
 * as calls. A paused lane only takes them on. */
void stack_adopt(struct lane *lane, struct frame *top);

/* The innermost frame that can be an ancestor of the call. Corrects `call->sp` for an inlined one,
 * and sets `slot` to where the call's return address is, or to 0. */
struct frame *stack_find_parent(struct lane *lane, struct call *call, struct entry *entry,
                                uintptr_t *slot);
/* The innermost frame that can be an ancestor of the function whose stack pointer is `sp`. */
struct frame *stack_find_caller(struct lane *lane, uintptr_t sp);
/* The frame that an exit belongs to, or NULL. */
struct frame *stack_match_exit(const struct lane *lane, const struct call *call);
/* Whether the call runs in a signal handler on top of the hook that holds the lane. If not, a
 * handler has jumped out of that hook. */
bool stack_interrupts(const struct lane *lane, const struct call *call, bool entering);
