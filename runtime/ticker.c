/* The tick, its time stamps, and the thread that advances it. */
#include "runtime/ticker.h"

#include "runtime/clock.h"
#include "runtime/file.h"
#include "runtime/session.h"
#include "runtime/worker.h"

#include <linux/close_range.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>

/* Periods vary, so that samples do not fall in step with periodic work. */
#define PERIOD_LEAST_NS 200000
#define PERIOD_SPREAD_NS 250000
#define SLICE_NS 100000
#define TICKS_BEFORE_PARKING 16
#define PARKED_SECONDS 1
#define TICKS_PER_IDENTITY_CHECK 64

/* Ring r holds the stamps of every 16^r-th tick, so a lane that slept for hours still finds one
 * within 2% of its sleep. */
#define STAMP_RINGS 6
#define STAMP_RING_SHIFT 4
#define STAMPS_PER_RING 1024

enum phase { ABSENT, STARTING, RUNNING, PARKED, LEAVING, FAILED };

struct stamp {
    uint64_t number;
    uint64_t ticks;
};

struct tick_page fntrace_tick_page;

static struct stamp stamps[STAMP_RINGS][STAMPS_PER_RING];
static uintptr_t latest_tick = 1;

static struct {
    int phase;
    int wanted;
    int aside;
    struct worker worker;
    cpu_set_t cpus;
} ticker;

static void wake(int *word)
{
    SYS(futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void ticker_open(void)
{
    ticker = (__typeof__(ticker)){ 0 };
    SYS(sched_getaffinity, 0, sizeof ticker.cpus, &ticker.cpus);
    ticker_reopen();
}

void ticker_reopen(void)
{
    latest_tick += 1024 * (uintptr_t)TICK_STEP;
    STORE(fntrace_tick_page.tick, latest_tick);
}

/* Returns the new tick's number, or 0 while the recording is off. */
static uint64_t publish(void)
{
    uintptr_t tick = tick_now();
    while (tick % TICK_STEP) {
        STORE(latest_tick, tick + TICK_STEP);
        if (SWAP_IF(fntrace_tick_page.tick, tick, tick + TICK_STEP))
            return tick / TICK_STEP + 1;
    }
    return 0;
}

/* Uses nothing of libc, so that the tick thread may call it. */
void tick_advance(void)
{
    uint64_t number = publish();
    if (!number)
        return;
    /* Stamped after publishing: a call that began under the old tick began before the stamp. */
    uint64_t now = clock_ticks();
    for (unsigned ring = 0, shift = 0; ring < STAMP_RINGS && number % (1ULL << shift) == 0;
         ring++, shift += STAMP_RING_SHIFT) {
        struct stamp *stamp = &stamps[ring][(number >> shift) % STAMPS_PER_RING];
        STORE(stamp->ticks, now);
        STORE(stamp->number, number);
    }
}

uint64_t tick_stamp(uintptr_t tick)
{
    for (unsigned ring = 0, shift = 0; ring < STAMP_RINGS; ring++, shift += STAMP_RING_SHIFT) {
        uint64_t number = align_up(tick / TICK_STEP, 1ULL << shift);
        const struct stamp *stamp = &stamps[ring][(number >> shift) % STAMPS_PER_RING];
        if (LOAD(stamp->number) == number)
            return LOAD(stamp->ticks);
    }
    return 0;
}

static bool change_phase(int from, int to)
{
    return SWAP_IF(ticker.phase, from, to);
}

static void settle_in(void)
{
    /* A short slice lets the scheduler run this thread ahead of a busy one (Linux 6.12). */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns, deadline_ns, period_ns;
    } schedule = { 0 };
    if (SYS(sched_getattr, 0, &schedule, sizeof schedule, 0) == 0 &&
        schedule.policy == SCHED_OTHER) {
        schedule.runtime_ns = SLICE_NS;
        SYS(sched_setattr, 0, &schedule, 0);
    }
    SYS(prctl, PR_SET_NAME, "fntrace-tick");
    /* A shared descriptor table would slow the program's system calls. */
    SYS(close_range, 0, ~0U, CLOSE_RANGE_UNSHARE);
    /* Its creator may be pinned to a core. */
    SYS(sched_setaffinity, 0, sizeof ticker.cpus, &ticker.cpus);
    /* Waking the creator here would let it take the core before the first sleep has begun. */
    change_phase(STARTING, RUNNING);
}

static void park(void)
{
    if (!change_phase(RUNNING, PARKED))
        return;
    /* Now no lane has seen the latest tick, so the next hook finds the thread parked. */
    tick_advance();
    SYS(futex, &ticker.phase, FUTEX_WAIT_PRIVATE, PARKED,
        &(struct timespec){ .tv_sec = PARKED_SECONDS });
    change_phase(PARKED, LEAVING);
}

static int tick_thread(void *unused)
{
    (void)unused;
    settle_in();
    uint64_t random = arch_ticks();
    for (int idle = 0; LOAD(ticker.phase) == RUNNING;) {
        random = random_next(random);
        struct timespec period = { 0, PERIOD_LEAST_NS + (long)((random >> 33) % PERIOD_SPREAD_NS) };
        SYS(futex, &ticker.phase, FUTEX_WAIT_PRIVATE, RUNNING, &period);
        tick_advance();
        idle = __atomic_exchange_n(&ticker.wanted, 0, __ATOMIC_RELAXED) ? 0 : idle + 1;
        if (idle >= TICKS_BEFORE_PARKING) {
            idle = 0;
            park();
        }
    }
    STORE(ticker.phase, ABSENT);
    tick_advance();
    return 0;
}

static void start(void)
{
    static char stack[16384] __attribute__((aligned(16)));
    /* The thread inherits this mask, and so takes no signal. */
    SHIELDED;
    /* A vfork child's thread would die at its exec, unknown to us. */
    if (SYS(getpid) != session.pid) {
        tick_advance();
        return;
    }
    if (!change_phase(ABSENT, STARTING))
        return;
    if (LOAD(ticker.aside)) {
        STORE(ticker.phase, ABSENT);
        return;
    }
    long tid = worker_start(&ticker.worker, stack + sizeof stack, tick_thread);
    if (tid < 0) {
        file_status->ticker_errno = (uint32_t)-tid;
        STORE(ticker.phase, FAILED);
        tick_advance();
        return;
    }
    while (LOAD(ticker.phase) == STARTING)
        worker_nap();
}

int ticker_tid(void)
{
    return LOAD(ticker.worker.tid);
}

static void ask_to_leave(void)
{
    if (change_phase(RUNNING, LEAVING) || change_phase(PARKED, LEAVING))
        wake(&ticker.phase);
}

bool ticker_keep_going(void)
{
    if (!LOAD(ticker.wanted))
        STORE(ticker.wanted, 1);
    int phase = LOAD(ticker.phase);
    /* libc's setuid does not reach the thread, which must not keep rights that the program has
     * given up. It leaves, and a hook starts another. */
    if ((phase == PARKED ||
         (phase == RUNNING && tick_now() / TICK_STEP % TICKS_PER_IDENTITY_CHECK == 0)) &&
        worker_identity() != ticker.worker.identity) {
        ask_to_leave();
    } else if (phase == PARKED) {
        SHIELDED;
        if (change_phase(PARKED, RUNNING))
            wake(&ticker.phase);
    } else if (phase == ABSENT) {
        start();
    }
    return LOAD(ticker.phase) != FAILED;
}

void ticker_step_aside(void)
{
    if (!session_is_ours())
        return;
    ADD(ticker.aside, 1);
    while (LOAD(ticker.phase) != ABSENT && LOAD(ticker.phase) != FAILED) {
        ask_to_leave();
        SYS(sched_yield);
    }
    worker_await_removal(&ticker.worker);
}

void ticker_step_back(void)
{
    if (session_is_ours() && LOAD(ticker.aside)) {
        ADD(ticker.aside, -1);
        tick_advance();
    }
}
