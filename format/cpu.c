/* Sorts samples by owner and time, and takes their differences. */
#include "format/cpu.h"

struct sample {
    uint64_t owner, time_ns;
    uint64_t user_ns, all_ns, stage;
};

void cpu_add(struct spool **samples, const struct detail *detail)
{
    if (!*samples)
        *samples = spool_create(sizeof(struct sample), true);
    spool_add(*samples,
              &(struct sample){ (uint64_t)detail->cpu.owner << 32 | detail->cpu.tid,
                                detail->time_ns, detail->cpu.user_ns,
                                detail->cpu.user_ns + detail->cpu.system_ns, detail->name });
}

bool cpu_finish(struct spool **place, void (*take)(void *context, const struct cpu_use *use),
                void *context, GError **error)
{
    AUTO_SPOOL *samples = g_steal_pointer(place);
    if (!samples || !spool_close(samples, error))
        return !samples;
    struct sample last = { .owner = UINT64_MAX };
    for (uint64_t i = 0; i < spool_count(samples); i++) {
        struct sample now = *(const struct sample *)spool_at(samples, i);
        /* A sum that falls is that of another thread with the same id. */
        if (now.owner == last.owner && now.all_ns >= last.all_ns && now.time_ns > last.time_ns) {
            /* The sum is exact. The kernel only estimates its parts, and revises them. */
            uint64_t all_ns = now.all_ns - last.all_ns;
            now.user_ns = CLAMP(now.user_ns, last.user_ns, last.user_ns + all_ns);
            uint64_t user_ns = now.user_ns - last.user_ns;
            take(context, &(struct cpu_use){ (enum cpu_owner)(now.owner >> 32), (uint32_t)now.owner,
                                             (uint32_t)last.stage, last.time_ns, now.time_ns,
                                             user_ns, all_ns - user_ns });
        }
        last = now;
    }
    return true;
}
