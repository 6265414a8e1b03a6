/* A run: the files of a program and its children, with one catalog of their functions. */
#pragma once

#include "format/reader.h"

struct run {
    GPtrArray *traces; /* struct trace, by rank and then by age; never empty */
    struct catalog catalog;
    unsigned runs_passed_over;
    GPtrArray *skipped; /* messages about files in a folder that could not be opened */
    bool skipped_damage;
    /* When its first process began: on the run's clock, and by the time of day. */
    uint64_t start_ns, start_unix_ns;
    unsigned clocks;             /* more than one if its files come from several hosts or boots */
    struct selection *selection; /* NULL for all */
    struct progress progress;
};

/* Opens the newest run among these files and folders, or with `all` every file. No path means the
 * current folder. Call run_deinit even after a failure. */
bool run_init(struct run *run, char *const *paths, bool all, GError **error);
void run_deinit(struct run *run);
#define AUTO_RUN __attribute__((cleanup(run_deinit))) struct run

/* Gives what is selected, with the times of all processes on one clock. */
bool run_replay(struct run *run, struct sink *sink, GError **error);
/* The same, with no regard to a selection. */
bool run_replay_whole(struct run *run, struct sink *sink, GError **error);
/* The parts of run_replay_whole, for a caller that needs only some of the files. */
void run_begin_progress(struct run *run);
bool run_replay_file(struct run *run, struct trace *trace, struct sink *sink, GError **error);
void run_end_progress(struct run *run);
bool run_is_damaged(const struct run *run);

static inline struct trace *run_trace(const struct run *run, unsigned index)
{
    return run->traces->pdata[index];
}
