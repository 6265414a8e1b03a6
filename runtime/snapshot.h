/* Snapshots that the program asks for, or that a slow call sets off (TRACE_SNAPSHOT). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The offsets of the functions in one module that TRACE_SNAPSHOT names. */
struct watch_list {
    uint64_t *offsets;
    size_t count;
};

void snapshot_find_watched(struct watch_list *list, const char *module_path);
bool snapshot_watches(const struct watch_list *list, uint64_t offset);
/* A watched function has returned. */
void snapshot_consider(uint64_t duration_ns);
/* As fntrace_snapshot. */
int snapshot_now(void);
/* At exit: says so if TRACE_SNAPSHOT matched no function. */
void snapshot_finish(void);
