/* Pairs one process's allocations with their frees, in bounded memory. */
#pragma once

#include "format/details.h"
#include "format/spool.h"

struct allocation {
    uint32_t place, site, free_site; /* in the catalog */
    uint64_t bytes;
    enum { ALLOCATION_FREED, ALLOCATION_LEFT, ALLOCATION_REPLACED } fate;
};

/* Embed it. Either function may be NULL. */
struct allocations {
    void (*take)(struct allocations *allocations, const struct allocation *allocation);
    /* Called after those, in time order. */
    void (*take_change)(struct allocations *allocations, uint64_t time_ns, uint32_t place,
                        uint32_t site, int64_t bytes);
    uint64_t unknown_frees, replaced;
    struct spool *events;
};

void allocations_add(struct allocations *allocations, const struct detail *detail, uint32_t site);
/* Gives all that was added, and forgets it. */
bool allocations_finish(struct allocations *allocations, GError **error);
