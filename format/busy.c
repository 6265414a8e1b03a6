/* Sweeps each device's work in the order of its starts. */
#include "format/busy.h"

struct piece {
    uint64_t device, start_ns;
    uint64_t end_ns, launch_ns;
    uint32_t origin, state;
};

void busy_add(struct spool **spool, const struct catalog *catalog, const struct detail *detail,
              uint32_t origin)
{
    const struct work *work = detail->work.work;
    const struct function *name = catalog_function(catalog, work->name);
    if (name->type == NAME_WAIT)
        return;
    if (!*spool)
        *spool = spool_create(sizeof(struct piece), true);
    /* A template's name has its return type first. */
    const char *bare = name->name + (g_str_has_prefix(name->name, "void ") ? strlen("void ") : 0);
    spool_add(*spool, &(struct piece){ work->device, work->start_ns, work->end_ns,
                                       detail->work.launch_depth ? detail->time_ns : 0, origin,
                                       name->type != NAME_KERNEL        ? STATE_COPIES
                                       : g_str_has_prefix(bare, "nccl") ? STATE_COMMUNICATION
                                                                        : STATE_COMPUTE });
}

bool busy_finish(struct spool **place, void (*take)(void *context, const struct spell *spell),
                 void *context, GError **error)
{
    AUTO_SPOOL *pieces = g_steal_pointer(place);
    if (!pieces || !spool_close(pieces, error))
        return !pieces;
    uint64_t until_ns[DEVICE_STATES] = { 0 }, now_ns = 0, count = spool_count(pieces);
    for (uint64_t i = 0; i < count; i++) {
        struct piece piece = *(const struct piece *)spool_at(pieces, i);
        const struct piece *next = i + 1 < count ? spool_at(pieces, i + 1) : NULL;
        next = next && next->device == piece.device ? next : NULL;
        now_ns = piece.start_ns;
        until_ns[piece.state] = MAX(until_ns[piece.state], piece.end_ns);
        until_ns[STATE_IDLE] = next ? next->start_ns : 0;
        for (enum device_state state = 0; state < DEVICE_STATES; state++) {
            uint64_t to_ns = next ? MIN(until_ns[state], next->start_ns) : until_ns[state];
            if (to_ns > now_ns)
                take(context,
                     &(struct spell){ (uint32_t)piece.device, state, now_ns, to_ns,
                                      next ? next->origin : 0, next ? next->launch_ns : 0 });
            now_ns = MAX(now_ns, to_ns);
        }
        if (!next)
            memset(until_ns, 0, sizeof until_ns);
    }
    return true;
}
