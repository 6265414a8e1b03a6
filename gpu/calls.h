/* CUDA's runtime and driver calls. CUPTI reports each on its own thread, so it goes straight into
 * that thread's lane, beneath the function that made it. */
#pragma once

#include "gpu/library.h"

/* Learns the calls by their names, since each release of CUDA adds some. */
void calls_learn(void);
/* Has CUPTI report the calls that this mask and level need. None is ever turned off again: one that
 * is in progress would lose its end. */
void calls_enable(uint64_t mask, uint32_t level);
void CUPTIAPI calls_take(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void *data);
