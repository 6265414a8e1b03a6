/* Decides when to take a snapshot, holds the ring, and has `trace-view snapshot` save it. */
#include "runtime/snapshot.h"

#include "runtime/clock.h"
#include "runtime/file.h"
#include "runtime/helper.h"
#include "runtime/pool.h"
#include "runtime/run.h"
#include "runtime/session.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#define BURST 3
#define SCRATCH_BYTES (4 * (size_t)PATH_MAX)

/* When the allowance of snapshots will be full again. */
static uint64_t rested_ns;
static bool has_looked, has_match, has_warned;

static void warn_once(void)
{
    if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
        guest_say("snapshots need trace-view, which failed or is not on the PATH");
}

void snapshot_find_watched(struct watch_list *list, const char *module_path)
{
    const char *name = session.settings.snapshot_function;
    long fd = name[0] ? SYS(memfd_create, "fntrace", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return;
    const char *arguments[] = { "trace-view", "offsets", "--", module_path, name, NULL };
    if (helper_run(&(struct helper_job){ arguments, (int)fd, true }))
        has_looked = true;
    else
        warn_once();
    long size_bytes = SYS(lseek, fd, 0, SEEK_END);
    list->offsets = size_bytes > 0 ? memory_take((size_t)size_bytes) : NULL;
    if (list->offsets && SYS(pread64, fd, list->offsets, size_bytes, 0) == size_bytes) {
        list->count = (size_t)size_bytes / sizeof *list->offsets;
        has_match = true;
    }
    SYS(close, fd);
}

bool snapshot_watches(const struct watch_list *list, uint64_t offset)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->offsets[i] == offset)
            return true;
    }
    return false;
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

static int take(uint64_t duration_ns, bool wait)
{
    SHIELDED;
    uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    if (!within_rate(now_ns)) {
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
    file_path(&path);
    text_add_number(&keep, session.settings.snapshot_keep_bytes, 10, 1);
    text_add_number(&until, now_ns, 10, 1);
    text_add(&reason, wait ? "fntrace_snapshot() was called" : session.settings.snapshot_function);
    if (!wait) {
        text_add(&reason, " took ");
        text_add_number(&reason, duration_ns / 1000, 10, 1);
        text_add(&reason, " us");
    }
    const char *arguments[] = { "trace-view", "snapshot",
                                "--keep",     keep.data,
                                "--at",       until.data,
                                "--reason",   reason.data,
                                path.data,    session.settings.silent ? "--silent" : NULL,
                                NULL };
    bool done = helper_run(&(struct helper_job){ arguments, -1, wait });
    memory_give(scratch, SCRATCH_BYTES);
    if (done)
        return 0;
    STORE(file_status->hold_until_ns, 0);
    warn_once();
    return EIO;
}

void snapshot_consider(uint64_t duration_ns)
{
    if (duration_ns >= session.settings.snapshot_ns)
        take(duration_ns, false);
}

int snapshot_now(void)
{
    return session_wants_calls() ? take(0, true) : ENODATA;
}

void snapshot_finish(void)
{
    if (has_looked && !has_match && run_is_root())
        guest_say("TRACE_SNAPSHOT: no module that ran has a function named \"",
                  session.settings.snapshot_function, "\"");
}
