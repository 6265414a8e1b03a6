/* Patches hot calls of the hooks out of the program's code while they serve no purpose. Only calls
 * that were seen to reach a hook are changed, so a program pays for what it runs a lot. */
#pragma once

#include "runtime/lane.h"

/* With tracing off, hooks count this down, and come to the runtime when it is used up. */
extern EXPORTED THREAD_LOCAL int fntrace_idle_hooks;

/* Bits of enum patch_effect, for each file of the process. */
extern uint32_t patch_effects;

/* From the constructor of the leading copy, once the settings are read. */
void patch_init(void);
/* Whether all hooks may go: nothing is recorded until the program itself asks for that. */
bool patch_wants_all(void);
/* Whether those of quiet functions, and of functions that are left out, may go. */
bool patch_wants_quiet(void);

/* Tells of a hook that may go. Returns after how many more the thread should tell again. */
uint32_t patch_notice(const struct call *call);
/* Counts `weight` hooks off fntrace_idle_hooks, and tells of this one if that is used up. */
void patch_notice_at_times(const struct call *call, int weight);

/* Between these, nothing is patched out. */
void patch_hold(void);
void patch_release(void);
/* While held: puts every call back. */
void patch_undo(void);
