/* Where a store to a mapped file can raise SIGBUS although its space was claimed, the trace's
 * blocks are private memory instead, and are copied to the file from time to time.
 * Nothing here uses libc's state, so the sampler may call it. Callers have signals blocked. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The name of the file's file system if it is such a one; else NULL. */
const char *buffered_reason(int fd);
/* Drops all the pieces unwritten: they are a parent's, or those of a file that was left. */
void buffered_forget(void);

/* These give a negated error number on failure. */

/* The address of new memory that stands for this part of the file. */
long buffered_add(uint64_t offset, size_t size_bytes);
/* Writes the piece that begins here, if there is one, for the last time. */
long buffered_finish(int fd, const void *start);
/* Writes every piece that has changed. */
long buffered_write(int fd);

/* True for one caller at a time: every few ms at first, and later once a second. */
bool buffered_is_due(uint64_t now_ns);
