/* Grows and unwinds the shadow stack. */
#include "runtime/stack.h"

#include "runtime/pool.h"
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
        frame->needs_room = (depth + 1) % FRAMES_PER_LOOK == 0 || frame + 1 == lane->frames_end;
    }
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
    /* The mirror must have room up to the next look, and keep one zero. */
    if ((size_t)(lane->top - lane->written) >= MIRROR_FRAMES - 2 * FRAMES_PER_LOOK)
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
    for (struct frame *frame = lane->frames + 1; frame <= top; frame++) {
        const struct entry *entry = table_find(lane, frame->call.function);
        frame->id = entry ? entry->id : 0;
        frame->quiet = false;
        frame->start_ticks = frame->slot = 0;
    }
    lane->top = lane->written = top;
    uint64_t step = stream_advance(lane, stream_now(lane));
    stream_put(lane, OP_WAIT, step);
    stream_restate(lane);
}
