/* What trace-view's commands share: their options, opening the run, and messages. */
#pragma once

#include "format/selection.h"

struct invocation;

struct command {
    const char *name;
    const char *summary; /* NULL for one that only the runtime uses */
    const char *example;
    const GOptionEntry *options;
    bool takes_one_run; /* and so has --all and the options that select */
    bool (*run)(struct invocation *invocation, GError **error);
};

struct invocation {
    char **paths;
    gboolean all;
    struct selection_request request;
    struct run run; /* empty until the command opens it */
};

extern const struct command convert_command, summary_command, tree_command, info_command,
    seal_command, snapshot_command, rules_command;

extern const struct command open_command, replay_command, slowest_command, diff_command,
    export_command, report_command, steps_command, control_command, exclude_command;

/* Opens the run that the user named, says which if there was a choice, names its functions, and
 * applies the selection. */
bool invocation_open(struct invocation *invocation, GError **error);
/* As invocation_open, for another run. */
bool invocation_open_at(const struct invocation *invocation, char *const *paths, struct run *run,
                        GError **error);
/* The options that fill the invocation's request. */
GOptionGroup *invocation_options(struct invocation *invocation);
void invocation_deinit(struct invocation *invocation);

/* A line on stderr. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);

/* A line on stdout, with nothing in it that a terminal would act on. */
G_GNUC_PRINTF(1, 2) void print_line(const char *format, ...);

/* Finds an option's value in a NULL-ended list, whatever its case. No value means the first. */
bool choose(const char *option, const char *value, const char *const *choices, int *index,
            GError **error);
