/* A thread of the runtime's own. It is made with clone, unknown to libc: making it takes no lock
 * and no malloc, it does not keep the process alive, and libc and libstdc++ stay on their
 * single-threaded fast paths. It may use no thread-local storage, and so nothing of libc. */
#pragma once

#include "runtime/guest.h"

struct worker {
    int tid; /* the kernel clears it when the thread has left its stack */
    int last_tid;
    uint64_t identity; /* user and group that the thread runs as */
};

/* The caller is shielded, so the thread takes no signal. Returns as SYS does. */
long worker_start(struct worker *worker, void *stack_top, int (*body)(void *));
/* For a thread that is leaving: waits until the kernel no longer counts it. */
void worker_await_removal(struct worker *worker);
void worker_nap(void);

static inline uint64_t worker_identity(void)
{
    return (uint64_t)SYS(geteuid) << 32 | (uint64_t)SYS(getegid);
}
