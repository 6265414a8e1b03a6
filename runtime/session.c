/* Starts and ends the recording. The run's first process starts as it loads; the others wait for
 * their first hook, so that a shell or a child that only execs leaves no empty trace. */
#include "runtime/session.h"

#include "runtime/control.h"
#include "runtime/copies.h"
#include "runtime/cuda.h"
#include "runtime/names.h"
#include "runtime/patch.h"
#include "runtime/progress.h"
#include "runtime/ring.h"
#include "runtime/rules.h"
#include "runtime/run.h"
#include "runtime/sampler.h"
#include "runtime/snapshot.h"
#include "runtime/standing.h"
#include "runtime/thread.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* NOT_YET gives way to fntrace_start. */
enum answer { UNASKED, ASKING, NO, NOT_YET, YES };

struct session session;

static int enabled;
static bool is_open;

static enum answer read_settings(bool insisting)
{
    static char buffer[512];
    struct text problem = TEXT_IN(buffer);
    struct settings *settings = &session.settings;
    bool switched_on = !setting_is_blank(getenv(setting_table->variable));
    session.standby = !switched_on && (insisting || copies_declare_start());
    settings_init(settings);
    /* It holds with tracing off too, and so also if another setting is bad. */
    const struct setting *patch = setting_find("TRACE_PATCH");
    if (!setting_apply(patch, settings, getenv(patch->variable), &problem))
        settings->patch = PATCH_NEVER;
    problem = TEXT_IN(buffer);
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        const char *value = getenv(setting->variable);
        if (switched_on || session.standby || setting == patch) {
            if (setting_apply(setting, settings, value, &problem))
                continue;
            guest_say(buffer, ". Tracing is off");
            return NO;
        }
        if (!setting_is_blank(value) && !getenv("TRACE_SILENT")) {
            guest_say(setting->variable, " is set, but nothing is recorded without TRACE_FILTER "
                                         "(try TRACE_FILTER=all)");
            break;
        }
    }
    if (session.standby) {
        settings->filter = UINT64_MAX;
        settings->start_delay_ns = settings->first_step = settings->last_step = 0;
    }
    session.rules_text = getenv("TRACE_RULES");
    session.watches_scopes =
        settings->snapshot_function[0] || settings->step_name[0] || settings->nvtx_mirror;
    return settings->filter ? YES : switched_on ? NO : NOT_YET;
}

static enum answer set_up(bool insisting)
{
    /* A setuid program must not write where its caller says. */
    if (getauxval(AT_SECURE))
        return NO;
    guest_init();
    enum answer answer = read_settings(insisting);
    if (answer != YES)
        return answer;
    long result = SYS(madvise, &fntrace_tick_page, sizeof fntrace_tick_page, MADV_WIPEONFORK);
    if (result < 0) {
        guest_say("MADV_WIPEONFORK (Linux 4.14) is needed to follow forks: ",
                  guest_strerror((int)-result), ". Tracing is off");
        return NO;
    }
    shield_begin_counting();
    clock_init(session.settings.clock);
    run_init();
    threads_init();
    names_init();
    cuda_init();
    if (session.settings.step_name[0])
        standing_add_label("step", 0, session.settings.step_name);
    control.paused = session.standby || session.settings.start_paused;
    if (session.settings.start_delay_ns)
        control.resume_ns = clock_system_ns(CLOCK_MONOTONIC) + session.settings.start_delay_ns;
    control_publish();
    return YES;
}

static bool ask(int from, bool insisting)
{
    if ((LOAD(enabled) == from || LOAD(enabled) == ASKING) && !guest_shielded) {
        SHIELDED;
        if (SWAP_IF(enabled, from, ASKING))
            STORE(enabled, set_up(insisting));
        while (LOAD(enabled) == ASKING)
            SYS(sched_yield);
    }
    return LOAD(enabled) == YES;
}

bool session_is_enabled(void)
{
    return ask(UNASKED, false);
}

bool session_insist(void)
{
    return ask(UNASKED, true) || ask(NOT_YET, true);
}

static void announce(bool always)
{
    static char path_buffer[PATH_MAX], buffer[256];
    struct text path = TEXT_IN(path_buffer), details = TEXT_IN(buffer);
    bool in_memory = strcmp(session.settings.output, OUTPUT_IN_MEMORY) == 0;
    file_path(&path);
    if (in_memory || !(run_enlist(path_buffer) || always) || session.settings.silent)
        return;
    filter_describe(&details, session.settings.filter);
    text_add(&details, ", level ");
    text_add_number(&details, session.settings.level, 10, 1);
    text_add(&details, session.settings.ring_bytes ? ", ring" : "");
    text_add(&details, control.paused ? ", paused" : "");
    guest_say("recording (", buffer, ") to ", path_buffer);
}

/* A trace in memory must not take all there is. */
static void bound_memory(void)
{
    static bool ring_is_ours;
    struct settings *settings = &session.settings;
    settings->ring_bytes = ring_is_ours ? 0 : settings->ring_bytes;
    ring_is_ours = strcmp(settings->output, OUTPUT_IN_MEMORY) == 0 && !settings->ring_bytes &&
                   !settings->max_bytes;
    settings->ring_bytes = ring_is_ours ? DEFAULT_RING_BYTES : settings->ring_bytes;
}

static bool open_file(enum file_choice choice)
{
    session.standby = choice == FILE_NONE;
    session.generation++;
    session.last_function = 0;
    session.start_ns = clock_system_ns(CLOCK_MONOTONIC);
    bound_memory();
    if (!file_create(choice) || (session.settings.ring_bytes && !ring_init()))
        return false;
    standing_repeat();
    control_publish();
    return !file_status->stop_reason;
}

static void begin_process(void)
{
    thread_leave_parent();
    session.pid = SYS(getpid);
    lanes_reset();
    sampler_reset();
    cuda_reset();
}

void session_start(void)
{
    bool wanted = session_is_enabled();
    SHIELDED;
    int unstarted = 0;
    if (!SWAP_IF(fntrace_tick_page.starting, unstarted, 1)) {
        while (tick_now() == TICK_UNSTARTED)
            SYS(sched_yield);
        return;
    }
    bool standby = session.standby || control.stopped;
    if (wanted)
        begin_process();
    is_open = wanted && (standby || rules_load()) && open_file(standby ? FILE_NONE : FILE_NEW);
    if (!is_open) {
        STORE(control.filter.mask_, 0);
        STORE(control.filter.unpaused_mask_, 0);
        STORE(fntrace_tick_page.tick, TICK_OFF);
        return;
    }
    if (!standby)
        announce(false);
    ticker_open();
    sampler_tend();
}

static void end_file(void)
{
    if (session_is_recording())
        threads_finish();
    moment_set(&file_status->exited, clock_system_ns(CLOCK_MONOTONIC));
}

bool session_begin_file(enum file_choice choice, bool paused)
{
    if (tick_now() == TICK_UNSTARTED) {
        session.standby = control.paused = true;
        session_start();
    }
    sampler_step_aside();
    SHIELDED;
    shield_exclude_others();
    progress_alert_lanes();
    bool was_open = is_open, was_recording = session_is_recording(), wanted = rules_load();
    if (was_open) {
        end_file();
        ring_leave();
        file_leave();
    } else {
        begin_process();
    }
    control.paused = paused;
    control.resume_ns = paused ? control.resume_ns : 0;
    bool done = wanted && open_file(choice);
    control.paused |= !done;
    is_open = done || open_file(FILE_NONE);
    if (done && choice == FILE_NEW)
        announce(true);
    if (!was_recording)
        session.unbroken_generation = session.generation;
    if (!was_open)
        ticker_open();
    else if (!session_is_recording())
        ticker_reopen();
    shield_admit_others();
    sampler_step_back();
    return done;
}

void session_stop(enum stop_reason reason, int error)
{
    SHIELDED;
    uint32_t none = STOP_NONE;
    bool first = SWAP_IF(file_status->stop_reason, none, reason);
    STORE(fntrace_tick_page.tick, TICK_OFF);
    STORE(control.filter.mask_, 0);
    if (!first)
        return;
    file_status->stop_errno = (uint32_t)error;
    moment_set(&file_status->stopped, clock_system_ns(CLOCK_MONOTONIC));
    file_flush();
    guest_say("recording stopped: ", stop_reason_text(reason), error ? ": " : "",
              error ? guest_strerror(error) : "");
}

bool session_is_ours(void)
{
    return tick_now() != TICK_UNSTARTED && is_open && SYS(getpid) == session.pid;
}

/* Before the constructors of a static program, whose annotations would otherwise be filtered. */
__attribute__((constructor(101))) static void on_load(void)
{
    if (!copies_settle())
        return;
    if (!session_is_enabled() || run.founder)
        session_start();
    patch_init();
    if (LOAD(enabled) == YES && session.settings.nvtx_mirror)
        cuda_load_mirror();
}

/* Destructors may run after this one, and their calls are still recorded. */
__attribute__((destructor)) static void on_exit_of_process(void)
{
    if (LOAD(enabled) != YES)
        return;
    /* A run of trace-run that made no call still leaves a trace, which explains itself. */
    if (run_is_root() && run_enlist(NULL))
        session_start();
    if (!session_has_file())
        return;
    sampler_finish();
    SHIELDED;
    snapshot_finish();
    rules_finish();
    control_finish();
    end_file();
    file_flush_after_destructors();
}
