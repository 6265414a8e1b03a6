/* Watches the context switches of the threads that have a lane. All but switches_reset is for the
 * sampler, and uses nothing of libc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Forgets the parent's, in a forked child. */
void switches_reset(void);
/* Does what is due by `now_ns`, and returns when there is more to do; UINT64_MAX for never. */
uint64_t switches_tend(uint64_t now_ns);
/* Some threads still wait for their turn to be watched. */
bool switches_lag(void);
/* Writes the last records, and gives all back to the kernel. */
void switches_stop(void);
