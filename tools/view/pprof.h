/* A profile for pprof: calls, wall time and GPU time by call path. */
#pragma once

#include "tools/view/branches.h"

#include <stdio.h>

/* Write errors are left in `out`. */
void pprof_write(const struct run *run, const struct branches *branches, FILE *out);
