/* TRACE_RING: a fixed number of event blocks, reused oldest first. Each lane keeps its last two,
 * so a busy thread cannot wipe out what an idle one did last. */
#pragma once

#include "runtime/lane.h"

/* Before the file's first event block. */
bool ring_init(void);
/* Lets go of the blocks, as file_leave does. */
void ring_leave(void);
/* An empty block for the lane, whose present one is full. NULL if the recording had to stop. */
struct block *ring_next_block(struct lane *lane);
