/* Cuts slabs into pieces, so that thousands of threads and fibers need only a few mappings. */
#include "runtime/pool.h"

#include "format/layout.h"
#include "runtime/guest.h"
#include "runtime/session.h"

#include <string.h>
#include <sys/mman.h>

/* Pieces of different threads share no cache line. */
#define PIECE_ALIGN 64
#define SLAB_LIMIT_BYTES (128UL << 10)
#define OWN_MAPPING_BYTES (16UL << 10)

struct slab {
    struct slab *older;
    char *start;
    size_t size_bytes;
    size_t used_bytes;
};

static void *slab_cut(struct slab *slab, size_t size_bytes)
{
    size_t end = slab ? ADD(slab->used_bytes, size_bytes) : 0;
    return slab && end <= slab->size_bytes ? slab->start + end - size_bytes : NULL;
}

void *pool_take(struct pool *pool, size_t size_bytes)
{
    size_bytes = align_up(size_bytes, PIECE_ALIGN);
    void *piece = slab_cut(LOAD(pool->slab), size_bytes);
    if (piece)
        return piece;

    /* A private slab holds its own description; one in the trace file must not. */
    size_t own_bytes = pool->is_private ? PIECE_ALIGN : 0, slab_bytes = FIRST_CLAIM_BYTES;
    while (slab_bytes < own_bytes + size_bytes ||
           (slab_bytes < SLAB_LIMIT_BYTES && slab_bytes * 32 < LOAD(pool->total_bytes)))
        slab_bytes *= 2;
    char *start = pool->map(slab_bytes);
    struct slab *slab = !start || pool->is_private ? (void *)start : memory_take(sizeof *slab);
    if (!slab)
        return NULL;
    /* Of two threads that get here at once, one leaves the rest of its slab unused. */
    *slab = (struct slab){ LOAD(pool->slab), start, slab_bytes, own_bytes + size_bytes };
    ADD(pool->total_bytes, slab_bytes);
    while (!SWAP_IF(pool->slab, slab->older, slab))
        continue;
    return start + own_bytes;
}

void memory_blank(void *start, size_t size_bytes)
{
    SYS(mmap, start, size_bytes, PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

void pool_blank(struct pool *pool)
{
    for (const struct slab *slab = pool->slab; slab; slab = slab->older)
        memory_blank(slab->start, slab->size_bytes);
    pool->slab = NULL;
}

static void *map_private(size_t size_bytes)
{
    long address = SYS(mmap, NULL, size_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address >= 0)
        return (void *)address;
    session_stop(STOP_NO_MEMORY, (int)-address);
    return NULL;
}

void *memory_take(size_t size_bytes)
{
    static struct pool pieces = { .map = map_private, .is_private = true };
    return size_bytes < OWN_MAPPING_BYTES ? pool_take(&pieces, size_bytes)
                                          : map_private(size_bytes);
}

void memory_clear(void *memory, size_t size_bytes)
{
    if (size_bytes < OWN_MAPPING_BYTES)
        memset(memory, 0, size_bytes);
    else
        memory_blank(memory, size_bytes);
}

void memory_give(void *memory, size_t size_bytes)
{
    if (size_bytes >= OWN_MAPPING_BYTES)
        SYS(munmap, memory, size_bytes);
}
