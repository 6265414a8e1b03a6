/* Finds and adds the nodes of the call tree. It is called for every call, hence no GHashTable. */
#include "tools/view/paths.h"

#include <glib.h>

#define FIRST_SLOTS 1024

static uint32_t *slot_of(const struct paths *paths, uint32_t parent, uint32_t function)
{
    size_t at = (((uint64_t)parent << 32 | function) * 0x9e3779b97f4a7c15ULL) >> 40;
    for (;; at++) {
        uint32_t *slot = &paths->slots[at & (paths->slot_count - 1)];
        const struct path_node *node = &paths->nodes[*slot];
        if (!*slot || (node->parent == parent && node->function == function))
            return slot;
    }
}

static void resize(struct paths *paths, size_t slot_count)
{
    g_free(paths->slots);
    paths->slots = g_new0(uint32_t, slot_count);
    paths->slot_count = slot_count;
    paths->nodes = g_renew(struct path_node, paths->nodes, slot_count / 2);
    for (uint32_t i = 1; i < paths->count; i++)
        *slot_of(paths, paths->nodes[i].parent, paths->nodes[i].function) = i;
}

void paths_init(struct paths *paths)
{
    *paths = (struct paths){ .count = 1 };
    resize(paths, FIRST_SLOTS);
    paths->nodes[PATH_ROOT] = (struct path_node){ 0 };
}

void paths_deinit(struct paths *paths)
{
    g_free(paths->nodes);
    g_free(paths->slots);
}

static uint32_t find_or_add(struct paths *paths, uint32_t parent, uint32_t function)
{
    if (paths->count == paths->slot_count / 2)
        resize(paths, paths->slot_count * 2);
    uint32_t *slot = slot_of(paths, parent, function);
    if (!*slot) {
        *slot = paths->count++;
        paths->nodes[*slot] = (struct path_node){ parent, function };
    }
    return *slot;
}

uint32_t paths_child(struct paths *paths, uint32_t parent, uint32_t function)
{
    uint32_t node = *slot_of(paths, parent, function);
    if (G_LIKELY(node))
        return node;
    if (paths->count >= PATH_NODE_LIMIT) {
        paths->too_many = true;
        parent = find_or_add(paths, PATH_ROOT, PATH_ELISION);
        if (function == PATH_ELISION)
            return parent;
    }
    return find_or_add(paths, parent, function);
}
