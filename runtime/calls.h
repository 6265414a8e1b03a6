/* The general path of the hooks. The arguments are the fields of struct call. */
#pragma once

#include "runtime/guest.h"

EXPORTED void fntrace_enter(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
EXPORTED void fntrace_exit(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);

/* The same, in this copy of the runtime whichever copy the names above bind to. */
void calls_enter(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
void calls_exit(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
/* The calling thread is about to leave some of its calls without their exit hooks. */
void calls_note_jump(void);
