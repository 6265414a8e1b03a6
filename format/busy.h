/* What each device of one process was doing, from its first work to its last. */
#pragma once

#include "format/catalog.h"
#include "format/details.h"
#include "format/spool.h"

/* Where several run at once, the first counts: NCCL's kernels spin while they wait. */
enum device_state { STATE_COMPUTE, STATE_COPIES, STATE_COMMUNICATION, STATE_IDLE, DEVICE_STATES };

struct spell {
    uint32_t device;
    enum device_state state;
    uint64_t from_ns, to_ns;
    /* Of the work that ends an idle spell, as busy_add was told. */
    uint32_t origin;
    uint64_t launch_ns;
};

/* `work` starts as NULL. Ignores a wait. */
void busy_add(struct spool **work, const struct catalog *catalog, const struct detail *detail,
              uint32_t origin);
/* Gives all that was added, by device and time, and forgets it. */
bool busy_finish(struct spool **work, void (*take)(void *context, const struct spell *spell),
                 void *context, GError **error);
