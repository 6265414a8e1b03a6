/* A binary heap in an array, with the least item first. GLib has none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ranked {
    uint64_t keys[2];
    size_t index; /* breaks ties */
};

static inline bool ranked_before(const struct ranked *a, const struct ranked *b)
{
    return a->keys[0] != b->keys[0]   ? a->keys[0] < b->keys[0]
           : a->keys[1] != b->keys[1] ? a->keys[1] < b->keys[1]
                                      : a->index < b->index;
}

/* Adds an item to a heap of `count`, which has room for it. */
static inline void heap_add(struct ranked *heap, size_t count, struct ranked item)
{
    for (; count && ranked_before(&item, &heap[(count - 1) / 2]); count = (count - 1) / 2)
        heap[count] = heap[(count - 1) / 2];
    heap[count] = item;
}

static inline void heap_replace_first(struct ranked *heap, size_t count, struct ranked item)
{
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && ranked_before(&heap[child + 1], &heap[child]);
        if (!ranked_before(&heap[child], &item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}
