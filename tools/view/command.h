/* What trace-view's commands share: their options, opening the run, and messages. */
#pragma once

#include "format/run.h"

struct invocation;

struct command {
    const char *name;
    const char *summary; /* NULL for one that only the runtime uses */
    const char *example;
    const GOptionEntry *options;
    bool takes_one_run; /* and so has --all */
    bool (*run)(struct invocation *invocation, GError **error);
};

struct invocation {
    char **paths;
    gboolean all;
    struct run run; /* empty until the command opens it */
};

extern const struct command convert_command, summary_command, tree_command, info_command,
    seal_command, snapshot_command, offsets_command;

/* Opens the run that the user named, says which if there was a choice, and names its functions. */
bool invocation_open(struct invocation *invocation, GError **error);

/* A line on stderr. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);

/* Finds an option's value in a NULL-ended list, whatever its case. No value means the first. */
bool choose(const char *option, const char *value, const char *const *choices, int *index,
            GError **error);
