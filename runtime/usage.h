/* What the machine, the process and its threads have used, from the kernel. Only usage_prepare
 * uses anything of libc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Files of /proc, which stay open since the program may change its root. */
struct usage {
    int machine, status, memory, tasks;
};

/* Defines the names that sampling needs. */
bool usage_prepare(void);
bool usage_open(struct usage *usage);
/* False once the program runs as another user or group, or has no thread left. */
bool usage_program_is_unchanged(const struct usage *usage, uint64_t identity);
void usage_sample(const struct usage *usage);
bool usage_of_thread(int tid, uint64_t *user_us, uint64_t *system_us);
