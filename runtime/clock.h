/* The clock of events: the CPU's counter, or CLOCK_MONOTONIC where the kernel distrusts that. */
#pragma once

#include "runtime/guest.h"

#include <time.h>

/* Ties the event clock to CLOCK_MONOTONIC at one instant. */
struct anchor {
    uint64_t ticks;
    uint64_t ns;
    uint64_t rate;       /* ns per tick << RATE_SHIFT */
    uint64_t span_ticks; /* how long the rate may be trusted from here */
};

extern bool clock_uses_counter;

void clock_init(uint64_t choice);
uint64_t clock_system_ns(clockid_t clock);
struct anchor clock_anchor(void);
uint64_t clock_ticks_to_ns(uint64_t ticks, uint64_t rate);
uint64_t clock_ns_to_ticks(uint64_t ns, uint64_t rate);

static inline uint64_t clock_ticks(void)
{
    return likely(clock_uses_counter) ? arch_ticks() : clock_system_ns(CLOCK_MONOTONIC);
}
