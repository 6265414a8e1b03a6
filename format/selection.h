/* The part of a run that the user asks about. run_replay applies it, for every view. */
#pragma once

#include "format/picks.h"

/* As typed; NULL and 0 select all. The lists end with NULL, and any one of their items will do. */
struct selection_request {
    char **processes; /* pids, or programs' names */
    char **ranks;
    char **threads; /* tids, or names */
    char *from, *to;
    char *steps, *epochs; /* ranges */
    char *step_name;      /* the function, scope or NVTX range whose calls are the steps */
    char **functions;     /* these calls alone */
    char **under;         /* these, with all that they call */
    char *where;          /* KEY=VALUE: the calls with that argument, with all that they call */
    int depth;
    char *min_duration;
};

/* Processes that are not selected leave the run, and the others have their time in their trace. */
struct selection {
    bool has_window, is_whole_steps;
    GArray *tracks, *calls; /* struct pick: those of `threads` and of `where`; or NULL */
    char **functions, **under;
    size_t depth; /* SIZE_MAX for any */
    uint64_t min_ns;
    bool has_passed, has_counted, has_clipped; /* what the replays have met */
};

static inline bool selection_picks_calls(const struct selection *selection)
{
    return selection->functions || selection->under || selection->calls || selection->min_ns;
}

/* The functions must have their names. Fails if any part of the request finds nothing. */
bool run_select(struct run *run, const struct selection_request *request, GError **error);
void selection_destroy(struct selection *selection);

/* Fails, with a suggestion, unless something in the run has that name. It may have to replay. */
bool run_check_name(struct run *run, const char *pattern, GError **error);
