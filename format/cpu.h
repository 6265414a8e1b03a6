/* Turns one process's samples of CPU time into the time used between them. */
#pragma once

#include "format/details.h"
#include "format/spool.h"

struct cpu_use {
    enum cpu_owner owner;
    uint32_t tid;
    uint32_t stage; /* in the catalog, or FUNCTION_UNKNOWN */
    uint64_t from_ns, to_ns;
    uint64_t user_ns, system_ns;
};

/* `samples` starts as NULL. */
void cpu_add(struct spool **samples, const struct detail *detail);
/* Gives all that was added, and forgets it. */
bool cpu_finish(struct spool **samples, void (*take)(void *context, const struct cpu_use *use),
                void *context, GError **error);
