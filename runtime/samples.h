/* The sampler's lanes. Writing to them uses nothing of libc, and a failure only loses samples. */
#pragma once

#include "runtime/names.h"

/* These two are called by a thread of the program, while there is no sampler. */
void samples_reset(void);
bool samples_open(int trace_fd);

void samples_checkpoint(void);
/* What follows is of this moment. */
void samples_begin(void);
void samples_put_gauge(const struct name *name, int64_t value);
/* `stage` may be NULL. */
void samples_put_cpu(const struct name *stage, enum cpu_owner owner, int tid, uint64_t user_us,
                     uint64_t system_us);
/* False if they are lost. */
bool samples_put_switches(const uint64_t *operands, size_t count);
