/* The tree of a run's call paths with their figures, ready to be walked from PATH_ROOT. */
#pragma once

#include "tools/view/profile.h"

/* A row's total and GPU time are the sums of those below it, so that elided paths add up too. */
struct branches {
    struct paths paths;
    struct profile profile;
    struct catalog *catalog;
    uint32_t *first_child, *next_sibling; /* by node, the heaviest first; 0 ends them */
    bool by_gpu, is_inverted;
};

bool branches_init(struct branches *branches, struct run *run, GError **error);
void branches_deinit(struct branches *branches);
#define AUTO_BRANCHES __attribute__((cleanup(branches_deinit))) struct branches

/* Makes it the tree of the callers of a function, with the figures of that function's calls. */
void branches_invert(struct branches *branches, const char *pattern);
/* Links the host's calls or, `by_gpu`, the device work and the paths that launched it. */
void branches_link(struct branches *branches, bool by_gpu);
const struct function *branches_function(const struct branches *branches, uint32_t node);
/* Says what had to be shortened. */
void branches_add_notes(const struct branches *branches, GPtrArray *notes);

static inline uint64_t branches_weight(const struct branches *branches, uint32_t node)
{
    const struct row *row = &branches->profile.rows[node];
    return branches->by_gpu ? row->gpu_ns : row->total_ns;
}
