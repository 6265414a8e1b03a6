/* Sorts device work by correlation id. The collector has widened the ids, so they do not wrap. */
#include "format/join.h"

#include "format/spool.h"

#define LINK_EARLY 0x8000
#define LINK_DEPTH_BITS 0x7fff

struct join {
    struct spool *spool;
    uint16_t *links; /* the launch's depth, or 0; and LINK_EARLY */
    uint64_t last_serial;
    GHashTable *devices; /* context -> 1 + device, since a wait names only its context */
    uint32_t last_context;
    struct work current;
};

struct join *join_create(uint64_t last_serial)
{
    struct join *join = g_new0(struct join, 1);
    join->spool = spool_create(sizeof(struct work), true);
    join->last_serial = last_serial;
    join->devices = g_hash_table_new(NULL, NULL);
    join->last_context = WORK_NONE;
    return join;
}

void join_destroy(struct join *join)
{
    spool_clear(&join->spool);
    g_hash_table_unref(join->devices);
    g_free(join->links);
    g_free(join);
}

/* A kernel's other times are 0, or 1 more than their distance from its start or its end. */
static void take_kernel(struct work *work, const uint64_t *details)
{
    for (size_t i = 0; i < 3; i++) {
        work->kernel.grid[i] = (uint32_t)details[i];
        work->kernel.block[i] = (uint32_t)details[3 + i];
    }
    work->kernel.static_shared_bytes = (uint32_t)details[6];
    work->kernel.dynamic_shared_bytes = (uint32_t)details[7];
    work->kernel.registers = (uint32_t)details[8];
    work->kernel.local_bytes = (uint32_t)details[9];
    work->kernel.local_total_bytes = details[10];
    work->kernel.completed_ns = details[11] ? work->end_ns + (details[11] - 1) : 0;
    work->kernel.queued_ns = details[12] ? work->start_ns - (details[12] - 1) : 0;
    work->kernel.submitted_ns = details[13] ? work->start_ns - (details[13] - 1) : 0;
}

void join_add(struct join *join, const struct function *name, const uint64_t *operands)
{
    const uint64_t *details = operands + WORK_DETAILS;
    struct work work;
    memset(&work, 0, sizeof work);
    work.correlation = operands[WORK_CORRELATION];
    work.start_ns = operands[WORK_START_NS];
    work.end_ns = work.start_ns + operands[WORK_LENGTH_NS];
    work.name = name->index;
    work.device = (uint32_t)operands[WORK_DEVICE];
    work.context = (uint32_t)operands[WORK_CONTEXT];
    work.stream = (uint32_t)operands[WORK_STREAM];
    work.graph = (uint32_t)operands[WORK_GRAPH];
    work.graph_node = operands[WORK_GRAPH_NODE];
    if (name->type == NAME_KERNEL)
        take_kernel(&work, details);
    else if (name->type == NAME_COPY)
        work.copy = (__typeof__(work.copy)){ details[0], (uint32_t)details[1], (uint32_t)details[2],
                                             (uint32_t)details[3], (uint32_t)details[4] };
    else if (name->type == NAME_MEMSET)
        work.memset =
            (__typeof__(work.memset)){ details[0], (uint32_t)details[1], (uint32_t)details[2] };
    else if (name->type == NAME_WAIT)
        work.wait.event = (uint32_t)details[0];
    else
        work.memory = (__typeof__(work.memory)){ details[0], details[1], details[2] };

    if (name->type < NAME_WAIT && work.context != join->last_context) {
        join->last_context = work.context;
        g_hash_table_insert(join->devices, GUINT_TO_POINTER(work.context),
                            GUINT_TO_POINTER(work.device + 1));
    }
    spool_add(join->spool, &work);
}

bool join_close(struct join *join, GError **error)
{
    bool done = spool_close(join->spool, error);
    join->links = g_new0(uint16_t, join_count(join));
    return done;
}

uint64_t join_count(const struct join *join)
{
    return spool_count(join->spool);
}

const struct work *join_at(struct join *join, uint64_t index)
{
    const struct work *work = spool_at(join->spool, index);
    if (work->device != WORK_NONE)
        return work;
    join->current = *work;
    join->current.device =
        GPOINTER_TO_UINT(g_hash_table_lookup(join->devices, GUINT_TO_POINTER(work->context))) - 1;
    return &join->current;
}

uint64_t join_find(struct join *join, uint64_t correlation, uint64_t *first)
{
    if (!correlation)
        return 0;
    uint64_t end = *first = spool_find(join->spool, correlation);
    while (end < join_count(join) && !join->links[end] &&
           ((const struct work *)spool_at(join->spool, end))->correlation == correlation)
        end++;
    return end - *first;
}

bool join_is_linked(const struct join *join, uint64_t index)
{
    return join->links[index];
}

struct launched_work join_link(struct join *join, uint64_t index, const struct work *work,
                               size_t launch_depth, uint64_t launch_ns)
{
    uint16_t *link = &join->links[index];
    if (launch_depth)
        *link = (uint16_t)(MIN(launch_depth, LINK_DEPTH_BITS) |
                           (work->start_ns < launch_ns ? LINK_EARLY : 0));
    return (struct launched_work){ work, join->last_serial + index + 1, *link & LINK_DEPTH_BITS,
                                   *link & LINK_EARLY };
}
