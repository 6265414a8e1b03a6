/* Sorts by address to pair, since two threads' clocks cannot order a free and the next allocation;
 * and then by time. */
#include "format/allocations.h"

struct memory_event {
    uint64_t key, order;
    uint64_t time_ns, bytes;
    uint32_t place, site;
    uint64_t is_free;
};

struct change {
    uint64_t time_ns, is_gain;
    uint32_t place, site;
    int64_t bytes;
};

void allocations_add(struct allocations *allocations, const struct detail *detail, uint32_t site)
{
    if (!allocations->events)
        allocations->events = spool_create(sizeof(struct memory_event), true);
    /* A pool hands out addresses that are in use in the place it came from. */
    spool_add(allocations->events,
              &(struct memory_event){ detail->memory.address + detail->name * 0x9e3779b97f4a7c15ULL,
                                      detail->memory.order, detail->time_ns,
                                      detail->memory.bytes % (1ULL << 56), detail->name, site,
                                      detail->kind == DETAIL_FREE });
}

static void pair(struct allocations *allocations, struct spool *events, struct spool *changes)
{
    for (uint64_t i = 0; i < spool_count(events); i++) {
        struct memory_event made = *(const struct memory_event *)spool_at(events, i);
        const struct memory_event *next =
            i + 1 < spool_count(events) ? spool_at(events, i + 1) : NULL;
        if (made.is_free) {
            allocations->unknown_frees++;
            continue;
        }
        struct allocation allocation = { made.place, made.site, 0, made.bytes, ALLOCATION_LEFT };
        spool_add(changes, &(struct change){ made.time_ns, true, made.place, made.site,
                                             (int64_t)made.bytes });
        if (next && next->key == made.key && next->place == made.place) {
            allocation.fate = next->is_free ? ALLOCATION_FREED : ALLOCATION_REPLACED;
            allocation.free_site = next->site;
            allocations->replaced += !next->is_free;
            i += next->is_free;
            spool_add(changes, &(struct change){ MAX(next->time_ns, made.time_ns + 1), false,
                                                 made.place, made.site, -(int64_t)made.bytes });
        }
        if (allocations->take)
            allocations->take(allocations, &allocation);
    }
}

bool allocations_finish(struct allocations *allocations, GError **error)
{
    AUTO_SPOOL *events = g_steal_pointer(&allocations->events);
    if (!events)
        return true;
    AUTO_SPOOL *changes = spool_create(sizeof(struct change), true);
    if (!spool_close(events, error))
        return false;
    pair(allocations, events, changes);
    if (!spool_close(changes, error))
        return false;
    for (uint64_t i = 0; allocations->take_change && i < spool_count(changes); i++) {
        const struct change *change = spool_at(changes, i);
        allocations->take_change(allocations, change->time_ns, change->place, change->site,
                                 change->bytes);
    }
    return true;
}
