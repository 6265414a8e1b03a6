/* Probes measure, in place, what the hooks add to a call. The processor hides them behind some code
 * and not behind other code, so no constant will do. A probe times short windows of the program's
 * own calls, with more work after each call in some of them; format/costs.c draws the conclusion.
 */
#pragma once

#include "runtime/lane.h"

/* The function that ballast is a call of. It is left out of the trace. */
#define BALLAST_FUNCTION 1

/* The probe stands for the calls of function `id`, or with 0 for those that are left out. */
void probe_begin(struct lane *lane, uint32_t id, bool timed);
/* Begins one now and then. */
void probe_offer(struct lane *lane, uint32_t id, bool timed);
/* At an enter that takes the general path during a probe. */
void probe_follow(struct lane *lane, uintptr_t function);
/* Drops the probe, if there is one. Call it also when the lane's table has moved. */
void probe_cancel(struct lane *lane);

/* The added delay must outlast the hooks, which a timed call's clock reads make longer. */
static inline void probe_delay(bool timed)
{
    arch_delay_registers();
    if (timed) {
        arch_delay_registers();
        arch_delay_registers();
    }
}
