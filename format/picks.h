/* Tracks and calls that one replay picks out for the next, by their place in the stream. */
#pragma once

#include "format/run.h"

/* A track's number and a call's count from 1 within the process and the track, so they hold even
 * if a running program adds to its trace. */
struct pick {
    const struct trace *trace;
    uint64_t track, call;
};

static inline void pick_next_track(struct pick *place, const struct track *track)
{
    *place = (struct pick){ track->trace, place->trace == track->trace ? place->track + 1 : 1, 0 };
}

/* This one holds even if blocks are skipped. */
static inline struct pick pick_of_track(const struct track *track)
{
    return (struct pick){ track->trace, track->serial, track->kind };
}

/* For sorting, and for bsearch. */
int pick_compare(const void *a, const void *b);

/* Each gives sorted picks, or fails if there are none. Calls are counted by their enters. */
GArray *picks_of_threads(struct run *run, char *const *threads, GError **error);
GArray *picks_of_argument(struct run *run, const char *condition, GError **error);
