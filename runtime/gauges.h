/* What the program has asked the sampler to look at: its gauges, and the stages of its threads. */
#pragma once

#include "runtime/names.h"

int gauges_add(uint32_t level, uint64_t mask, const char *name, const volatile void *pointer,
               size_t size_bytes);
void gauges_remove(const volatile void *pointer);
void gauges_join_stage(const char *name);
/* Defines their names in the present file. */
void gauges_prepare(void);

/* These use nothing of libc. */
bool gauges_exist(void);
void gauges_sample(void);
/* NULL if the thread is in none. */
const struct name *gauges_stage_of(int tid);
