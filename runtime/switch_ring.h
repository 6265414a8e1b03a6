/* The kernel's records of one thread's context switches, from perf_event_open(2). For the sampler:
 * nothing here uses libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct switch_ring {
    struct perf_event_mmap_page *header; /* NULL unless it is open */
    size_t pages;                        /* of records, after the header's page; a power of two */
    int tid;
    unsigned switches; /* draining adds to it */
};

/* Returns 0 or a negated error number. It keeps no descriptor, and a forked child has no copy. */
long switch_ring_open(struct switch_ring *ring, size_t pages);
/* Moves its records into the trace. True if it has proved too small, and may be replaced now. */
bool switch_ring_drain(struct switch_ring *ring);
/* Drains it first. */
void switch_ring_close(struct switch_ring *ring);
