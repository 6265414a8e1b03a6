/* Takes CUPTI's times, which are the time of day, to the trace's clock. The two run at one rate,
 * and differ by a constant until the time of day is set. */
#pragma once

#include <stdint.h>

struct clock_pair {
    uint64_t own_ns, offset_ns, doubt_ns;
};

struct clock_pair clock_read_pair(void);
/* One thread at a time may call these two. */
void clock_take_pair(struct clock_pair pair);
uint64_t clock_from_cupti(uint64_t cupti_ns);
