/* Turns TRACE_OUTPUT into a new file. */
#pragma once

#include "runtime/text.h"

/* Creates the file and any missing folders, and never opens a file that exists. Returns its
 * descriptor or a negated error number; either way `path` is the absolute path tried. */
int output_create(const char *pattern, struct text *path);
