/* Records the libc calls that block, for libfntrace-waits.so. Each is a scope of the kind "wait".
 * Only a thread that has made a traced call records them, so they never start a trace. */
#pragma once

#include "runtime/guest.h"

/* It lies in the frame of the function that takes the call's place. */
struct blocking {
    const char *name, *key; /* literals; `key` may be NULL */
    uint64_t value;
    uintptr_t sp; /* of the function that made the call */
    /* These start as 0, and stay so if the call is not recorded. */
    struct lane *lane;
    uint64_t token, start_ticks;
};

/* With a `frame`, the call is about to block, and is written at once. Without, it is only timed,
 * and written at its end if it did block. */
void blocking_begin(struct blocking *call, const void *frame);
void blocking_end(const struct blocking *call);

/* The call that is being timed, if it has a lane. That lane's gate is stale, so that the first hook
 * of a signal handler comes here, with the gate held, and writes the wait so far. */
extern THREAD_LOCAL struct blocking blocking_timed;
void blocking_interrupt(void);
