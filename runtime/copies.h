/* A process may hold several copies of the runtime: one linked statically, one preloaded, one in
 * a plugin. The first in load order leads. It alone records, and the others pass everything on. */
#pragma once

#include "runtime/guest.h"
#include "runtime/include/fntrace.h"

#include <pthread.h>

/* Every way into the runtime. Changing it changes ENTRY_POINTS_VERSION. */
struct entry_points {
    void (*enter)(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
    void (*exit)(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
    void (*note_jump)(void);
    void (*fiber_add)(const ucontext_t *context);
    void (*fiber_switch)(struct fntrace_fiber *fiber);
    void (*fiber_end)(struct fntrace_fiber *fiber);
    int (*snapshot)(void);
    void (*note_unload)(void);
    void (*note_name)(pthread_t thread, const char *name);
    void (*step_aside)(void);
    void (*step_back)(void);
};

extern const struct entry_points *copies_known_leader;
/* The program's calls to dlclose reach ours. */
extern bool copies_see_dlclose;

const struct entry_points *copies_elect(void);
/* copies_leader, for the wrappers in libfntrace-hooks.a. */
EXPORTED const struct entry_points *fntrace_entry_points(void);

static inline const struct entry_points *copies_leader(void)
{
    const struct entry_points *leader = LOAD(copies_known_leader);
    return likely(leader) ? leader : copies_elect();
}

/* From the constructor. True if this copy leads; it then cannot be unloaded. */
bool copies_settle(void);
