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

/* Slabs are used up in turn, so none is lost when several threads add one at once. */
struct slab {
    struct slab *newer;
    char *start;
    size_t size_bytes;
    size_t used_bytes; /* past size_bytes once a piece did not fit */
};

static bool add_slab(struct pool *pool, struct slab **link, size_t piece_bytes, bool may_be_large)
{
    /* A private slab holds its own description; one in the trace file must not. */
    size_t own_bytes = pool->is_private ? PIECE_ALIGN : 0, slab_bytes = FIRST_CLAIM_BYTES;
    size_t wanted_bytes = may_be_large ? LOAD(pool->total_bytes) / 32 : 0;
    while (slab_bytes < own_bytes + piece_bytes ||
           (slab_bytes < SLAB_LIMIT_BYTES && slab_bytes < wanted_bytes))
        slab_bytes *= 2;
    char *start = pool->map(slab_bytes);
    struct slab *slab = !start || pool->is_private ? (void *)start : memory_take(sizeof *slab);
    if (!slab)
        return false;
    *slab = (struct slab){ NULL, start, slab_bytes, own_bytes };
    ADD(pool->total_bytes, slab_bytes);
    for (struct slab *next = NULL; !SWAP_IF(*link, next, slab); next = NULL)
        link = &next->newer;
    return true;
}

void *pool_take(struct pool *pool, size_t size_bytes)
{
    size_bytes = align_up(size_bytes, PIECE_ALIGN);
    for (;;) {
        struct slab *slab = LOAD(pool->current), **link = slab ? &slab->newer : &pool->oldest;
        size_t end = slab ? ADD(slab->used_bytes, size_bytes) : 0;
        if (slab && end <= slab->size_bytes)
            return slab->start + end - size_bytes;
        /* Hundreds of threads can come by while the first to find it full waits for the kernel. */
        bool is_first = slab && end - size_bytes <= slab->size_bytes;
        if (!LOAD(*link) && !add_slab(pool, link, size_bytes, is_first))
            return NULL;
        SWAP_IF(pool->current, slab, LOAD(*link));
    }
}

void memory_blank(void *start, size_t size_bytes)
{
    SYS(mmap, start, size_bytes, PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

void pool_blank(struct pool *pool)
{
    for (const struct slab *slab = pool->oldest; slab; slab = slab->newer)
        memory_blank(slab->start, slab->size_bytes);
    pool->oldest = pool->current = NULL;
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
