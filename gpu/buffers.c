/* CUPTI returns a buffer only when all the work in it has ended. While the device is never idle,
 * that is after the buffer is full; so a buffer holds no more than a moment's records. */
#include "gpu/buffers.h"

#include "gpu/records.h"
#include "runtime/copies.h"

#include <string.h>
#include <sys/mman.h>

#define LARGE_BYTES (1UL << 20)
#define LARGE_SLOTS 64
/* For many threads, each with a buffer of its own. Before CUDA 12.9, declining one can crash. */
#define SMALL_BYTES (16UL << 10)
#define SLOTS 4096
#define LEAST_BYTES (4UL << 10)
#define POOL_BYTES (LARGE_SLOTS * LARGE_BYTES + (SLOTS - LARGE_SLOTS) * SMALL_BYTES)

static uint8_t *pool;
/* When CUPTI took each; 0 while it is free. */
static uint64_t taken[SLOTS];
static uint64_t last_taken, given_up;
static size_t wanted_bytes = LEAST_BYTES;
/* Since the last flush: handed out, and filled. */
static size_t recent_bytes, returned_bytes;

static size_t slot_start(size_t slot)
{
    return slot < LARGE_SLOTS ? slot * LARGE_BYTES
                              : LARGE_SLOTS * LARGE_BYTES + (slot - LARGE_SLOTS) * SMALL_BYTES;
}

static size_t slot_at(size_t offset)
{
    return offset < slot_start(LARGE_SLOTS)
               ? offset / LARGE_BYTES
               : LARGE_SLOTS + (offset - slot_start(LARGE_SLOTS)) / SMALL_BYTES;
}

static void CUPTIAPI on_request(uint8_t **buffer, size_t *size_bytes, size_t *record_limit)
{
    *buffer = NULL;
    *size_bytes = *record_limit = 0;
    uint64_t number = ADD(last_taken, 1);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        uint64_t free = 0;
        if (LOAD(taken[slot]) || !SWAP_IF(taken[slot], free, number))
            continue;
        /* A burst does not wait for the next flush to get larger ones. */
        size_t wanted = LOAD(wanted_bytes), burst = LOAD(recent_bytes) / 4;
        size_t room = slot < LARGE_SLOTS ? LARGE_BYTES : SMALL_BYTES;
        wanted = align_up(wanted > burst ? wanted : burst, LEAST_BYTES);
        *buffer = pool + slot_start(slot);
        *size_bytes = wanted < room ? wanted : room;
        ADD(recent_bytes, *size_bytes);
        return;
    }
}

static void count_dropped(CUcontext context, uint32_t stream)
{
    size_t dropped = 0;
    cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
    if (dropped)
        fntrace_entry_points()->count_losses(dropped, 0);
}

static void CUPTIAPI on_return(CUcontext context, uint32_t stream, uint8_t *buffer,
                               size_t size_bytes, size_t used_bytes)
{
    size_t offset = (uintptr_t)buffer - (uintptr_t)pool;
    if (offset >= POOL_BYTES)
        return;
    records_take(buffer, used_bytes);
    count_dropped(context, stream);
    memset(buffer, 0, size_bytes);
    ADD(returned_bytes, used_bytes);
    STORE(taken[slot_at(offset)], 0);
}

bool buffers_start(void)
{
    pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    /* Otherwise CUPTI clears each on the program's thread. */
    uint8_t zeroed = true;
    cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER,
                               &(size_t){ sizeof zeroed }, &zeroed);
    return library_check(pool == MAP_FAILED
                             ? CUPTI_ERROR_OUT_OF_MEMORY
                             : cupti.ActivityRegisterCallbacks(on_request, on_return),
                         "device work");
}

void buffers_adapt(void)
{
    size_t bytes = __atomic_exchange_n(&returned_bytes, 0, __ATOMIC_RELAXED) / 2;
    STORE(wanted_bytes, bytes < LEAST_BYTES ? LEAST_BYTES : bytes);
    STORE(recent_bytes, 0);
    count_dropped(NULL, 0);
}

uint64_t buffers_mark(void)
{
    return LOAD(last_taken);
}

bool buffers_are_back(uint64_t mark)
{
    for (size_t slot = 0; slot < SLOTS; slot++) {
        uint64_t number = LOAD(taken[slot]);
        if (number > LOAD(given_up) && number <= mark)
            return false;
    }
    return true;
}

void buffers_give_up(uint64_t mark)
{
    STORE(given_up, mark);
}
