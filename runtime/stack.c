/* Grows and unwinds the shadow stack. */
#include "runtime/stack.h"

#include "runtime/pool.h"
#include "runtime/rules.h"
#include "runtime/session.h"
#include "runtime/stream.h"
#include "runtime/table.h"

#include <string.h>

#define FIRST_FRAMES 32
/* Hooks come to stack_make_room at every so many frames, and at the stack's last one. */
#define FRAMES_PER_LOOK 64

static struct frame *take_frames(size_t count)
{
    return memory_take(count * sizeof(struct frame));
}

bool stack_init(struct lane *lane)
{
    lane->frames = lane->top = lane->written = lane->floor = take_frames(FIRST_FRAMES);
    if (!lane->frames)
        return false;
    lane->frames_end = lane->frames + FIRST_FRAMES;
    lane->frames->call.sp = ABOVE_ALL_STACKS;
    return true;
}

void stack_link_mirror(struct lane *lane)
{
    for (struct frame *frame = lane->frames; frame < lane->frames_end; frame++) {
        size_t depth = (size_t)(frame - lane->frames);
        frame->mirror = &lane->state->mirror[depth % MIRROR_FRAMES];
        frame->detour &= DETOUR_CONTEXT;
        frame->detour |= rules.depth ? DETOUR_DEPTH : 0;
        if ((depth + 1) % FRAMES_PER_LOOK == 0 || frame + 1 == lane->frames_end)
            frame->detour |= DETOUR_ROOM;
    }
}

void stack_set_root(struct lane *lane, enum context context)
{
    lane->frames[1].detour |= DETOUR_CONTEXT;
    lane->frames->context = (uint8_t)context;
    lane->depth_limit = rules.depth ? rules.depth : UINT32_MAX;
}

uint32_t stack_judge(struct lane *lane, struct frame *frame, const struct entry *entry)
{
    enum context context = stack_context_in(lane, frame, entry);
    stack_set_context(frame, context);
    if (context >= CONTEXT_OUTSIDE)
        return FUNCTION_HIDDEN;
    if (frame[-1].context == CONTEXT_OUTSIDE && rules.depth)
        lane->depth_limit = (uint32_t)(frame - 1 - lane->frames) + rules.depth;
    if (entry && context == CONTEXT_TIMED && (entry->id & HIDDEN_BY_DEFAULT))
        return entry->id & ID_BITS;
    return !entry ? 0 : entry->id & FUNCTION_HIDDEN ? FUNCTION_HIDDEN : entry->id;
}

uint32_t stack_judge_again(struct lane *lane, struct frame *frame)
{
    bool needs_entry = frame[-1].context != CONTEXT_HIDDEN;
    return stack_judge(lane, frame, needs_entry ? table_find(lane, frame->call.function) : NULL);
}

static bool grow(struct lane *lane)
{
    SHIELDED;
    struct frame *old = lane->frames;
    size_t count = (size_t)(lane->frames_end - old);
    if (count >= DEPTH_LIMIT) {
        session_stop(STOP_TOO_DEEP, 0);
        return false;
    }
    struct frame *frames = take_frames(count * 2);
    if (!frames)
        return false;
    memcpy(frames, old, count * sizeof *frames);
    lane->frames = frames;
    lane->frames_end = frames + count * 2;
    lane->top = frames + (lane->top - old);
    lane->written = frames + (lane->written - old);
    lane->floor = frames + (lane->floor - old);
    memory_give(old, count * sizeof *frames);
    stack_link_mirror(lane);
    return true;
}

bool stack_make_room(struct lane *lane)
{
    bool full = lane->top + 2 == lane->frames_end;
    /* The mirror must have room up to the next look, and keep one zero, for calls that count. */
    if ((size_t)(lane->top - lane->written) >= MIRROR_FRAMES - 2 * FRAMES_PER_LOOK &&
        lane->written[1].context < CONTEXT_OUTSIDE)
        stream_reveal(lane, stream_now(lane));
    return !full || grow(lane);
}

void stack_unwind(struct lane *lane, struct frame *keep, uint64_t ticks)
{
    for (; lane->top > keep; lane->top--) {
        if (lane->top > lane->written)
            *lane->top->mirror = 0;
        else
            stream_exit(lane, OP_UNWIND, ticks);
    }
}

void stack_adopt(struct lane *lane, struct frame *top)
{
    lane->written = lane->frames;
    memset(lane->state->mirror, 0, sizeof lane->state->mirror);
    for (struct frame *frame = lane->frames + 1; frame <= top; frame++) {
        frame->id = stack_judge_again(lane, frame);
        frame->quiet = false;
        frame->start_ticks = frame->slot = 0;
    }
    lane->top = top;
    if (!lane->paused)
        stream_restate(lane, top);
}
