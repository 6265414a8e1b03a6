/* A table of gauges and of the threads that are in a stage, which needs no lock. */
#include "runtime/gauges.h"

#include "runtime/annotation.h"
#include "runtime/pool.h"
#include "runtime/sampler.h"
#include "runtime/samples.h"
#include "runtime/session.h"
#include "runtime/usage.h"

#include <errno.h>
#include <sys/uio.h>

#define SLOT_LIMIT 8192

struct slot {
    uintptr_t key;           /* a gauge's address or a thread's id; 0 while the slot is free */
    const struct name *name; /* stored last */
    uint64_t mask;
    uint32_t level;
    uint32_t size_bytes; /* 0 for a thread */
};

static struct slot *slots;
static uint32_t slots_used;
static THREAD_LOCAL const struct name *own_stage;

static int add(struct slot filled)
{
    SHIELDED;
    struct slot *none = NULL;
    if (!LOAD(slots))
        SWAP_IF(slots, none, memory_take(SLOT_LIMIT * sizeof *slots));
    for (uint32_t i = 0; slots && filled.name && i < SLOT_LIMIT; i++) {
        uintptr_t free = 0;
        if (LOAD(slots[i].key) || !SWAP_IF(slots[i].key, free, filled.key))
            continue;
        slots[i].mask = filled.mask;
        slots[i].level = filled.level;
        slots[i].size_bytes = filled.size_bytes;
        name_id(filled.name);
        STORE(slots[i].name, filled.name);
        for (uint32_t used = LOAD(slots_used); used <= i && !SWAP_IF(slots_used, used, i + 1);)
            continue;
        sampler_tend();
        sampler_wake();
        return 0;
    }
    return ENOSPC;
}

static void remove_key(uintptr_t key)
{
    for (uint32_t i = 0; i < LOAD(slots_used); i++) {
        if (LOAD(slots[i].key) == key) {
            STORE(slots[i].name, NULL);
            STORE(slots[i].key, 0);
        }
    }
}

int gauges_add(uint32_t level, uint64_t mask, const char *name, const volatile void *pointer,
               size_t size_bytes)
{
    if (!name || !pointer || size_bytes > sizeof(int64_t) || __builtin_popcountl(size_bytes) != 1)
        return EINVAL;
    if (!session_wants_calls())
        return 0;
    return add((struct slot){ (uintptr_t)pointer,
                              name_find(NAME_LABEL, text_of(name), text_of(NULL), 0), mask, level,
                              (uint32_t)size_bytes });
}

void gauges_remove(const volatile void *pointer)
{
    remove_key((uintptr_t)pointer);
}

/* The sampler would miss what the thread does before its first look, and after its last. */
static void put_own_time(const struct name *stage, int tid)
{
    uint64_t user_us, system_us;
    if (!fntrace_active(1, CATEGORY_COUNTERS) || !usage_of_thread(tid, &user_us, &system_us))
        return;
    struct lane *lane = annotation_visit(ARCH_CALLER_SP());
    if (!lane)
        return;
    uint64_t id = stage ? name_id(stage) : 0, step = stream_advance(lane, stream_now(lane));
    stream_append(lane, OP_CPU, step, id, CPU_THREAD, (uint64_t)tid, user_us, system_us);
    lane_leave(lane);
}

void gauges_join_stage(const char *name)
{
    if ((!name && !own_stage) || !session_wants_calls())
        return;
    int tid = (int)SYS(gettid);
    remove_key((uintptr_t)tid);
    own_stage = name ? name_find(NAME_LABEL, text_of(name), text_of(NULL), 0) : NULL;
    put_own_time(own_stage, tid);
    if (own_stage)
        add((struct slot){ .key = (uintptr_t)tid, .name = own_stage });
}

void gauges_prepare(void)
{
    for (uint32_t i = 0; i < LOAD(slots_used); i++) {
        const struct name *name = LOAD(slots[i].name);
        if (name)
            name_id(name);
    }
}

bool gauges_exist(void)
{
    return LOAD(slots_used);
}

void gauges_sample(void)
{
    for (uint32_t i = 0; i < LOAD(slots_used); i++) {
        const struct name *name = LOAD(slots[i].name);
        size_t size_bytes = slots[i].size_bytes;
        uint64_t bits = 0;
        /* Through the kernel, since the program may have unmapped it. */
        struct iovec to = { &bits, size_bytes }, from = { (void *)LOAD(slots[i].key), size_bytes };
        if (!name || !size_bytes || !(slots[i].mask & LOAD(session.settings.filter)) ||
            slots[i].level > session.settings.level ||
            SYS(process_vm_readv, SYS(gettid), &to, 1, &from, 1, 0) != (long)size_bytes)
            continue;
        unsigned spare = 64 - 8 * (unsigned)size_bytes;
        samples_put_gauge(name, (int64_t)(bits << spare) >> spare);
    }
}

const struct name *gauges_stage_of(int tid)
{
    for (uint32_t i = 0; i < LOAD(slots_used); i++) {
        if (LOAD(slots[i].key) == (uintptr_t)tid)
            return LOAD(slots[i].name);
    }
    return NULL;
}
