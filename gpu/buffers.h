/* The bounded pool of buffers that CUPTI fills. */
#pragma once

#include "gpu/library.h"

/* Gives CUPTI the pool. Each buffer that comes back goes to records_take. */
bool buffers_start(void);
/* Called at each flush: sizes later buffers so that they fill up about that often. */
void buffers_adapt(void);
/* A mark after the buffers that CUPTI has taken so far, and whether all those have come back. */
uint64_t buffers_mark(void);
bool buffers_are_back(uint64_t mark);
/* Stops waiting for them: another client has taken CUPTI's callbacks, or the work never ends. */
void buffers_give_up(uint64_t mark);
