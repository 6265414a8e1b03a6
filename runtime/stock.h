/* Full-size event blocks that the sampler makes ready, and spent ones that it unmaps. Either takes
 * long enough to show in the call that would otherwise wait for it. */
#pragma once

#include "runtime/lane.h"

/* For lanes, which are shielded. Where these fail, the lane does the work itself. */

/* The lane's next block, or NULL. The size is whole pages, and always the same for one file. */
struct block *stock_take(const struct lane *lane, size_t size_bytes);
/* For a block of that size that one from the stock replaces. */
bool stock_return(struct block *block);

/* For the sampler; these use nothing of libc. */

bool stock_is_low(void);
void stock_tend(int trace_fd);
/* Unmaps all. Also for a forked child, whose stock is its parent's. */
void stock_clear(void);
