/* Call paths, merged into a tree of numbered nodes. A node's number is above its parent's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PATH_ROOT 0
/* In place of a function: calls left out of a path that is too deep, or of a tree too large. */
#define PATH_ELISION UINT32_MAX
/* Deeper paths keep this many outermost calls, an elision, and their last two calls. */
#define PATH_DEPTH_LIMIT 256
/* With this many nodes, a new path is only an elision and its last call. */
#define PATH_NODE_LIMIT 800000

struct path_node {
    uint32_t parent, function;
};

struct paths {
    struct path_node *nodes;
    uint32_t count;
    uint32_t *slots; /* node numbers, hashed by parent and function */
    size_t slot_count;
    bool too_deep, too_many;
};

void paths_init(struct paths *paths);
void paths_deinit(struct paths *paths);
uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function);
