/* Follows the latest correlation id. */
#include "gpu/correlation.h"

#include "runtime/guest.h"

/* Threads report their calls out of order, and some calls are not reported, by less than this. */
#define SLACK (1U << 24)

static uint64_t latest, forgotten;

uint64_t correlation_of_call(uint32_t id)
{
    uint64_t known = LOAD(latest);
    uint32_t behind = (uint32_t)known - id;
    if (behind < SLACK && behind <= known)
        return known - behind;
    uint64_t wide = known + (uint32_t)-behind;
    while (known < wide && !SWAP_IF(latest, known, wide))
        continue;
    return wide;
}

uint64_t correlation_of_record(uint32_t id)
{
    uint64_t bound = LOAD(latest) + SLACK;
    uint32_t behind = (uint32_t)bound - id;
    return !id ? 0 : behind <= bound ? bound - behind : id;
}

void pauses_begin(struct pauses *pauses)
{
    __auto_type range = &pauses->ranges[pauses->count++ % PAUSES_KEPT];
    STORE(range->last, 0);
    STORE(range->after, LOAD(latest));
    STORE(range->last, UINT64_MAX);
}

void pauses_end(struct pauses *pauses)
{
    if (pauses->count)
        STORE(pauses->ranges[(pauses->count - 1) % PAUSES_KEPT].last, LOAD(latest));
}

void correlation_forget(void)
{
    STORE(forgotten, LOAD(latest));
}

bool correlation_is_wanted(const struct pauses *pauses, uint64_t correlation)
{
    for (unsigned i = 0; i < LOAD(pauses->count) && i < PAUSES_KEPT; i++) {
        if (correlation > LOAD(pauses->ranges[i].after) &&
            correlation <= LOAD(pauses->ranges[i].last))
            return false;
    }
    return !correlation || correlation > LOAD(forgotten);
}
