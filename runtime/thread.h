/* Ties threads to their lanes, from a thread's first hook to its end. */
#pragma once

#include "runtime/lane.h"

#include <pthread.h>

void threads_init(void);
/* Gives the calling thread its lane. NULL if the recording had to stop. */
struct lane *thread_attach(void);
/* The calling thread's own lane, which is not the current one on a fiber. May be &lane_none. */
struct lane *thread_own_lane(void);
/* In a forked child: if a signal handler forked it, an interrupted hook will go on, and must not
 * write to the parent's file. */
void thread_leave_parent(void);
void thread_note_name(pthread_t thread, const char *name);
/* The process is exiting: records what the threads will not get to say themselves. */
void threads_finish(void);
