/* The bits of TRACE_FILTER and their names. */
#pragma once

#include <stdint.h>

#define CATEGORY_FUNCTIONS 1ULL
#define CATEGORY_USER (UINT64_MAX << 16)

#define LEVEL_FUNCTIONS 2
#define LEVEL_QUIET 3

struct named_value {
    const char *name;
    uint64_t value;
};

/* Wider masks come first, so that the first match describes a filter best. */
static const struct named_value category_names[] = {
    { "all", UINT64_MAX },
    { "functions", CATEGORY_FUNCTIONS },
    { "cuda-api", 1 << 1 },
    { "gpu", 1 << 2 },
    { "memory", 1 << 3 },
    { "counters", 1 << 4 },
    { "nvtx", 1 << 5 },
    { "waits", 1 << 6 },
    { "user", CATEGORY_USER },
    { "none", 0 },
    { 0 },
};
