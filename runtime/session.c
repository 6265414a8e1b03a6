/* Starts and ends the recording. The run's first process starts as it loads; the others wait for
 * their first hook, so that a shell or a child that only execs leaves no empty trace. */
#include "runtime/session.h"

#include "runtime/copies.h"
#include "runtime/file.h"
#include "runtime/module.h"
#include "runtime/ring.h"
#include "runtime/run.h"
#include "runtime/thread.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum answer { UNASKED, ASKING, NO, YES };

struct session session;

static int enabled;
static bool has_file;

static bool read_settings(void)
{
    static char buffer[512];
    struct text problem = TEXT_IN(buffer);
    bool switched_on = !setting_is_blank(getenv(setting_table->variable));
    settings_init(&session.settings);
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        const char *value = getenv(setting->variable);
        if (!switched_on && !setting_is_blank(value) && !getenv("TRACE_SILENT")) {
            guest_say(setting->variable, " is set, but nothing is recorded without TRACE_FILTER "
                                         "(try TRACE_FILTER=all)");
            return false;
        }
        if (switched_on && !setting_apply(setting, &session.settings, value, &problem)) {
            guest_say(buffer, ". Tracing is off");
            return false;
        }
    }
    return session.settings.filter;
}

static bool set_up(void)
{
    /* A setuid program must not write where its caller says. */
    if (getauxval(AT_SECURE))
        return false;
    guest_init();
    if (!read_settings())
        return false;
    long result = SYS(madvise, &fntrace_tick_page, sizeof fntrace_tick_page, MADV_WIPEONFORK);
    if (result < 0) {
        guest_say("MADV_WIPEONFORK (Linux 4.14) is needed to follow forks: ",
                  guest_strerror((int)-result), ". Tracing is off");
        return false;
    }
    clock_init(session.settings.clock);
    run_init();
    threads_init();
    return true;
}

bool session_is_enabled(void)
{
    if (LOAD(enabled) < NO && !guest_shielded) {
        SHIELDED;
        int unasked = UNASKED;
        if (SWAP_IF(enabled, unasked, ASKING))
            STORE(enabled, set_up() ? YES : NO);
        while (LOAD(enabled) == ASKING)
            SYS(sched_yield);
    }
    return LOAD(enabled) == YES;
}

static void announce(void)
{
    static char path_buffer[PATH_MAX], buffer[256];
    struct text path = TEXT_IN(path_buffer), details = TEXT_IN(buffer);
    file_path(&path);
    if (!run_enlist(path_buffer) || session.settings.silent)
        return;
    filter_describe(&details, session.settings.filter);
    text_add(&details, ", level ");
    text_add_number(&details, session.settings.level, 10, 1);
    text_add(&details, session.settings.ring_bytes ? ", ring" : "");
    guest_say("recording (", buffer, ") to ", path_buffer);
}

static bool open_trace(void)
{
    thread_leave_parent();
    session.pid = SYS(getpid);
    session.generation++;
    session.last_function = 0;
    lanes_reset();
    modules_reset();
    has_file = file_create();
    if (!has_file)
        return false;
    announce();
    return (!session.settings.ring_bytes || ring_init()) &&
           (session.settings.filter & CATEGORY_FUNCTIONS) &&
           session.settings.level >= LEVEL_FUNCTIONS;
}

void session_start(void)
{
    bool wanted = session_is_enabled();
    SHIELDED;
    int unstarted = 0;
    if (!SWAP_IF(fntrace_tick_page.starting, unstarted, 1)) {
        while (tick_now() == TICK_UNSTARTED)
            SYS(sched_yield);
    } else if (wanted && open_trace()) {
        ticker_open();
    } else {
        STORE(fntrace_tick_page.tick, TICK_OFF);
    }
}

void session_stop(enum stop_reason reason, int error)
{
    SHIELDED;
    uint32_t none = STOP_NONE;
    bool first = SWAP_IF(file_status->stop_reason, none, reason);
    STORE(fntrace_tick_page.tick, TICK_OFF);
    if (!first)
        return;
    file_status->stop_errno = (uint32_t)error;
    moment_set(&file_status->stopped, clock_system_ns(CLOCK_MONOTONIC));
    guest_say("recording stopped: ", stop_reason_text(reason), error ? ": " : "",
              error ? guest_strerror(error) : "");
}

bool session_is_ours(void)
{
    return tick_now() != TICK_UNSTARTED && has_file && SYS(getpid) == session.pid;
}

__attribute__((constructor)) static void on_load(void)
{
    if (copies_settle() && (!session_is_enabled() || run.founder))
        session_start();
}

/* Destructors may run after this one, and their calls are still recorded. */
__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (LOAD(enabled) != YES)
        return;
    /* A run of trace-run that made no call still leaves a trace, which explains itself. */
    if (run_is_root() && run_enlist(NULL))
        session_start();
    if (!session_is_ours())
        return;
    SHIELDED;
    if (session_is_recording())
        threads_finish();
    snapshot_finish();
    moment_set(&file_status->exited, clock_system_ns(CLOCK_MONOTONIC));
}
