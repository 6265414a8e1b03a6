/* What `open` shares with `convert`. */
#pragma once

#include "tools/view/command.h"

extern struct convert_options {
    char *output, *format;
    gint64 max_slices;
} convert_options;

/* clang-format off */
#define CONVERT_OPTIONS \
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &convert_options.output, \
      "the file to write or replace; - is stdout (default: TRACE.pftrace or TRACE.json)", "FILE" }, \
    { "format", 0, 0, G_OPTION_ARG_STRING, &convert_options.format, \
      "perfetto (default) or chrome", "FORMAT" }, \
    { "max-slices", 0, 0, G_OPTION_ARG_INT64, &convert_options.max_slices, \
      "merge the shortest calls to keep within N slices; 0 keeps all (default: 2000000)", "N" }
/* clang-format on */

/* Opens the run and writes its timeline. The caller frees `path`, even after a failure. */
bool convert(struct invocation *invocation, char **path, GError **error);
