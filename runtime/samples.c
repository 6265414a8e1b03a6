/* Gives the sampler's lanes their blocks. Under TRACE_RING each goes round in a few of its own. */
#include "runtime/samples.h"

#include "runtime/session.h"
#include "runtime/stream.h"

#define BLOCK_BYTES arch_page_bytes()
#define RING_SHARE 64
#define RING_BLOCK_LIMIT 256

struct feed {
    struct lane *lane;
    int fd;
    struct block *blocks[RING_BLOCK_LIMIT];
    size_t turn;
};

/* Apart, since the reader takes the switches first, and they would push the rest out of a ring. */
static struct feed samples, switches;

static void unmap_blocks(struct feed *feed)
{
    for (size_t i = 0; i < RING_BLOCK_LIMIT; i++) {
        if (feed->blocks[i])
            SYS(munmap, feed->blocks[i], BLOCK_BYTES);
        feed->blocks[i] = NULL;
    }
    if (feed->lane)
        feed->lane->block = NULL;
}

void samples_reset(void)
{
    unmap_blocks(&samples);
    unmap_blocks(&switches);
    samples.lane = switches.lane = NULL;
}

static bool open_feed(struct feed *feed, int trace_fd)
{
    feed->fd = trace_fd;
    if (!feed->lane)
        return (feed->lane = lane_create_service());
    if (feed->lane->generation == session.generation)
        return true;
    unmap_blocks(feed);
    return lane_inherit(feed->lane);
}

bool samples_open(int trace_fd)
{
    return open_feed(&samples, trace_fd) && open_feed(&switches, trace_fd);
}

static struct block *next_block(struct feed *feed)
{
    size_t count = session.settings.ring_bytes / RING_SHARE / BLOCK_BYTES;
    count = count < 2 ? 2 : count > RING_BLOCK_LIMIT ? RING_BLOCK_LIMIT : count;
    struct block **place = &feed->blocks[(feed->turn + 1) % count], *block = *place;
    if (block && session.settings.ring_bytes) {
        STORE(block->frame, block_frame(BLOCK_BYTES, BLOCK_UNREADY));
        for (volatile uint64_t *word = &block->checkpoint.word;
             (char *)word < (char *)block + BLOCK_BYTES; word++)
            *word = 0;
    } else if ((block = file_try_block(feed->fd, BLOCK_BYTES))) {
        if (*place)
            file_drop_block(feed->fd, *place, BLOCK_BYTES);
        *place = block;
    }
    feed->turn += block != NULL;
    return block;
}

static bool reserve(struct feed *feed, size_t words)
{
    struct lane *lane = feed->lane;
    if (stream_has_room(lane, words))
        return true;
    struct block *block = lane->block_end ? next_block(feed) : NULL;
    if (block) {
        stream_checkpoint(lane);
        file_label_block(block, BLOCK_EVENTS, lane->number, lane->state->blocks);
        stream_take_block(lane, block);
    }
    return block;
}

void samples_checkpoint(void)
{
    stream_checkpoint(samples.lane);
}

void samples_begin(void)
{
    struct anchor now = clock_anchor();
    if (reserve(&samples, EVENT_LIMIT_WORDS))
        stream_set_anchor(samples.lane, &now);
}

/* Only a thread of the program can define a name. */
static bool is_defined(const struct name *name)
{
    return name && LOAD(name->generation) == session.generation;
}

void samples_put_gauge(const struct name *name, int64_t value)
{
    if (is_defined(name) && reserve(&samples, EVENT_LIMIT_WORDS))
        stream_append(samples.lane, OP_COUNTER, 0, name->id, real_operand((double)value), true);
}

void samples_put_cpu(const struct name *stage, enum cpu_owner owner, int tid, uint64_t user_us,
                     uint64_t system_us)
{
    if (reserve(&samples, EVENT_LIMIT_WORDS))
        stream_append(samples.lane, OP_CPU, 0, is_defined(stage) ? stage->id : 0, owner,
                      (uint64_t)tid, user_us, system_us);
}

bool samples_put_switches(const uint64_t *operands, size_t count)
{
    if (!reserve(&switches, LONG_EVENT_LIMIT_WORDS))
        return false;
    file_status->switch_lane = switches.lane->number + 1;
    stream_append_operands(switches.lane, OP_SWITCHES, operands, count);
    return true;
}
