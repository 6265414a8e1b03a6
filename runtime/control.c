/* Starts, stops, resets and filters the recording while the program runs. */
#include "runtime/control.h"

#include "runtime/cuda.h"
#include "runtime/file.h"
#include "runtime/follow.h"
#include "runtime/patch.h"
#include "runtime/progress.h"
#include "runtime/run.h"
#include "runtime/sampler.h"
#include "runtime/session.h"
#include "runtime/snapshot.h"
#include "runtime/standing.h"

#include <errno.h>
#include <string.h>

struct control control;

static bool bits_met[BIT_NAME_LIMIT];

void control_publish(void)
{
    const struct settings *settings = &session.settings;
    struct status *status = file_status;
    /* Of two changes at once, the later one to finish states both. */
    for (uint32_t before = LOAD(control.changes);; before = LOAD(control.changes)) {
        bool paused = LOAD(control.paused);
        uint64_t filter = LOAD(settings->filter);
        STORE(control.filter.level_, (uint32_t)settings->level);
        STORE(control.filter.unpaused_mask_, filter);
        STORE(control.filter.mask_, paused && !progress_awaits_named_step() ? 0 : filter);
        status->pauses += paused && !status->paused;
        status->paused = paused && LOAD(control.stopped) ? PAUSED_BY_PROGRAM : paused;
        status->patched |= patch_effects;
        status->filter = filter;
        status->filter_ever |= filter;
        status->level = (uint32_t)settings->level;
        struct anchor now = clock_anchor();
        control.times[(before + 1) % LENGTH(control.times)] = now;
        if (SWAP_IF(control.changes, before, before + 1))
            break;
    }
    progress_alert_lanes();
}

void control_pause(bool paused)
{
    STORE(control.resume_ns, 0);
    /* Only the program can end its own stop, since only it can put patched hooks back. */
    STORE(control.paused, paused || LOAD(control.stopped));
    control_publish();
}

void control_poll(void)
{
    struct request *request = &file_status->request;
    uint32_t asked = LOAD(request->asked);
    if (asked != LOAD(request->served)) {
        uint32_t parts = request->parts, level = request->level;
        if (parts & REQUEST_FILTER)
            STORE(session.settings.filter, request->filter);
        if ((parts & REQUEST_LEVEL) && level)
            STORE(session.settings.level, level);
        if (parts & (REQUEST_PAUSE | REQUEST_RESUME))
            control_pause(parts & REQUEST_PAUSE);
        else
            control_publish();
        STORE(request->served, asked);
    }
    uint64_t resume_ns = LOAD(control.resume_ns);
    if (resume_ns && clock_system_ns(CLOCK_MONOTONIC) >= resume_ns)
        control_pause(false);
}

struct hold {
    int saved_errno;
};

static struct hold take_hold(void)
{
    for (int free = 0; !SWAP_IF(fntrace_tick_page.controlling, free, 1); free = 0)
        SYS(sched_yield);
    patch_hold();
    return (struct hold){ errno };
}

static void release(const struct hold *hold)
{
    sampler_tend();
    sampler_wake();
    cuda_follow_change();
    follow_now();
    patch_release();
    STORE(fntrace_tick_page.controlling, 0);
    errno = hold->saved_errno;
}

/* Until the end of the block, no other thread of the program changes the recording. */
#define HOLDING __attribute__((cleanup(release), unused)) struct hold hold = take_hold()

static int take_output(const char *output)
{
    static char buffer[512];
    struct text problem = TEXT_IN(buffer);
    if (setting_apply(setting_find("TRACE_OUTPUT"), &session.settings, output, &problem))
        return 0;
    guest_say("fntrace_start: ", buffer);
    return EINVAL;
}

int control_start(const struct fntrace_options *options)
{
    static const struct fntrace_options none = { sizeof none, 0, 0, NULL };
    options = options ? options : &none;
    if (options->size < sizeof none)
        return EINVAL;
    HOLDING;
    patch_undo();
    if (!session_insist())
        return ECANCELED;
    bool new_output = !setting_is_blank(options->output);
    if (new_output && take_output(options->output) != 0)
        return EINVAL;
    if (new_output && session_has_file())
        cuda_flush();

    session.settings.filter = options->mask ? options->mask : session.settings.filter;
    session.settings.level = options->level ? options->level : session.settings.level;
    control.stopped = false;
    if (new_output || !session_has_file() || !session_is_recording()) {
        cuda_forget_earlier_work();
        return session_begin_file(FILE_NEW, false) ? 0 : EIO;
    }
    control_pause(false);
    return 0;
}

int control_stop(void)
{
    HOLDING;
    if (!session_is_enabled())
        return 0;
    control.stopped = true;
    control_pause(true);
    follow_now();
    cuda_flush();
    return 0;
}

int control_reset(void)
{
    HOLDING;
    if (!session_has_file())
        return 0;
    cuda_forget_earlier_work();
    return session_begin_file(FILE_AGAIN, control.paused) ? 0 : EIO;
}

int control_save(const char *path)
{
    if (setting_is_blank(path))
        return EINVAL;
    HOLDING;
    session_wants_calls();
    if (!session_has_file())
        return ENODATA;
    cuda_flush();
    progress_alert_lanes();
    follow_now();
    return snapshot_save(path);
}

int control_set(const uint64_t *mask, const uint32_t *level)
{
    if (level && !*level)
        return EINVAL;
    HOLDING;
    if (!session_is_enabled())
        return 0;
    session.settings.filter = mask ? *mask : session.settings.filter;
    session.settings.level = level ? *level : session.settings.level;
    control_publish();
    return 0;
}

int control_name_bit(unsigned bit, const char *name)
{
    if (bit < FIRST_USER_BIT || bit > 63 || setting_is_blank(name) ||
        strlen(name) >= BIT_NAME_BYTES || strpbrk(name, ",| \t"))
        return EINVAL;
    if (!session_is_enabled())
        return 0;
    standing_add_label("bit", bit, name);
    for (size_t i = 0; i < session.settings.named_bit_count; i++)
        bits_met[i] |= bit_names_agree(session.settings.named_bits[i].name, name);
    uint64_t mask = filter_with_bit(&session.settings, bit, name);
    return mask == session.settings.filter ? 0 : control_set(&mask, NULL);
}

int control_trace_path(char *buffer, size_t capacity)
{
    session_wants_calls();
    if (!session_has_file())
        return ENODATA;
    if (capacity < 2)
        return ERANGE;
    SHIELDED;
    file_flush();
    struct text path = text_in(buffer, capacity);
    file_path(&path);
    return path.overflowed || path.length + 1 == capacity ? ERANGE : 0;
}

void control_finish(void)
{
    for (size_t i = 0; i < session.settings.named_bit_count && run_is_root(); i++) {
        if (!bits_met[i])
            guest_say("TRACE_FILTER: the program named no bit \"",
                      session.settings.named_bits[i].name, "\"");
    }
}
