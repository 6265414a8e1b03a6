/* Decides when to take a snapshot, holds the ring, and has `trace-view snapshot` save it. */
#include "runtime/snapshot.h"

#include "runtime/clock.h"
#include "runtime/file.h"
#include "runtime/helper.h"
#include "runtime/names.h"
#include "runtime/pool.h"
#include "runtime/run.h"
#include "runtime/session.h"

#include <errno.h>

#define BURST 3
#define SCRATCH_BYTES (4 * (size_t)PATH_MAX)
#define ACTIVITY_SLOTS 16384
#define ACTIVITY_PROBES 32

/* When the allowance of snapshots will be full again. */
static uint64_t rested_ns;
static bool has_match, has_warned;
/* The watched activities that are open. A slot is free while its time is 0. */
static struct activity {
    uint64_t id, start_ns;
} * activities;

void snapshot_note_match(void)
{
    has_match = true;
}

static bool within_rate(uint64_t now_ns)
{
    uint64_t interval_ns = session.settings.snapshot_interval_ns, rested = LOAD(rested_ns);
    do {
        if (rested > now_ns + (BURST - 1) * interval_ns && interval_ns)
            return false;
    } while (!SWAP_IF(rested_ns, rested, (rested > now_ns ? rested : now_ns) + interval_ns));
    return true;
}

/* With `output`, it goes there and is no part of the rate. */
static int take(uint64_t duration_ns, bool wait, const char *output)
{
    SHIELDED;
    uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    if (!output && !within_rate(now_ns)) {
        ADD(file_status->snapshots_refused, 1);
        return EAGAIN;
    }
    char *scratch = memory_take(SCRATCH_BYTES);
    if (!scratch)
        return ENOMEM;
    STORE(file_status->hold_until_ns, now_ns + SNAPSHOT_HOLD_NS);

    struct text path = text_in(scratch, PATH_MAX), reason = text_in(scratch + PATH_MAX, PATH_MAX);
    char keep_buffer[32], until_buffer[32];
    struct text keep = TEXT_IN(keep_buffer), until = TEXT_IN(until_buffer);
    file_flush();
    file_path(&path);
    text_add_number(&keep, session.settings.snapshot_keep_bytes, 10, 1);
    text_add_number(&until, now_ns, 10, 1);
    text_add(&reason, output ? "fntrace_save() was called"
                      : wait ? "fntrace_snapshot() was called"
                             : session.settings.snapshot_function);
    if (!wait) {
        text_add(&reason, " took ");
        text_add_number(&reason, duration_ns / 1000, 10, 1);
        text_add(&reason, " us");
    }
    const char *arguments[13] = { "trace-view", "snapshot", "--keep",    keep.data, "--at",
                                  until.data,   "--reason", reason.data, path.data };
    const char **next = arguments + 9;
    if (session.settings.silent)
        *next++ = "--silent";
    if (output) {
        *next++ = "--output";
        *next = output;
    }
    bool done = helper_run(&(struct helper_job){ arguments, -1, -1, wait });
    memory_give(scratch, SCRATCH_BYTES);
    if (done)
        return 0;
    STORE(file_status->hold_until_ns, 0);
    if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
        guest_say("snapshots need trace-view, which failed or is not on the PATH");
    return EIO;
}

void snapshot_consider(uint64_t duration_ns)
{
    has_match = true;
    if (duration_ns >= session.settings.snapshot_ns && session_has_file())
        take(duration_ns, false, NULL);
}

void snapshot_note_activity(uint64_t id, const struct fntrace_text_ *name)
{
    if (name ? !text_is(*name, session.settings.snapshot_function) : !LOAD(activities))
        return;
    if (!LOAD(activities)) {
        SHIELDED;
        struct activity *none = NULL;
        SWAP_IF(activities, none, memory_take(ACTIVITY_SLOTS * sizeof *activities));
    }
    uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC), first = random_next(id) >> 33;
    for (uint64_t at = first; activities && at < first + ACTIVITY_PROBES; at++) {
        struct activity *slot = &activities[at % ACTIVITY_SLOTS];
        uint64_t start_ns = LOAD(slot->start_ns);
        if (name && !start_ns && SWAP_IF(slot->start_ns, start_ns, now_ns)) {
            STORE(slot->id, id);
            return;
        }
        if (!name && start_ns && LOAD(slot->id) == id) {
            STORE(slot->id, ~id);
            STORE(slot->start_ns, 0);
            snapshot_consider(now_ns - start_ns);
            return;
        }
    }
}

int snapshot_now(void)
{
    return session_wants_calls() && session_has_file() ? take(0, true, NULL) : ENODATA;
}

int snapshot_save(const char *path)
{
    return take(0, true, path);
}

void snapshot_finish(void)
{
    if (session.settings.snapshot_function[0] && !has_match && run_is_root())
        guest_say("TRACE_SNAPSHOT: no module that ran has a function named \"",
                  session.settings.snapshot_function, "\", and no scope or activity was");
}
