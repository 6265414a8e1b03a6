/* Hands the ring's blocks from lane to lane. They stay mapped, so reuse makes no system call. */
#include "runtime/ring.h"

#include "runtime/file.h"
#include "runtime/pool.h"
#include "runtime/session.h"
#include "runtime/stock.h"

#include <string.h>

#define SLOTS_WANTED 1024
#define BLOCK_LEAST_BYTES 2048
/* While a snapshot is copied, new events go round in this share of the ring. */
#define HELD_SHARE 8
/* A smaller block is soon made. */
#define STOCKED_BYTES (64U << 10)

struct ring_slot {
    struct block *block;
    bool taken;
};

static struct {
    struct ring_slot *slots;
    size_t slot_count;
    size_t block_bytes;
    uint64_t turn, held_turn;
} ring;

bool ring_init(void)
{
    uint64_t size_bytes = session.settings.ring_bytes;
    ring = (__typeof__(ring)){ .block_bytes = BLOCK_LEAST_BYTES };
    while (ring.block_bytes < EVENT_BLOCK_LIMIT_BYTES &&
           ring.block_bytes * 2 * SLOTS_WANTED <= size_bytes)
        ring.block_bytes *= 2;
    ring.slot_count = size_bytes / ring.block_bytes;
    ring.slots = memory_take(ring.slot_count * sizeof *ring.slots);
    return ring.slots;
}

void ring_leave(void)
{
    for (size_t i = 0; ring.block_bytes >= OWN_BLOCK_BYTES && i < ring.slot_count; i++) {
        if (ring.slots[i].block)
            memory_blank(ring.slots[i].block, ring.block_bytes);
    }
    memory_give(ring.slots, ring.slot_count * sizeof *ring.slots);
    ring.slot_count = 0;
}

static struct ring_slot *take_slot(void)
{
    uint64_t hold_until_ns = LOAD(file_status->hold_until_ns);
    bool held = hold_until_ns && clock_system_ns(CLOCK_MONOTONIC) < hold_until_ns;
    size_t choices = held ? ring.slot_count / HELD_SHARE : ring.slot_count;
    for (size_t i = 0; i < choices; i++) {
        uint64_t turn =
            held ? LOAD(ring.turn) + ADD(ring.held_turn, 1) % choices : ADD(ring.turn, 1) - 1;
        struct ring_slot *slot = &ring.slots[turn % ring.slot_count];
        bool taken = false;
        if (!LOAD(slot->taken) && SWAP_IF(slot->taken, taken, true))
            return slot;
    }
    return NULL;
}

static struct block *reuse(struct block *block, const struct lane *lane)
{
    STORE(block->frame, block_frame(block_size(block), BLOCK_UNREADY));
    lane_fence();
    block->checkpoint.word = 0;
    memset(block + 1, 0, block_size(block) - sizeof *block);
    file_label_block(block, BLOCK_EVENTS, lane->number, lane->state->blocks);
    return block;
}

static struct block *add_block(const struct lane *lane, size_t size_bytes)
{
    bool is_busy =
        size_bytes >= STOCKED_BYTES && lane->state->blocks * size_bytes > EVENT_BLOCK_LIMIT_BYTES;
    struct block *block = is_busy ? stock_take(lane, size_bytes) : NULL;
    return block ?: file_add_block(BLOCK_EVENTS, lane->number, lane->state->blocks, size_bytes);
}

struct block *ring_next_block(struct lane *lane)
{
    struct ring_slot *slot = take_slot();
    struct block *block = slot ? slot->block : lane->previous_block;
    /* With every slot taken, the lane goes back and forth between two blocks of its own. */
    if (!slot)
        slot = lane->previous_slot;
    else if (lane->previous_slot)
        STORE(lane->previous_slot->taken, false);

    block =
        block ? reuse(block, lane) : add_block(lane, slot ? ring.block_bytes : BLOCK_LEAST_BYTES);
    if (slot)
        slot->block = block;
    lane->previous_slot = lane->slot;
    lane->previous_block = lane->block;
    lane->slot = slot;
    return block;
}
