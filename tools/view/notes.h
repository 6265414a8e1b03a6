/* What a reader of any figure should know: what was lost, cut off, repaired or left unnamed. */
#pragma once

#include "format/run.h"

#define note(notes, ...) g_ptr_array_add(notes, g_strdup_printf(__VA_ARGS__))

/* How the process ended, in a few words. */
char *notes_ending(const struct trace *trace);
bool notes_ended_early(const struct trace *trace);
/* Lines of text. Call it after the replay, which is when most damage is found. */
GPtrArray *notes_collect(const struct run *run);
void notes_add_stalls(GPtrArray *notes, uint64_t stalls);
/* Prints them on stderr. */
void notes_say(const GPtrArray *notes);
