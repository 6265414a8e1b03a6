/* An output file that appears whole or not at all, even if we are interrupted. One at a time. */
#pragma once

#include "format/error.h"

#include <stdio.h>

struct destination {
    FILE *file;
    char *path;
    char *temporary; /* NULL for stdout, a pipe or a device */
};

/* "-" is stdout. Refuses to replace a trace, unless that is the purpose. */
bool destination_open(struct destination *destination, const char *path, bool replaces_trace,
                      GError **error);
/* Fails if it is a terminal. */
bool destination_check_binary(const struct destination *destination, GError **error);
/* With `durably`, the data reaches the disk before the name does. */
bool destination_commit(struct destination *destination, bool durably, GError **error);
/* Removes what was not committed. */
void destination_deinit(struct destination *destination);
#define AUTO_DESTINATION __attribute__((cleanup(destination_deinit))) struct destination
