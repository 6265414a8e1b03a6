/* Starts CUPTI when the driver asks, and flushes its buffers: in time, on request and at exit. */
#include "gpu/collector.h"

#include "gpu/buffers.h"
#include "gpu/calls.h"
#include "gpu/clock.h"
#include "gpu/records.h"
#include "runtime/copies.h"
#include "runtime/cuda.h"
#include "runtime/settings.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

#define FLUSH_PERIOD_NS 200000000
#define STOP_PATIENCE_NS (30ULL * SECOND_NS)
#define POLL_NS 200000
#define EXIT_PATIENCE_SECONDS 2

/* The kinds of record that one bit of the mask asks for. */
struct family {
    uint64_t bit;
    struct pauses *pauses;
    const char *what;
    CUpti_ActivityKind kinds[8];
    bool is_wanted, is_enabled;
    uint64_t last_buffer; /* that may hold a record which is wanted */
};

static struct family families[] = {
    { CATEGORY_GPU,
      &work_pauses,
      "all device work",
      /* Plain KERNEL would have the device run one kernel at a time. */
      { CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, CUPTI_ACTIVITY_KIND_OVERHEAD },
      .is_wanted = true },
    { CATEGORY_MEMORY,
      &memory_pauses,
      "allocations",
      { CUPTI_ACTIVITY_KIND_MEMORY2 },
      .is_wanted = true },
};

static bool is_ours;
/* What has been followed, and whether a thread is doing that now. */
static uint64_t followed_mask;
static uint32_t followed_level;
static int following;
static pthread_t flusher;
static bool has_flusher;
static sem_t exiting;

bool collector_is_ours(void)
{
    return LOAD(is_ours);
}

static void follow_family(struct family *family, uint64_t mask)
{
    bool is_wanted = mask & family->bit;
    if (is_wanted != family->is_wanted) {
        (is_wanted ? pauses_end : pauses_begin)(family->pauses);
        family->is_wanted = is_wanted;
        family->last_buffer = buffers_mark();
    }
    /* Work that is still running must be reported before its kind is turned off. */
    if (is_wanted == family->is_enabled || (!is_wanted && !buffers_are_back(family->last_buffer)))
        return;
    family->is_enabled = is_wanted;
    bool enabled = true;
    for (const CUpti_ActivityKind *kind = family->kinds; *kind; kind++) {
        CUptiResult result = (is_wanted ? cupti.ActivityEnable : cupti.ActivityDisable)(*kind);
        enabled = enabled && (!is_wanted || library_check(result, family->what));
    }
}

/* A thread that finds another doing it goes on: CUPTI may hold a lock that the other needs. */
static void follow(void)
{
    int idle = 0;
    if (!SWAP_IF(following, idle, 1))
        return;
    int saved_errno = errno;
    uint64_t mask = LOAD(fntrace_filter_->mask_);
    uint32_t level = LOAD(fntrace_filter_->level_);
    if (mask != followed_mask || level != followed_level)
        calls_enable(mask, level);
    for (size_t i = 0; i < LENGTH(families); i++)
        follow_family(&families[i], mask);
    STORE(followed_mask, mask);
    STORE(followed_level, level);
    STORE(following, 0);
    errno = saved_errno;
}

void collector_follow_filter(void)
{
    if (unlikely(LOAD(fntrace_filter_->mask_) != LOAD(followed_mask) ||
                 LOAD(fntrace_filter_->level_) != LOAD(followed_level)))
        follow();
}

/* Asks nothing of CUDA: a synchronization would break a stream capture in progress. */
static void await_work(uint64_t patience_ns)
{
    uint64_t mark = buffers_mark(), start_ns = fntrace_now_ns();
    while (cupti.ActivityFlushAll(0), !buffers_are_back(mark)) {
        if (fntrace_now_ns() - start_ns > patience_ns) {
            buffers_give_up(mark);
            return;
        }
        nanosleep(&(struct timespec){ .tv_nsec = POLL_NS }, NULL);
    }
}

static void flush_launched(void)
{
    collector_follow_filter();
    await_work(STOP_PATIENCE_NS);
}

void collector_flush_all(void)
{
    await_work(SECOND_NS);
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

/* CUPTI's own timer delivers only full buffers. */
static void *flush_in_time(void *unused)
{
    for (struct timespec due; clock_gettime(CLOCK_MONOTONIC, &due) == 0;) {
        due.tv_sec += (due.tv_nsec + FLUSH_PERIOD_NS) / SECOND_NS;
        due.tv_nsec = (due.tv_nsec + FLUSH_PERIOD_NS) % SECOND_NS;
        if (sem_clockwait(&exiting, CLOCK_MONOTONIC, &due) == 0)
            break;
        cupti.ActivityFlushAll(0);
        buffers_adapt();
        follow();
    }
    return unused;
}

static void start_flusher(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    has_flusher =
        sem_init(&exiting, 0, 0) == 0 && pthread_create(&flusher, NULL, flush_in_time, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_flusher)
        pthread_setname_np(flusher, "fntrace-cuda");
}

static void finish(void)
{
    if (!collector_is_ours())
        return;
    struct timespec due;
    clock_gettime(CLOCK_REALTIME, &due);
    due.tv_sec += EXIT_PATIENCE_SECONDS;
    if (has_flusher && sem_post(&exiting) == 0)
        pthread_timedjoin_np(flusher, NULL, &due);
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    buffers_adapt();
}

static void disown(void)
{
    STORE(is_ours, false);
}

static void start(void)
{
    static const struct collector collector = { flush_launched, correlation_forget,
                                                collector_follow_filter };
    const struct entry_points *runtime = fntrace_entry_points();
    /* A filter without these bits leaves CUPTI to other tools. */
    if (!runtime->is_enabled() ||
        !(runtime->settings->filter & (CATEGORY_CUDA_API | CATEGORY_GPU | CATEGORY_MEMORY)) ||
        !library_subscribe(calls_take) || !buffers_start())
        return;
    calls_learn();
    clock_take_pair(clock_read_pair());
    if (runtime->settings->gpu_latency)
        library_check(cupti.ActivityEnableLatencyTimestamps(true), "queued and submitted times");
    /* Devices are described once, as CUDA starts. */
    library_check(cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_DEVICE), "devices");
    pthread_atfork(NULL, NULL, disown);
    STORE(is_ours, true);
    follow();
    runtime->attach_collector(&collector);
    start_flusher();
    /* Registered now, it runs before CUDA's own handlers take the contexts down. */
    atexit(finish);
}

EXPORTED int InitializeInjection(void);

/* The driver calls it from cuInit, since CUDA_INJECTION64_PATH names this library. */
int InitializeInjection(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, start);
    errno = saved_errno;
    return 1;
}
