/* Changes calls of the hooks in the program's code, and changes them back. Each change is one
 * store that leaves an instruction of the same length, so other threads may run meanwhile. */
#pragma once

#include "runtime/module.h"

/* One caller at a time, who runs in the module that it changes. */
struct edit {
    struct segment text;
    uintptr_t open_page; /* made writable by us; or 0 */
    size_t changes;
    bool is_refused;
};

bool code_begin(struct edit *edit, uintptr_t address);
/* `last` is the last byte of what may be a call of a hook. */
void code_drop_call(struct edit *edit, uintptr_t last);
/* Turns the function's jumps to the exit hook into returns. */
void code_drop_jumps(struct edit *edit, uintptr_t function);
/* False if the system forbids changing code, or the limit of changes is reached. */
bool code_end(struct edit *edit);

bool code_is_changed(void);
/* Takes the loader's lock. False if some calls could not be put back. */
bool code_restore(void);
