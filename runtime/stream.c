/* Appends events to a lane's block. A block starts as zeros and an event's first word is stored
 * last, so a reader finds whole events and then a zero, whenever the program dies. */
#include "runtime/stream.h"

#include "format/checksum.h"
#include "runtime/file.h"
#include "runtime/ring.h"
#include "runtime/session.h"
#include "runtime/table.h"

#include <sys/prctl.h>

#define FIRST_BLOCK_BYTES 2048
/* Hooks come here at least this often, which is when a new anchor can fall due. */
#define HOOK_RUN_WORDS 4096
/* At most this share of a block goes to restating the stack, at 4 words a frame. */
#define RESTATE_SHARE 16

static void append(struct lane *lane, enum op op, const uint64_t *operands, size_t count)
{
    uint16_t *event = lane->next;
    unsigned char *end = (unsigned char *)(event + 1);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = operands[i];
        for (; value >= 0x80; value >>= 7)
            *end++ = (unsigned char)(value | 0x80);
        *end++ = (unsigned char)value;
    }
    size_t words = (size_t)(end - (unsigned char *)event + 1) / 2;
    stream_store_word(lane, (uint16_t)(words << 8 | (unsigned)op << 2), words);
}

#define APPEND(lane, op, ...) \
    append(lane, op, (const uint64_t[]){ __VA_ARGS__ }, LENGTH(((const uint64_t[]){ __VA_ARGS__ })))

static void append_clock(struct lane *lane)
{
    const struct anchor *anchor = &lane->anchor;
    APPEND(lane, OP_CLOCK,
           anchor->ns + clock_ticks_to_ns(lane->last_ticks - anchor->ticks, anchor->rate),
           anchor->rate);
}

static void append_track(struct lane *lane)
{
    uint64_t name[2];
    memcpy(name, lane->state->name, sizeof name);
    memcpy(lane->announced_name, name, sizeof name);
    APPEND(lane, OP_TRACK, lane->kind, lane->serial, (uint64_t)lane->tid, name[0], name[1]);
}

static void append_stack(struct lane *lane, size_t frame_limit)
{
    size_t depth = (size_t)(lane->written - lane->frames);
    size_t listed = depth < frame_limit ? depth : frame_limit;
    APPEND(lane, OP_STACK, depth, listed);
    for (size_t i = 1; i <= listed; i++)
        APPEND(lane, OP_FRAME, lane->frames[i].id, lane->frames[i].quiet);
}

void stream_checkpoint(struct lane *lane)
{
    struct block *block = lane->block;
    if (block && lane->block_end) {
        size_t used_bytes = (size_t)((char *)lane->next - (char *)(block + 1));
        STORE(block->checkpoint.word, block_checkpoint(block, used_bytes).word);
    }
}

static struct block *grow(struct lane *lane)
{
    size_t size_bytes = lane->block ? block_size(lane->block) * 2 : FIRST_BLOCK_BYTES;
    struct block *block =
        file_add_block(BLOCK_EVENTS, lane->number, lane->state->blocks,
                       size_bytes < EVENT_BLOCK_LIMIT_BYTES ? size_bytes : EVENT_BLOCK_LIMIT_BYTES);
    if (block && lane->block)
        file_unmap_block(lane->block);
    return block;
}

static void set_limit(struct lane *lane)
{
    uint16_t *last = lane->block_end - EVENT_LIMIT_WORDS;
    lane->limit = last - lane->next > HOOK_RUN_WORDS ? lane->next + HOOK_RUN_WORDS : last;
    lane->hook_limit = clock_uses_counter ? lane->limit : NULL;
}

static void next_block(struct lane *lane)
{
    SHIELDED;
    stream_checkpoint(lane);
    struct block *block = NULL;
    if (lane_is_recording(lane))
        block = session.settings.ring_bytes && lane->block ? ring_next_block(lane) : grow(lane);
    if (!block) {
        lane->next = lane->discard;
        lane->limit = lane->hook_limit = lane->block_end = NULL;
        return;
    }
    lane->block = block;
    lane->next = (uint16_t *)(block + 1);
    lane->block_end = (uint16_t *)((char *)block + block_size(block));
    append_clock(lane);
    append_track(lane);
    append_stack(lane, (size_t)(lane->block_end - lane->next) / RESTATE_SHARE);
    set_limit(lane);
    STORE(lane->state->blocks, lane->state->blocks + 1);
}

/* Makes room for one event of any kind. Call it before moving the stream's time or stack. */
static void reserve(struct lane *lane)
{
    if (likely(lane->next < lane->limit))
        return;
    if (lane->block_end && lane->next < lane->block_end - EVENT_LIMIT_WORDS)
        set_limit(lane);
    else
        next_block(lane);
}

void stream_put_operands(struct lane *lane, enum op op, const uint64_t *operands, size_t count)
{
    reserve(lane);
    append(lane, op, operands, count);
}

void stream_read_name(struct lane *lane)
{
    if (lane->kind != TRACK_FIBER)
        SYS(prctl, PR_GET_NAME, lane->state->name);
}

static void take_anchor(struct lane *lane)
{
    lane->anchor = clock_anchor();
    lane->last_ticks = lane->anchor.ticks;
}

static void anchor_afresh(struct lane *lane)
{
    SHIELDED;
    reserve(lane);
    take_anchor(lane);
    append_clock(lane);
}

uint64_t stream_now(struct lane *lane)
{
    uint64_t now = clock_ticks();
    /* Unsigned, so that a counter that was reset also gets a new anchor. */
    if (likely(now - lane->anchor.ticks < lane->anchor.span_ticks))
        return now;
    anchor_afresh(lane);
    stream_read_name(lane);
    return lane->last_ticks;
}

uint64_t stream_advance(struct lane *lane, uint64_t ticks)
{
    reserve(lane);
    uint64_t step = ticks > lane->last_ticks ? ticks - lane->last_ticks : 0;
    lane->last_ticks += step;
    return step;
}

void stream_enter(struct lane *lane, uint32_t id, bool quiet, uint64_t ticks)
{
    struct frame *frame = lane->written + 1;
    frame->id = id;
    frame->quiet = quiet;
    frame->slot = 0;
    frame->start_ticks = quiet ? 0 : ticks;
    uint64_t step = stream_advance(lane, ticks);
    if (!quiet && step < SHORT_ENTER_TICKS && id < SHORT_ENTER_FUNCTIONS)
        stream_store_enter(lane, step, id);
    else
        APPEND(lane, quiet ? OP_ENTER_QUIET : OP_ENTER, step, id);
    lane_fence();
    lane->written = frame;
}

void stream_exit(struct lane *lane, enum op op, uint64_t ticks)
{
    uint64_t step = stream_advance(lane, ticks);
    if (op == OP_EXIT && step < SHORT_EXIT_TICKS)
        stream_store_word(lane, short_exit(step), 1);
    else
        APPEND(lane, op, step);
    lane->written--;
}

void stream_reveal(struct lane *lane, uint64_t ticks)
{
    while (lane->written < lane->top) {
        uint32_t *mirror = lane->written[1].mirror;
        const struct entry *entry =
            *mirror ? NULL : table_find(lane, lane->written[1].call.function);
        stream_enter(lane, entry ? entry->id : *mirror, true, ticks);
        *mirror = 0;
    }
}

void stream_restate(struct lane *lane)
{
    SHIELDED;
    size_t depth = (size_t)(lane->written - lane->frames);
    if (lane->block_end &&
        (size_t)(lane->block_end - lane->next) > depth * 4 + 2 * (size_t)EVENT_LIMIT_WORDS)
        append_stack(lane, depth);
    else
        next_block(lane);
}

void stream_begin_track(struct lane *lane)
{
    memset(lane->state->name, 0, sizeof lane->state->name);
    stream_read_name(lane);
    take_anchor(lane);
    reserve(lane);
    append_clock(lane);
    reserve(lane);
    append_track(lane);
}

void stream_end_track(struct lane *lane)
{
    if (memcmp(lane->announced_name, lane->state->name, THREAD_NAME_BYTES) != 0) {
        reserve(lane);
        append_track(lane);
    }
}

void stream_recover(struct lane *lane)
{
    if (lane->block_end) {
        size_t left = (size_t)(lane->block_end - lane->next);
        memset(lane->next, 0, (left < EVENT_LIMIT_WORDS ? left : EVENT_LIMIT_WORDS) * 2);
    }
    anchor_afresh(lane);
    stream_restate(lane);
}
