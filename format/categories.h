/* The bits of TRACE_FILTER and their names. */
#pragma once

#include <stdint.h>

#define CATEGORY_FUNCTIONS 1ULL
#define CATEGORY_CUDA_API (1ULL << 1)
#define CATEGORY_GPU (1ULL << 2)
#define CATEGORY_MEMORY (1ULL << 3)
#define CATEGORY_COUNTERS (1ULL << 4)
#define CATEGORY_NVTX (1ULL << 5)
#define CATEGORY_WAITS (1ULL << 6)
/* Keeps a filter from being 0 while its bits are known only by the program's names for them. */
#define CATEGORY_BY_NAME (1ULL << 15)
#define FIRST_USER_BIT 16
#define CATEGORY_USER (UINT64_MAX << FIRST_USER_BIT)

/* Programs that are shorter than this do not pay for sampling `counters` and `waits`. */
#define SAMPLING_DELAY_NS 100000000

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
    { "cuda-api", CATEGORY_CUDA_API },
    { "gpu", CATEGORY_GPU },
    { "memory", CATEGORY_MEMORY },
    { "counters", CATEGORY_COUNTERS },
    { "nvtx", CATEGORY_NVTX },
    { "waits", CATEGORY_WAITS },
    { "user", CATEGORY_USER },
    { "user:*", CATEGORY_BY_NAME },
    { "none", 0 },
    { 0 },
};
