/* The general path of the hooks. The arguments are the fields of struct call. */
#pragma once

#include "runtime/lane.h"

EXPORTED void fntrace_enter(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
EXPORTED void fntrace_exit(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);

/* The same, in this copy of the runtime whichever copy the names above bind to. */
void calls_enter(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
void calls_exit(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
/* For an event that is no call, made by the function whose stack pointer is `sp`: holds the gate of
 * its lane, whose top frame is then that function's or a caller's. NULL if nothing is recorded. */
struct lane *calls_visit(uintptr_t sp);
/* Ends the calls that cannot be ancestors of that function. */
void calls_repair(struct lane *lane, uintptr_t sp);
/* The calling thread is about to leave some of its calls without their exit hooks. */
void calls_note_jump(void);
