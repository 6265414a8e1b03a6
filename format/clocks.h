/* Puts the files of a run on one clock.
 *
 * The processes of one boot share CLOCK_MONOTONIC, and keep their distances exactly. Other hosts
 * are placed by the time of day at which their first process began. */
#pragma once

#include "format/run.h"

/* Sets each trace's shift, and the run's start. The traces must be oldest first. */
void clocks_align(struct run *run);

/* A sink that adds to every time. */
struct shifter {
    struct sink sink;
    struct sink *next;
    const struct catalog *catalog;
    uint64_t shift_ns;
};

struct sink *shifter_init(struct shifter *shifter, uint64_t shift_ns, const struct catalog *catalog,
                          struct sink *next);
