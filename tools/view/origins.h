/* A sink that only follows the open calls, for a table of details to know where each came from. */
#pragma once

#include "format/run.h"
#include "tools/view/paths.h"

/* Embed it, and set `sink.take_detail` and `end_process`. */
struct origins {
    struct sink sink;
    /* After each process's last detail. */
    bool (*end_process)(struct origins *origins, GError **error);
    const struct trace *trace;
    struct catalog *catalog;
    GArray *stack;
    GError *error;
};

bool origins_replay(struct origins *origins, struct run *run, GError **error);
/* The innermost function or scope, which a CUDA call is not; FUNCTION_UNKNOWN if there is none. */
uint32_t origins_site(const struct origins *origins);
/* The node of the open calls. */
uint32_t origins_path(struct origins *origins, struct paths *paths);
