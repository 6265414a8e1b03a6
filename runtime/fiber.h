/* Fibers: stacks that a program switches between. Each has a lane of its own.
 *
 * A stack given to makecontext is known by its addresses, so no switch needs to be announced. Its
 * lane is never a thread's current one, since the fiber may move on to another thread unseen. */
#pragma once

#include "runtime/include/fntrace.h"
#include "runtime/lane.h"

struct fiber;

extern bool fibers_exist;

/* Takes note of a context that makecontext has just prepared. */
void fiber_add(const ucontext_t *context);
/* The live fiber whose stack holds `sp`, or NULL. */
struct fiber *fiber_at(uintptr_t sp);
/* NULL if the recording had to stop. */
struct lane *fiber_lane(struct fiber *fiber);
/* The fiber's outermost call has returned to `call_site`. */
void fiber_note_return(struct fiber *fiber, uintptr_t call_site);

void fiber_switch(struct fntrace_fiber *fiber);
void fiber_end(struct fntrace_fiber *fiber);
