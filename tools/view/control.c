/* trace-view control: pauses, resumes or filters a running program, through its trace file. */
#include "runtime/settings.h"
#include "tools/view/command.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE_US 1500000
#define POLL_US 1000

static gboolean pause_it, resume_it;
static char *filter_text, *level_text;

static const GOptionEntry options[] = {
    { "pause", 0, 0, G_OPTION_ARG_NONE, &pause_it, "stop recording for now", NULL },
    { "resume", 0, 0, G_OPTION_ARG_NONE, &resume_it, "record again", NULL },
    { "filter", 0, 0, G_OPTION_ARG_STRING, &filter_text, "another TRACE_FILTER", "FILTER" },
    { "level", 0, 0, G_OPTION_ARG_STRING, &level_text, "another TRACE_LEVEL", "LEVEL" },
    { 0 },
};

struct target {
    const struct trace *trace;
    struct status *status; /* mapped, until we exit */
    uint32_t asked;
};

static bool read_options(struct settings *settings, GError **error)
{
    char buffer[512];
    struct text problem = TEXT_IN(buffer);
    settings_init(settings);
    if (pause_it && resume_it)
        return fail_usage(error, "--pause does not go with --resume");
    return (setting_apply(setting_find("TRACE_FILTER"), settings, filter_text, &problem) &&
            setting_apply(setting_find("TRACE_LEVEL"), settings, level_text, &problem)) ||
           fail_usage(error, "%s", buffer);
}

/* Each program has its own names for its bits. */
static bool name_bits(const struct trace *trace, struct settings *settings, GError **error)
{
    for (size_t i = 0; i < settings->named_bit_count; i++) {
        bool found = false;
        for (unsigned bit = FIRST_USER_BIT; bit < 64; bit++) {
            const char *name = facts_label(&trace->facts, "bit", bit);
            if (name && bit_names_agree(name, settings->named_bits[i].name)) {
                settings->filter = filter_with_bit(settings, bit, name);
                found = true;
            }
        }
        if (!found)
            return fail(error, "%s has named no bit \"%s\"", trace->program,
                        settings->named_bits[i].name);
    }
    return true;
}

/* Only those who may write the file can do this, and it is its owner's alone. */
static bool map_status(struct target *target, GError **error)
{
    const struct trace *trace = target->trace;
    if (trace->buffered_for)
        return fail(error,
                    "%s is buffered (%s), so its program cannot hear a request. Trace to a local "
                    "disk, or set TRACE_WRITE=mapped",
                    trace->path, trace->buffered_for);
    int fd = open(trace->path, O_RDWR | O_CLOEXEC);
    char *start = fd < 0 ? MAP_FAILED
                         : mmap(NULL, trace->status_offset + sizeof *target->status,
                                PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    bool done = start != MAP_FAILED || fail_errno(error, "cannot write to %s", trace->path);
    if (fd >= 0)
        close(fd);
    target->status = done ? (struct status *)(start + trace->status_offset) : NULL;
    return done;
}

/* A request that has not been served yet is added to. */
static void ask(struct target *target, const struct settings *settings, uint32_t parts)
{
    struct request *request = &target->status->request;
    uint32_t waiting =
        request->asked != __atomic_load_n(&request->served, __ATOMIC_ACQUIRE) ? request->parts : 0;
    request->filter = parts & REQUEST_FILTER ? settings->filter : request->filter;
    request->level = parts & REQUEST_LEVEL ? (uint32_t)settings->level : request->level;
    request->parts =
        parts | (waiting & (pause_it || resume_it ? REQUEST_FILTER | REQUEST_LEVEL : ~0U));
    target->asked = __atomic_add_fetch(&request->asked, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &request->asked, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

static void report(const struct target *target, int64_t deadline_us)
{
    const struct status *status = target->status;
    bool served;
    while (!(served = (int32_t)(__atomic_load_n(&status->request.served, __ATOMIC_ACQUIRE) -
                                target->asked) >= 0) &&
           g_get_monotonic_time() < deadline_us)
        g_usleep(POLL_US);
    char buffer[256];
    struct text filter = TEXT_IN(buffer);
    filter_describe(&filter, status->filter);
    print_line("%s %" PRIu64 ": %s (%s, level %u)%s", target->trace->program, target->trace->pid,
               status->stopped.ns ? "stopped"
               : status->paused   ? "paused"
                                  : "recording",
               buffer, status->level,
               served ? "" : "; it is idle, and will make the change at its next traced call");
}

static bool run_control(struct invocation *invocation, GError **error)
{
    g_autofree struct settings *settings = g_new(struct settings, 1);
    g_autoptr(GArray) targets = g_array_new(false, false, sizeof(struct target));
    uint32_t parts = (pause_it ? REQUEST_PAUSE : 0) | (resume_it ? REQUEST_RESUME : 0) |
                     (setting_is_blank(filter_text) ? 0 : REQUEST_FILTER) |
                     (setting_is_blank(level_text) ? 0 : REQUEST_LEVEL);
    AUTO_RUN run = { 0 };
    if (!read_options(settings, error) || !run_init(&run, invocation->paths, true, error))
        return false;
    for (unsigned i = 0; i < run.traces->len; i++) {
        struct target target = { run_trace(&run, i), NULL, 0 };
        if (!target.trace->live || !target.trace->status_offset)
            continue;
        if (!read_options(settings, error) || !name_bits(target.trace, settings, error) ||
            !map_status(&target, error))
            return false;
        if (resume_it && target.status->paused == PAUSED_BY_PROGRAM)
            return fail(error,
                        "%s has called fntrace_stop, so only its own fntrace_start can resume",
                        target.trace->program);
        target.asked = target.status->request.asked;
        if (parts)
            ask(&target, settings, parts);
        g_array_append_val(targets, target);
    }
    int64_t deadline_us = g_get_monotonic_time() + (parts ? PATIENCE_US : 0);
    for (unsigned i = 0; i < targets->len; i++)
        report(&g_array_index(targets, struct target, i), deadline_us);
    return targets->len ||
           fail(error, "no program is writing %s", run_trace(&run, run.traces->len - 1)->path);
}

const struct command control_command = {
    "control",
    "Pause, resume or filter the running programs that write these traces.\n"
    "With no option, it says what each is recording.",
    "--resume --filter functions,gpu server.fntrace",
    options,
    false,
    run_control,
};
