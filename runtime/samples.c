/* Gives the sampler's lane its blocks. Under TRACE_RING it goes round in a few of its own. */
#include "runtime/samples.h"

#include "runtime/session.h"
#include "runtime/stream.h"

#define BLOCK_BYTES arch_page_bytes()
#define RING_SHARE 64
#define RING_BLOCK_LIMIT 256

static struct {
    struct lane *lane;
    int fd;
    struct block *blocks[RING_BLOCK_LIMIT];
    size_t turn;
} samples;

static void unmap_blocks(void)
{
    for (size_t i = 0; i < RING_BLOCK_LIMIT; i++) {
        if (samples.blocks[i])
            SYS(munmap, samples.blocks[i], BLOCK_BYTES);
        samples.blocks[i] = NULL;
    }
    if (samples.lane)
        samples.lane->block = NULL;
}

void samples_reset(void)
{
    unmap_blocks();
    samples.lane = NULL;
}

bool samples_open(int trace_fd)
{
    samples.fd = trace_fd;
    if (!samples.lane)
        return (samples.lane = lane_create_service());
    if (samples.lane->generation == session.generation)
        return true;
    unmap_blocks();
    return lane_inherit(samples.lane);
}

static struct block *next_block(void)
{
    size_t count = session.settings.ring_bytes / RING_SHARE / BLOCK_BYTES;
    count = count < 2 ? 2 : count > RING_BLOCK_LIMIT ? RING_BLOCK_LIMIT : count;
    struct block **place = &samples.blocks[(samples.turn + 1) % count], *block = *place;
    if (block && session.settings.ring_bytes) {
        STORE(block->frame, block_frame(BLOCK_BYTES, BLOCK_UNREADY));
        for (volatile uint64_t *word = &block->checkpoint.word;
             (char *)word < (char *)block + BLOCK_BYTES; word++)
            *word = 0;
    } else if ((block = file_try_block(samples.fd, BLOCK_BYTES))) {
        if (*place)
            file_drop_block(samples.fd, *place, BLOCK_BYTES);
        *place = block;
    }
    samples.turn += block != NULL;
    return block;
}

static bool reserve(void)
{
    struct lane *lane = samples.lane;
    if (stream_has_room(lane, EVENT_LIMIT_WORDS))
        return true;
    struct block *block = lane->block_end ? next_block() : NULL;
    if (block) {
        stream_checkpoint(lane);
        file_label_block(block, BLOCK_EVENTS, lane->number, lane->state->blocks);
        stream_take_block(lane, block);
    }
    return block;
}

void samples_begin(void)
{
    struct anchor now = clock_anchor();
    if (reserve())
        stream_set_anchor(samples.lane, &now);
}

/* Only a thread of the program can define a name. */
static bool is_defined(const struct name *name)
{
    return name && LOAD(name->generation) == session.generation;
}

void samples_put_gauge(const struct name *name, int64_t value)
{
    if (is_defined(name) && reserve())
        stream_append(samples.lane, OP_COUNTER, 0, name->id, real_operand((double)value), true);
}

void samples_put_cpu(const struct name *stage, enum cpu_owner owner, int tid, uint64_t user_us,
                     uint64_t system_us)
{
    if (reserve())
        stream_append(samples.lane, OP_CPU, 0, is_defined(stage) ? stage->id : 0, owner,
                      (uint64_t)tid, user_us, system_us);
}
