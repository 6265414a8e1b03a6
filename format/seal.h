/* Writes a trace again in its sealed form: events compressed, names stored, all checksummed. */
#pragma once

#include "format/trace.h"

#include <stdio.h>

/* Takes `ended_ns`, the wait status and the snapshot reason from the trace; a snapshot leaves out
 * the blocks begun after `ended_ns`. `out` must be seekable; write errors are left in it. */
void trace_seal(struct trace *trace, const struct catalog *catalog, FILE *out);
