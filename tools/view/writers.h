/* The timeline formats. Write errors are left in `out`. */
#pragma once

#include "tools/view/slices.h"

#include <stdio.h>

struct timeline *perfetto_create(const struct run *run, FILE *out);
struct timeline *chrome_create(const struct run *run, FILE *out);
