/* Threads: their lanes, their names and their ends. */
#include "runtime/thread.h"

#include "runtime/file.h"
#include "runtime/gauges.h"
#include "runtime/quiet.h"
#include "runtime/sampler.h"
#include "runtime/session.h"
#include "runtime/stream.h"
#include "runtime/ticker.h"

#include <string.h>

/* glibc stores later keys in memory from calloc. Without a key, lane_open finds ended threads. */
#define INLINE_KEYS 32

static THREAD_LOCAL struct lane *own_lane = &lane_none;
static pthread_key_t exit_key;
static bool has_exit_key;

struct lane *thread_own_lane(void)
{
    return own_lane;
}

/* Other destructors may still make calls, so the lane stays with the thread until it is gone. */
static void on_thread_exit(void *unused)
{
    (void)unused;
    gauges_join_stage(NULL);
    if (lane_is_recording(own_lane)) {
        lane_settle(own_lane, true);
        lane_retire(own_lane);
    }
}

void thread_leave_parent(void)
{
    /* Also one that is not busy: a hook may have found it open, and be about to take it. */
    for (struct lane *lane = fntrace_lane; lane && lane != &lane_none; lane = lane->side)
        file_disown(lane->block_end ? lane->block : NULL);
}

static void after_fork(void)
{
    /* Some emulators accept MADV_WIPEONFORK and do nothing. */
    if (tick_now() != TICK_UNSTARTED && session.pid != SYS(getpid)) {
        fntrace_tick_page.starting = 0;
        STORE(fntrace_tick_page.tick, TICK_UNSTARTED);
    }
    thread_leave_parent();
}

void threads_init(void)
{
    pthread_atfork(NULL, NULL, after_fork);
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0 && exit_key < INLINE_KEYS;
}

struct lane *thread_attach(void)
{
    SHIELDED;
    /* A signal handler may have done it since the caller looked. */
    struct lane *lane = own_lane != &lane_none ? own_lane : lane_open(TRACK_THREAD);
    if (lane) {
        sampler_rouse();
        fntrace_lane = own_lane = lane;
        if (has_exit_key)
            pthread_setspecific(exit_key, lane);
    }
    return lane;
}

static void set_name(struct lane *lane, const char *name, size_t length)
{
    char padded[THREAD_NAME_BYTES] = { 0 };
    memcpy(padded, name, length < sizeof padded ? length : sizeof padded - 1);
    memcpy(lane->state->name, padded, sizeof padded);
}

void thread_note_name(pthread_t thread, const char *name)
{
    if (!session_is_recording())
        return;
    if (pthread_equal(thread, pthread_self())) {
        if (lane_is_recording(own_lane))
            set_name(own_lane, name, strlen(name));
        return;
    }
    /* An ended thread may have had the same pthread_t; the latest track is the live one. */
    struct lane *latest = NULL, *lane;
    for (uint32_t cursor = 0; (lane = lanes_next(&cursor));) {
        if (lane->kind == TRACK_THREAD && lane->pthread == thread &&
            (!latest || lane->serial > latest->serial))
            latest = lane;
    }
    if (latest && SYS(tgkill, session.pid, latest->tid, 0) == 0)
        set_name(latest, name, strlen(name));
}

static void read_name(struct lane *lane)
{
    char buffer[64], name[THREAD_NAME_BYTES + 1];
    struct text path = TEXT_IN(buffer);
    text_add(&path, "/proc/self/task/");
    text_add_number(&path, (uint64_t)lane->tid, 10, 1);
    text_add(&path, "/comm");
    size_t length = guest_read(buffer, name, sizeof name);
    if (length)
        set_name(lane, name, length - 1);
}

void threads_finish(void)
{
    /* A thread that has made no call since the file was begun is still in the calls before. */
    if (own_lane != &lane_none && !lane_is_recording(own_lane) && !lane_is_busy(own_lane))
        lane_inherit(own_lane);
    if (lane_is_recording(own_lane)) {
        lane_settle(own_lane, false);
        quiet_declare_settled(own_lane);
        stream_checkpoint(own_lane);
    }
    lanes_checkpoint_ended();
    struct anchor now = clock_anchor();
    struct lane *lane;
    for (uint32_t cursor = 0; (lane = lanes_next(&cursor));) {
        if (lane != own_lane && lane->kind == TRACK_THREAD)
            read_name(lane);
        /* A lane that has missed a tick has been in the same calls ever since. */
        uintptr_t seen = LOAD(lane->seen_tick);
        uint64_t stamp = LOAD(lane->gate) == seen ? tick_stamp(seen + TICK_STEP) : 0;
        if (stamp && stamp < now.ticks)
            moment_set(&lane->state->mirror_open,
                       now.ns - clock_ticks_to_ns(now.ticks - stamp, now.rate));
    }
}
