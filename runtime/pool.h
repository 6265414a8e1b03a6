/* Memory without malloc or locks: small pieces are cut from shared slabs and never given back.
 * All of it starts as zeros. Callers are shielded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct slab;

struct pool {
    struct slab *oldest, *current;
    size_t total_bytes;
    bool is_private;
    /* Maps that many bytes, a multiple of the page size. NULL on failure. */
    void *(*map)(size_t size_bytes);
};

void *pool_take(struct pool *pool, size_t size_bytes);
/* Put private zeros in the place of a mapping, or of all of a pool's. */
void memory_blank(void *start, size_t size_bytes);
void pool_blank(struct pool *pool);

/* Private memory. On failure, stops the recording and returns NULL. */
void *memory_take(size_t size_bytes);
/* Zeroes what memory_take gave. */
void memory_clear(void *memory, size_t size_bytes);
/* Gives back what was large enough to have its own mapping. */
void memory_give(void *memory, size_t size_bytes);
