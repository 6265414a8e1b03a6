/* The sampler's life. It is a worker with descriptors of its own, so that what it opens takes no
 * number that the program expects to get. */
#include "runtime/sampler.h"

#include "runtime/control.h"
#include "runtime/follow.h"
#include "runtime/gauges.h"
#include "runtime/progress.h"
#include "runtime/samples.h"
#include "runtime/session.h"
#include "runtime/stock.h"
#include "runtime/switches.h"
#include "runtime/usage.h"
#include "runtime/worker.h"

#include <linux/close_range.h>
#include <linux/futex.h>
#include <sys/prctl.h>

/* Sampling takes at most one part in so many of a core, however many threads there are. */
#define REST_FACTOR 50
/* A program sleeps if, for so long, it makes no traced call and uses under one part in so many of
 * a core. Waking costs tens of microseconds, so the sampler then dozes. */
#define ASLEEP_AFTER_NS 20000000
#define ASLEEP_SHARE 200
/* Less than a thread takes to wake and block again; more than the error of reading the clocks. */
#define STILL_NS 5000
#define DOZE_LEAST_NS 250000000
#define DOZE_REST_FACTOR 2000
/* Someone has asked for a shorter interval than this, and it is kept. */
#define STRETCHED_INTERVAL_NS 100000000

enum phase { ABSENT, STARTING, RUNNING, LEAVING, FAILED };

static struct {
    int phase;
    int aside;
    int trace_fd;
    bool dozes;
    struct worker worker;
} sampler;

void sampler_reset(void)
{
    sampler = (__typeof__(sampler)){ 0 };
    samples_reset();
    switches_reset();
    stock_clear();
}

static bool change_phase(int from, int to)
{
    return SWAP_IF(sampler.phase, from, to);
}

static uint64_t now_ns(void)
{
    return clock_system_ns(CLOCK_MONOTONIC);
}

static bool wants_counters(void)
{
    return LOAD(session.settings.filter) & CATEGORY_COUNTERS;
}

static bool is_due(uint64_t categories)
{
    return (LOAD(session.settings.filter) & categories) &&
           (gauges_exist() || now_ns() - session.start_ns >= SAMPLING_DELAY_NS);
}

static void take_sample(const struct usage *usage)
{
    if (LOAD(control.paused) || !session_is_recording())
        return;
    samples_begin();
    gauges_sample();
    if (is_due(CATEGORY_COUNTERS))
        usage_sample(usage);
}

static void sleep_until(uint64_t due_ns, uint32_t asked)
{
    uint64_t resume_ns = LOAD(control.resume_ns), now = now_ns();
    due_ns = resume_ns && resume_ns < due_ns ? resume_ns : due_ns;
    uint64_t wait_ns = due_ns < now ? 0 : due_ns - now < SECOND_NS ? due_ns - now : SECOND_NS - 1;
    SYS(futex, &file_status->request.asked, FUTEX_WAIT, asked,
        &(struct timespec){ .tv_nsec = (long)wait_ns });
}

/* The sampler's own. */
struct pace {
    uint64_t looked_ns, program_ns, own_ns; /* CPU times, and when they were read */
    uint64_t doze_ns;                       /* 0 while the program is awake */
    uint64_t tended_program_ns;             /* when the switches were last fetched */
    uint32_t tended_changes;
    uint64_t sampled_ns, sample_cost_ns, look_cost_ns;
};

static uint64_t longer(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static bool is_roused(const struct pace *pace)
{
    return pace->doze_ns && !LOAD(sampler.dozes);
}

static void set_doze(struct pace *pace, uint64_t now)
{
    bool roused = is_roused(pace), dozed = pace->doze_ns;
    /* The kernel adds up the program's CPU time thread by thread. */
    uint64_t least_ns = dozed ? pace->look_cost_ns * DOZE_REST_FACTOR * 2 : 0;
    if (!roused && now - pace->looked_ns < longer(ASLEEP_AFTER_NS, least_ns))
        return;
    uint64_t own_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t program_ns = clock_system_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
    pace->look_cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;
    bool dozes = !roused && !switches_lag() &&
                 program_ns < pace->program_ns + (now - pace->looked_ns) / ASLEEP_SHARE;
    uint64_t rest_ns = dozed ? (own_ns - pace->own_ns) * DOZE_REST_FACTOR : 0;
    pace->doze_ns = dozes ? longer(DOZE_LEAST_NS, rest_ns) : 0;
    pace->looked_ns = now;
    pace->program_ns = program_ns;
    pace->own_ns = own_ns;
    if (dozes != dozed)
        STORE(sampler.dozes, dozes);
    /* The next hook on any thread then comes to sampler_tend. */
    if (dozes && !dozed)
        progress_alert_lanes();
}

static bool may_stretch(void)
{
    return session.settings.sample_interval_ns >= STRETCHED_INTERVAL_NS && !gauges_exist();
}

static uint64_t sample_if_due(struct pace *pace, const struct usage *usage, uint64_t now)
{
    uint64_t interval_ns = session.settings.sample_interval_ns;
    if (LOAD(control.paused) || (!wants_counters() && !gauges_exist()))
        return UINT64_MAX;
    uint64_t factor = pace->doze_ns && may_stretch() ? DOZE_REST_FACTOR : REST_FACTOR;
    if (!pace->sampled_ns ||
        now >= pace->sampled_ns + longer(interval_ns, pace->sample_cost_ns * factor)) {
        uint64_t cpu_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID);
        take_sample(usage);
        pace->sample_cost_ns = clock_system_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        pace->sampled_ns = now;
    }
    return pace->sampled_ns + longer(interval_ns, pace->sample_cost_ns * factor);
}

/* Does what is due, and returns when there is more. */
static uint64_t work(struct pace *pace, const struct usage *usage)
{
    uint64_t now = now_ns();
    set_doze(pace, now);
    uint64_t sample_ns = sample_if_due(pace, usage, now), round_ns = 0;
    uint32_t changes = LOAD(control.changes);
    if (!pace->doze_ns || changes != pace->tended_changes ||
        pace->program_ns > pace->tended_program_ns + STILL_NS) {
        pace->tended_program_ns = pace->program_ns;
        pace->tended_changes = changes;
        round_ns = switches_tend(now);
    }
    if (pace->doze_ns && may_stretch())
        return now + pace->doze_ns;
    round_ns = longer(round_ns, now + pace->doze_ns);
    return sample_ns < round_ns ? sample_ns : round_ns;
}

static int sampler_thread(void *unused)
{
    (void)unused;
    struct usage usage;
    SYS(prctl, PR_SET_NAME, "fntrace-sample");
    bool ready = SYS(close_range, sampler.trace_fd + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0 &&
                 SYS(close_range, 0, sampler.trace_fd - 1, 0) == 0 && usage_open(&usage) &&
                 usage_program_is_unchanged(&usage, sampler.worker.identity);
    STORE(sampler.phase, ready ? RUNNING : FAILED);
    if (!ready)
        return 0;

    for (struct pace pace = { 0 }; LOAD(sampler.phase) == RUNNING;) {
        uint32_t asked = LOAD(file_status->request.asked);
        if (!usage_program_is_unchanged(&usage, sampler.worker.identity))
            break;
        control_poll();
        stock_tend(sampler.trace_fd);
        uint64_t due_ns = work(&pace, &usage);
        if (!is_roused(&pace) && !stock_is_low())
            sleep_until(due_ns, asked);
    }
    STORE(sampler.dozes, false);
    switches_stop();
    stock_clear();
    if (LOAD(sampler.phase) == LEAVING)
        take_sample(&usage);
    samples_checkpoint();
    STORE(sampler.phase, ABSENT);
    /* If the program goes on, its next hook starts another. */
    progress_alert_lanes();
    return 0;
}

static void start(void)
{
    static char stack[32768] __attribute__((aligned(16)));
    SHIELDED;
    if (!session_has_file() || !change_phase(ABSENT, STARTING))
        return;
    if (LOAD(sampler.aside)) {
        STORE(sampler.phase, ABSENT);
        return;
    }
    sampler.trace_fd = file_descriptor();
    if (sampler.trace_fd <= 0 || !samples_open(sampler.trace_fd) || !usage_prepare() ||
        worker_start(&sampler.worker, stack + sizeof stack, sampler_thread) < 0)
        STORE(sampler.phase, FAILED);
    while (LOAD(sampler.phase) == STARTING)
        worker_nap();
    file_status->sampler_failed = LOAD(sampler.phase) == FAILED;
}

void sampler_rouse(void)
{
    if (LOAD(sampler.dozes) && __atomic_exchange_n(&sampler.dozes, false, __ATOMIC_SEQ_CST))
        sampler_wake();
}

void sampler_tend(void)
{
    sampler_rouse();
    if (LOAD(sampler.phase) == RUNNING || session.standby || !session_is_recording())
        return;
    control_poll();
    if (LOAD(sampler.phase) == ABSENT &&
        (follow_root_context() != CONTEXT_PLAIN || gauges_exist() ||
         is_due(CATEGORY_COUNTERS | CATEGORY_WAITS)))
        start();
}

void sampler_hurry(void)
{
    if (LOAD(sampler.phase) == RUNNING)
        sampler_wake();
    else if (LOAD(sampler.phase) == ABSENT &&
             (LOAD(session.settings.filter) & (CATEGORY_COUNTERS | CATEGORY_WAITS)))
        start();
}

void sampler_wake(void)
{
    SYS(futex, &file_status->request.asked, FUTEX_WAKE, INT32_MAX);
}

void sampler_step_aside(void)
{
    ADD(sampler.aside, 1);
    while (session_is_ours() && LOAD(sampler.phase) != ABSENT && LOAD(sampler.phase) != FAILED) {
        change_phase(RUNNING, LEAVING);
        sampler_wake();
        worker_nap();
    }
    if (session_is_ours())
        worker_await_removal(&sampler.worker);
}

void sampler_step_back(void)
{
    if (LOAD(sampler.aside) && ADD(sampler.aside, -1) == 0)
        progress_alert_lanes();
}

void sampler_finish(void)
{
    sampler_step_aside();
}
