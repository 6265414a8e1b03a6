/* The hooks' common cases, inlined into them. The caller holds the lane's gate. Budget: about 35
 * instructions to enter and 20 to leave a quiet call, with no call, clock or shared store. */
#pragma once

#include "runtime/quiet.h"
#include "runtime/stack.h"
#include "runtime/stream.h"
#include "runtime/table.h"

static inline void fast_push_quiet(struct lane *lane, struct frame *frame, uint32_t id)
{
    *lane_mirror_of(lane, frame) = id;
    lane_fence();
    lane->top = frame;
}

static inline void fast_pop_quiet(struct lane *lane, struct frame *frame)
{
    *lane_mirror_of(lane, frame) = 0;
    lane->top = frame - 1;
}

/* False if nothing was done, and the call needs the general path. */
static inline __attribute__((always_inline)) bool fast_enter(struct lane *lane, struct call call)
{
    struct frame *parent = lane->top, *frame = parent + 1;
    if (unlikely(!stack_is_direct_child(parent, &call)) && !stack_is_inlined_child(parent, &call))
        return false;
    struct entry *entry = table_probe(lane, call.function);
    if (unlikely(!entry || stack_starts_page(frame)))
        return false;
    frame->call = call;

    if (likely(entry->quiet)) {
        if (!quiet_count(entry))
            return false;
        fast_push_quiet(lane, frame, entry->id);
        return true;
    }

    uint16_t *next = lane->next;
    uint32_t id = entry->id;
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

static inline __attribute__((always_inline)) bool fast_exit(struct lane *lane, struct call call)
{
    struct frame *frame = lane->top;
    if (unlikely(!stack_is_exit_of(frame, &call)))
        return false;
    if (likely(frame > lane->written)) {
        fast_pop_quiet(lane, frame);
        return true;
    }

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
