/* Snapshots that the program asks for, or that something slow sets off (TRACE_SNAPSHOT). */
#pragma once

#include "runtime/include/fntrace.h"

#include <stdbool.h>

/* Something has the name that TRACE_SNAPSHOT gives. */
void snapshot_note_match(void);
/* A watched function or scope has ended. */
void snapshot_consider(uint64_t duration_ns);
/* An activity begins or, with no name, ends. */
void snapshot_note_activity(uint64_t id, const struct fntrace_text_ *name);
/* As fntrace_snapshot and fntrace_save. */
int snapshot_now(void);
int snapshot_save(const char *path);
/* At exit: says so if TRACE_SNAPSHOT matched nothing. */
void snapshot_finish(void);
