/* Appends events to a lane's block. A block starts as zeros and an event's first word is stored
 * last, so a reader finds whole events and then a zero, whenever the program dies. */
#include "runtime/stream.h"

#include "format/checksum.h"
#include "runtime/file.h"
#include "runtime/names.h"
#include "runtime/ring.h"
#include "runtime/sampler.h"
#include "runtime/session.h"
#include "runtime/stack.h"
#include "runtime/stock.h"

#include <sys/prctl.h>

#define FIRST_BLOCK_BYTES 2048
/* Hooks come here at least this often, which is when a new anchor can fall due. */
#define HOOK_RUN_WORDS 4096
/* At most this share of a block goes to restating the stack, and as much to the scopes. */
#define RESTATE_SHARE 16
#define FRAME_WORDS 5
#define OPEN_SCOPE_WORDS (SCOPE_TEXT_BYTES / 2 + 8)

/* Takes the events of all lanes once no block can be had. */
static uint16_t discard[2 * LONG_EVENT_LIMIT_WORDS];

static void append_clock(struct lane *lane)
{
    const struct anchor *anchor = &lane->anchor;
    stream_append(lane, OP_CLOCK,
                  anchor->ns + clock_ticks_to_ns(lane->last_ticks - anchor->ticks, anchor->rate),
                  anchor->rate);
}

static void append_track(struct lane *lane)
{
    uint64_t name[2];
    memcpy(name, lane->state->name, sizeof name);
    memcpy(lane->announced_name, name, sizeof name);
    stream_append(lane, OP_TRACK, lane->kind, lane->serial, (uint64_t)lane->tid, name[0], name[1]);
}

void stream_append_text(struct lane *lane, const char *text, size_t length)
{
    char *body = (char *)(lane->next + 1);
    memcpy(body, text, size_unforeseen(length <= TEXT_LIMIT_BYTES ? length : TEXT_LIMIT_BYTES));
    if (length > TEXT_LIMIT_BYTES) {
        length = TEXT_LIMIT_BYTES;
        body[length - 1] = body[length - 2] = body[length - 3] = '.';
    }
    size_t words = 1 + (length + 1) / 2;
    stream_store_word(lane, (uint16_t)(words << 8 | OP_TEXT << 2), words);
}

static void append_stack(struct lane *lane, size_t frame_limit, size_t scope_limit)
{
    size_t depth = (size_t)(lane->written - lane->frames);
    size_t listed = depth < frame_limit ? depth : frame_limit;
    size_t scopes = lane->paused ? 0 : lane->scope_count;
    for (size_t i = scopes > scope_limit ? scopes - scope_limit : 0; i < scopes; i++) {
        const struct scope *scope = &lane->scopes[i];
        if (scope->text[0])
            stream_append_text(lane, scope->text, strnlen(scope->text, sizeof scope->text));
        stream_append(lane, OP_OPEN_SCOPE, scope->name->id, scope->is_bound, scope->depth);
    }
    stream_append(lane, OP_STACK, depth, listed, scopes);
    for (size_t i = 1; i <= listed; i++)
        stream_append(lane, OP_FRAME, lane->frames[i].id, lane->frames[i].quiet);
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
    size_bytes = size_bytes < EVENT_BLOCK_LIMIT_BYTES ? size_bytes : EVENT_BLOCK_LIMIT_BYTES;
    bool is_steady = lane->block && block_size(lane->block) == EVENT_BLOCK_LIMIT_BYTES;
    struct block *stocked = is_steady ? stock_take(lane, size_bytes) : NULL, *block = stocked;
    if (!stocked)
        block = file_add_block(BLOCK_EVENTS, lane->number, lane->state->blocks, size_bytes);
    if (block && lane->block && !(stocked && stock_return(lane->block)))
        file_unmap_block(lane->block);
    return block;
}

static uint16_t *hook_limit_of(const struct lane *lane)
{
    return clock_uses_counter && !lane->delay_ticks ? lane->limit : NULL;
}

static void set_limit(struct lane *lane)
{
    uint16_t *last = lane->block_end - EVENT_LIMIT_WORDS;
    lane->limit = last - lane->next > HOOK_RUN_WORDS ? lane->next + HOOK_RUN_WORDS : last;
    lane->hook_limit = hook_limit_of(lane);
}

void stream_note_delay(struct lane *lane, uint64_t start_ticks)
{
    uint64_t now = clock_ticks();
    if (lane->kind == TRACK_SERVICE || now <= start_ticks)
        return;
    lane->hook_limit = NULL;
    lane->delay_end_ticks = now;
    lane->delay_ticks += now - start_ticks;
}

void stream_put_delay(struct lane *lane)
{
    uint64_t length_ticks = lane->delay_ticks, end_ticks = lane->delay_end_ticks;
    lane->delay_ticks = 0;
    stream_reserve(lane);
    stream_append(lane, OP_DELAY, stream_step(lane, end_ticks), length_ticks);
    lane->hook_limit = hook_limit_of(lane);
}

void stream_take_block(struct lane *lane, struct block *block)
{
    lane->block = block;
    lane->next = (uint16_t *)(block + 1);
    lane->block_end = (uint16_t *)((char *)block + block_size(block));
    size_t frame_limit = (size_t)(lane->block_end - lane->next) / RESTATE_SHARE;
    append_clock(lane);
    append_track(lane);
    append_stack(lane, frame_limit, frame_limit * FRAME_WORDS / OPEN_SCOPE_WORDS);
    set_limit(lane);
    STORE(lane->state->blocks, lane->state->blocks + 1);
}

static void next_block(struct lane *lane)
{
    SHIELDED;
    uint64_t start_ticks = clock_ticks();
    stream_checkpoint(lane);
    struct block *block = NULL;
    if (lane_is_recording(lane))
        block = session.settings.ring_bytes && lane->block ? ring_next_block(lane) : grow(lane);
    if (block) {
        stream_take_block(lane, block);
        stream_note_delay(lane, start_ticks);
    } else {
        lane->next = discard;
        lane->limit = lane->hook_limit = lane->block_end = NULL;
    }
}

void stream_find_room(struct lane *lane, size_t words)
{
    if (stream_has_room(lane, words))
        set_limit(lane);
    else
        next_block(lane);
}

void stream_put_operands(struct lane *lane, enum op op, const uint64_t *operands, size_t count)
{
    stream_reserve(lane);
    stream_append_operands(lane, op, operands, count);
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
    stream_reserve(lane);
    stream_pass_delay(lane, UINT64_MAX);
    stream_reserve(lane);
    take_anchor(lane);
    append_clock(lane);
}

uint64_t stream_renew_anchor(struct lane *lane)
{
    sampler_tend();
    file_flush_if_due(clock_system_ns(CLOCK_MONOTONIC));
    anchor_afresh(lane);
    stream_read_name(lane);
    return lane->last_ticks;
}

void stream_set_anchor(struct lane *lane, const struct anchor *anchor)
{
    if (anchor->ticks <= lane->last_ticks)
        return;
    stream_pass_delay(lane, anchor->ticks);
    stream_reserve(lane);
    lane->anchor = *anchor;
    lane->last_ticks = anchor->ticks;
    append_clock(lane);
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
        stream_append(lane, quiet ? OP_ENTER_QUIET : OP_ENTER, step, id);
    lane_fence();
    lane->written = frame;
}

void stream_exit(struct lane *lane, enum op op, uint64_t ticks)
{
    uint64_t step = stream_advance(lane, ticks);
    if (op == OP_EXIT && step < SHORT_EXIT_TICKS)
        stream_store_word(lane, short_exit(step), 1);
    else
        stream_append(lane, op, step);
    lane->written--;
}

void stream_reveal(struct lane *lane, uint64_t ticks)
{
    while (lane->written < lane->top) {
        uint32_t *mirror = lane->written[1].mirror;
        /* Calls that are left out may have gone round the mirror. */
        uint32_t id = *mirror && !(*mirror & FUNCTION_HIDDEN)
                          ? *mirror
                          : stack_judge_again(lane, lane->written + 1);
        stream_enter(lane, id, true, ticks);
        *mirror = 0;
    }
}

void stream_restate(struct lane *lane, struct frame *top)
{
    SHIELDED;
    size_t words = (size_t)(top - lane->frames) * FRAME_WORDS +
                   (size_t)lane->scope_count * OPEN_SCOPE_WORDS + EVENT_LIMIT_WORDS;
    while (!stream_has_room(lane, words) && lane->block_end && !session.settings.ring_bytes &&
           lane->written == lane->frames && !lane->scope_count &&
           block_size(lane->block) < EVENT_BLOCK_LIMIT_BYTES)
        next_block(lane);
    lane->written = top;
    if (stream_has_room(lane, words))
        append_stack(lane, SIZE_MAX, SIZE_MAX);
    else
        next_block(lane);
}

void stream_begin_track(struct lane *lane, const struct anchor *start)
{
    memset(lane->state->name, 0, sizeof lane->state->name);
    stream_read_name(lane);
    lane->anchor = *start;
    lane->last_ticks = start->ticks;
    lane->delay_ticks = 0;
    stream_reserve(lane);
    append_clock(lane);
    stream_reserve(lane);
    append_track(lane);
}

void stream_end_track(struct lane *lane)
{
    if (memcmp(lane->announced_name, lane->state->name, THREAD_NAME_BYTES) != 0) {
        stream_reserve(lane);
        append_track(lane);
    }
}

void stream_recover(struct lane *lane)
{
    if (lane->block_end) {
        size_t left = (size_t)(lane->block_end - lane->next);
        memset(lane->next, 0, (left < LONG_EVENT_LIMIT_WORDS ? left : LONG_EVENT_LIMIT_WORDS) * 2);
    }
    anchor_afresh(lane);
    stream_restate(lane, lane->written);
}
