/* Decides which threads get a ring, and how large. Each has its own: rings that new threads inherit
 * must be per CPU, and would make every switch and every new thread pay for each CPU there is. */
#include "runtime/switches.h"

#include "runtime/control.h"
#include "runtime/lane.h"
#include "runtime/session.h"
#include "runtime/switch_ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* A round comes this often, and later by so much for each lane that it has to look at. */
#define ROUND_NS 10000000
#define LANE_NS 10000
#define OPENINGS_PER_ROUND 32
/* A thread is asked whether it lives once in so many rounds. */
#define PROBE_ROUNDS 32
/* A watched switch costs up to 2 us, so a thread that makes more than this in so many rounds goes
 * unwatched for the rest of them. */
#define SWITCH_QUOTA 20000
#define QUOTA_ROUNDS 100

/* Rings are locked memory. The program keeps the greater part of what it may lock. */
#define LOCKED_SHARE 4
#define LOCKED_LIMIT_BYTES (64U << 20)
#define FIRST_RING_BYTES (32U << 10)
#define LARGEST_RING_BYTES (256U << 10)
#define GROWTH 4

/* Of the filter's names, only `all` has this bit. */
#define CATEGORY_UNNAMED (CATEGORY_BY_NAME >> 1)

struct watch {
    struct switch_ring ring;
    bool is_over;    /* the thread has ended, or the kernel refused it */
    bool is_counted; /* as one that had to go without */
};

static struct {
    struct watch *watches; /* by lane */
    size_t capacity;
    size_t pages, page_limit; /* of all rings */
    uint64_t due_ns;
    uint32_t round;
    unsigned openings; /* that were wanted in the last round */
} switches;

void switches_reset(void)
{
    if (switches.watches)
        SYS(munmap, switches.watches, switches.capacity * sizeof *switches.watches);
    switches.watches = NULL;
    switches.capacity = switches.pages = switches.due_ns = switches.round = 0;
}

static struct watch *watch_of(uint32_t number)
{
    if (number >= switches.capacity) {
        size_t capacity = align_up(2 * (size_t)number + 1, 128), size = sizeof *switches.watches;
        long address = switches.watches ? SYS(mremap, switches.watches, switches.capacity * size,
                                              capacity * size, MREMAP_MAYMOVE)
                                        : SYS(mmap, NULL, capacity * size, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (address < 0)
            return NULL;
        switches.watches = (struct watch *)address;
        switches.capacity = capacity;
    }
    return &switches.watches[number];
}

static void close_ring(struct watch *watch)
{
    if (watch->ring.header) {
        switches.pages -= watch->ring.pages + 1;
        switch_ring_close(&watch->ring);
    }
}

static bool is_asked_by_name(void)
{
    return !(LOAD(session.settings.filter) & CATEGORY_UNNAMED);
}

static bool is_over_quota(const struct watch *watch)
{
    return watch->ring.switches > SWITCH_QUOTA && !is_asked_by_name();
}

/* A filter may kill the process for the call, as systemd's do, and there is no asking it first. */
static bool may_ask_kernel(void)
{
    return is_asked_by_name() || SYS(prctl, PR_GET_SECCOMP) <= 0;
}

static bool lives(const struct watch *watch)
{
    return SYS(tgkill, session.pid, watch->ring.tid, 0) != -ESRCH;
}

static void go_without(struct watch *watch, uint32_t cause)
{
    file_status->unwatched_threads += !watch->is_counted;
    file_status->unwatched_cause = cause;
    watch->is_counted = true;
}

static void open_ring(struct watch *watch, size_t pages)
{
    long result = !lives(watch)      ? -ESRCH
                  : may_ask_kernel() ? switch_ring_open(&watch->ring, pages)
                                     : -UNWATCHED_SECCOMP;
    watch->is_over = result < 0;
    if (!result)
        switches.pages += pages + 1;
    else if (result != -ESRCH)
        go_without(watch, (uint32_t)-result);
}

/* Once there are many threads, each starts with the least. */
static size_t first_pages(void)
{
    size_t pages = FIRST_RING_BYTES / arch_page_bytes();
    return pages && switches.pages + pages < switches.page_limit / 4 ? pages : 1;
}

static void drain(struct watch *watch)
{
    size_t pages = watch->ring.pages, largest = LARGEST_RING_BYTES / arch_page_bytes();
    size_t more = pages * GROWTH < largest ? pages * GROWTH : largest;
    bool is_small = switch_ring_drain(&watch->ring);
    if (is_over_quota(watch)) {
        close_ring(watch);
        go_without(watch, UNWATCHED_TOO_BUSY);
    } else if (is_small && more > pages && switches.pages + more - pages <= switches.page_limit) {
        close_ring(watch);
        open_ring(watch, more);
    }
}

static void tend(struct watch *watch, int tid, bool probes)
{
    if (watch->ring.tid != tid) {
        close_ring(watch);
        *watch = (struct watch){ .ring.tid = tid };
    }
    if (switches.round % QUOTA_ROUNDS == 0)
        watch->ring.switches = 0;
    if (watch->is_over || (!watch->ring.header && is_over_quota(watch)))
        return;
    if (probes && !lives(watch)) {
        close_ring(watch);
        watch->is_over = true;
    } else if (watch->ring.header) {
        drain(watch);
    } else if (switches.pages + 2 > switches.page_limit) {
        go_without(watch, UNWATCHED_NO_ROOM);
    } else if (++switches.openings <= OPENINGS_PER_ROUND) {
        open_ring(watch, first_pages());
    }
}

static void set_page_limit(void)
{
    struct rlimit limit = { 0 };
    SYS(prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    uint64_t bytes = limit.rlim_cur / LOCKED_SHARE;
    switches.page_limit =
        (bytes < LOCKED_LIMIT_BYTES ? bytes : LOCKED_LIMIT_BYTES) / arch_page_bytes();
}

uint64_t switches_tend(uint64_t now_ns)
{
    if (!(LOAD(session.settings.filter) & CATEGORY_WAITS) || LOAD(control.paused) ||
        !session_is_recording()) {
        switches_stop();
        return UINT64_MAX;
    }
    if (!switches.due_ns) {
        switches.due_ns = session.start_ns + SAMPLING_DELAY_NS;
        set_page_limit();
    }
    if (now_ns < switches.due_ns)
        return switches.due_ns;

    uint32_t cursor = 0;
    switches.openings = 0;
    switches.round++;
    for (struct lane *lane; (lane = lanes_next(&cursor));) {
        struct watch *watch = LOAD(lane->kind) == TRACK_THREAD ? watch_of(cursor - 1) : NULL;
        if (watch)
            tend(watch, LOAD(lane->tid), (cursor + switches.round) % PROBE_ROUNDS == 0);
    }
    /* Where the kernel has refused every thread, there is little to wake up for. */
    uint32_t cause = file_status->unwatched_cause;
    uint64_t rounds = !switches.pages && cause && cause != UNWATCHED_TOO_BUSY ? PROBE_ROUNDS : 1;
    return switches.due_ns = now_ns + rounds * (ROUND_NS + (uint64_t)cursor * LANE_NS);
}

bool switches_lag(void)
{
    return switches.due_ns && (!switches.round || switches.openings > OPENINGS_PER_ROUND);
}

void switches_stop(void)
{
    for (size_t i = 0; i < switches.capacity; i++)
        close_ring(&switches.watches[i]);
    switches_reset();
}
