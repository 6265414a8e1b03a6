/* Hands blocks from the sampler to the lanes and back, with no lock. */
#include "runtime/stock.h"

#include "runtime/file.h"
#include "runtime/guest.h"
#include "runtime/sampler.h"

#include <sys/resource.h>

#define CELLS 8
/* What is left at the end wastes file, so the stock grows with the demand: by one block in so
 * many, from the least. */
#define DEMAND_PER_BLOCK 32
#define LEAST_BLOCKS 2
/* With no core to spare, the sampler would only take one from the program. Each block in which its
 * thread was preempted adds to the crowding, and any other takes 1 off. At the limit, lanes make
 * blocks themselves for a spell, which doubles if the crowding comes straight back. */
#define CROWDING_STEP 8
#define CROWDING_LIMIT 32
#define CROWDED_LEAST_BLOCKS 64
#define CROWDED_MOST_BLOCKS 2048

static struct {
    struct block *ready[CELLS], *spent[2 * CELLS];
    size_t block_bytes;
    uint64_t demand, crowded_until, crowded_blocks, crowding;
    uint64_t made, taken; /* `ready` is a queue, so that a lane's blocks stay in the file's order */
    bool has_failed;
} stock;

static uint64_t wanted(void)
{
    uint64_t demand = LOAD(stock.demand), count = LEAST_BLOCKS + demand / DEMAND_PER_BLOCK;
    return demand <= LOAD(stock.crowded_until) || LOAD(stock.has_failed) ? 0
           : count < CELLS                                               ? count
                                                                         : CELLS;
}

static uint64_t held(void)
{
    uint64_t taken = LOAD(stock.taken);
    return LOAD(stock.made) - taken;
}

bool stock_is_low(void)
{
    return wanted() && held() <= wanted() / 2;
}

static struct block *take_ready(void)
{
    for (uint64_t turn = LOAD(stock.taken); turn < LOAD(stock.made);) {
        struct block *block = LOAD(stock.ready[turn % CELLS]);
        if (SWAP_IF(stock.taken, turn, turn + 1))
            return block;
    }
    return NULL;
}

/* A count that is lost between two threads does no harm. */
static void note_crowding(uint64_t demand)
{
    static THREAD_LOCAL long preemptions;
    struct rusage usage = { 0 };
    SYS(getrusage, RUSAGE_THREAD, &usage);
    uint64_t crowding = LOAD(stock.crowding);
    crowding =
        usage.ru_nivcsw != preemptions ? crowding + CROWDING_STEP : crowding - (crowding > 0);
    preemptions = usage.ru_nivcsw;
    if (crowding >= CROWDING_LIMIT) {
        uint64_t last = LOAD(stock.crowded_blocks), blocks = CROWDED_LEAST_BLOCKS;
        if (last && demand < LOAD(stock.crowded_until) + CROWDED_LEAST_BLOCKS)
            blocks = last < CROWDED_MOST_BLOCKS ? 2 * last : last;
        STORE(stock.crowded_blocks, blocks);
        STORE(stock.crowded_until, demand + blocks);
    }
    STORE(stock.crowding, crowding < CROWDING_LIMIT ? crowding : 0);
}

struct block *stock_take(const struct lane *lane, size_t size_bytes)
{
    if (!file_is_mapped())
        return NULL;
    STORE(stock.block_bytes, size_bytes);
    uint64_t demand = ADD(stock.demand, 1);
    if (wanted())
        note_crowding(demand);
    struct block *block = take_ready();
    if (stock_is_low())
        sampler_hurry();
    if (block)
        file_label_block(block, BLOCK_EVENTS, lane->number, lane->state->blocks);
    return block;
}

bool stock_return(struct block *block)
{
    for (size_t i = 0; i < LENGTH(stock.spent); i++) {
        struct block *none = NULL;
        if (SWAP_IF(stock.spent[i], none, block))
            return true;
    }
    return false;
}

static void unmap_spent(void)
{
    for (size_t i = 0; i < LENGTH(stock.spent); i++) {
        struct block *block = __atomic_exchange_n(&stock.spent[i], NULL, __ATOMIC_SEQ_CST);
        if (block)
            SYS(munmap, block, LOAD(stock.block_bytes));
    }
}

void stock_tend(int trace_fd)
{
    /* Lanes may take them as fast as they come, and the sampler has more to do. */
    for (int i = 0; i < CELLS && held() < wanted(); i++) {
        struct block *block = file_try_block(trace_fd, LOAD(stock.block_bytes));
        if (block) {
            STORE(stock.ready[stock.made % CELLS], block);
            ADD(stock.made, 1);
        } else {
            STORE(stock.has_failed, true);
        }
        /* Spent blocks and a full stock are then never resident together. */
        unmap_spent();
    }
    unmap_spent();
}

void stock_clear(void)
{
    for (struct block *block; (block = take_ready());)
        SYS(munmap, block, LOAD(stock.block_bytes));
    unmap_spent();
    STORE(stock.demand, 0);
    STORE(stock.crowded_until, 0);
    STORE(stock.has_failed, false);
}
