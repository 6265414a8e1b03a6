/* Puts into words how a run ended and what its trace lacks. */
#include "tools/view/notes.h"

#include "runtime/settings.h"
#include "tools/view/command.h"
#include "tools/view/words.h"

#include <sys/wait.h>

/* A run of a thousand processes should not bury its figures in notes. */
#define NOTED_FILES_LIMIT 8

bool notes_ended_early(const struct trace *trace)
{
    return !trace_has_exited(trace) && !trace_is_moving(trace) && !trace->replaced;
}

char *notes_ending(const struct trace *trace)
{
    int status = trace->wait_status;
    if (trace->snapshot_reason)
        return g_strdup_printf("snapshot: %s", trace->snapshot_reason);
    if (trace->live)
        return g_strdup("still running");
    if (trace->replaced && !trace_has_exited(trace))
        return g_strdup("replaced by exec");
    if (trace->has_wait_status && WIFSIGNALED(status))
        return g_strdup_printf("ended early: killed by signal %d (%s)", WTERMSIG(status),
                               g_strsignal(WTERMSIG(status)));
    if (trace->has_wait_status)
        return g_strdup_printf(trace_has_exited(trace)
                                   ? "exited with status %d"
                                   : "ended early, with status %d (by _exit, or after exec)",
                               WEXITSTATUS(status));
    return g_strdup(trace_has_exited(trace) ? "exited"
                                            : "ended early (a crash, a kill, _exit or exec)");
}

static void note_gpu(GPtrArray *notes, const struct trace *trace)
{
    const struct {
        uint64_t count;
        const char *what;
    } losses[] = {
        { trace->status.dropped_work, "records of device work were dropped, for lack of buffers" },
        { trace->status.untimed_work,
          "records of device work had no valid times and are left out, as is work that had not "
          "finished at the end" },
        { trace->facts.work_without_launch, "pieces of device work have no known launch" },
        { trace->facts.launches_without_work,
          "launches have no record of their work: they were captured into a graph, or it is lost" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(losses); i++) {
        if (losses[i].count)
            note(notes, "%s: %s %s", trace->path, words_count(losses[i].count).text,
                 losses[i].what);
    }
}

static void note_trace(GPtrArray *notes, const struct trace *trace)
{
    const struct status *status = &trace->status;
    const char *path = trace->path;
    for (unsigned i = 0; i < trace->damage->len; i++)
        note(notes, "%s: %s", path, (const char *)trace->damage->pdata[i]);
    if (trace->live || notes_ended_early(trace)) {
        g_autofree char *ending = notes_ending(trace);
        note(notes, "%s: %s; open calls end at the last known time", path, ending);
    }
    if (trace->buffered_for && !trace_has_exited(trace) && !trace->snapshot_reason)
        note(notes, "%s: it is buffered (%s), so %s not in the file", path, trace->buffered_for,
             trace->ring_bytes ? "its ring is" : "up to a second of its last calls is");
    if (status->stopped.ns)
        note(notes, "%s: recording stopped %s after the start, and later calls are missing: %s%s%s",
             path, words_duration(status->stopped.ns - trace->start_ns).text,
             stop_reason_text(status->stop_reason), status->stop_errno ? ": " : "",
             status->stop_errno ? g_strerror((int)status->stop_errno) : "");
    if (trace->dropped)
        note(notes,
             "%s: the ring has dropped older events. Figures cover what it kept, calls that began "
             "earlier are cut, and counts of quiet calls are approximate",
             path);
    if (status->lost_hooks)
        note(notes, "%s: %u entries and exits were lost in signal handlers nested too deeply", path,
             status->lost_hooks);
    if (status->ticker_errno)
        note(notes, "%s: the tick thread could not start (%s), so cheap calls were timed too", path,
             g_strerror((int)status->ticker_errno));
    if (status->pauses)
        note(notes,
             "%s: the recording was paused %s; calls that were open at a pause or a start are cut "
             "there",
             path, status->pauses == 1 ? "once" : "several times");
    if (status->patched & PATCHED_BEFORE)
        note(notes,
             "%s: hot hooks were patched out until the start, so calls that were open then may be "
             "missing from the paths (TRACE_PATCH=never keeps them)",
             path);
    if (status->patched & PATCHED_DURING)
        note(notes,
             "%s: hooks were patched out while it recorded, so the counts and times of cheap "
             "functions are too low, and their time is their callers' own",
             path);
    if (status->lost_scopes)
        note(notes, "%s: %u scopes were not recorded, since too many were open", path,
             status->lost_scopes);
    if (status->sampler_failed)
        note(notes, "%s: the sampler could not start, so gauges and CPU times are missing", path);
    for (unsigned i = 0; i < trace->facts.notices->len; i++)
        note(notes, "%s: %s", path, (const char *)trace->facts.notices->pdata[i]);
    note_gpu(notes, trace);
    if (status->snapshots_refused)
        note(notes, "%s: %u snapshots were skipped (TRACE_SNAPSHOT_INTERVAL)", path,
             status->snapshots_refused);
}

/* A rule may match in any process of the run. */
static void note_rules(GPtrArray *notes, const struct run *run)
{
    char **rules = run_trace(run, 0)->facts.rules;
    unsigned count = rules ? g_strv_length(rules) : 0, unmatched = 0;
    for (unsigned rule = 0; rule < count; rule++) {
        bool matched = false;
        for (unsigned i = 0; i < run->traces->len && !matched; i++) {
            const GByteArray *bits = run_trace(run, i)->facts.matched_rules;
            matched = rule / 8 < bits->len && bits->data[rule / 8] >> rule % 8 & 1;
        }
        if (!matched && unmatched++ < NOTED_FILES_LIMIT)
            note(notes, "the rule \"%s\" matched no function of a module that ran", rules[rule]);
    }
    if (unmatched > NOTED_FILES_LIMIT)
        note(notes, "nor did %u more rules", unmatched - NOTED_FILES_LIMIT);
    if (count > unmatched)
        note(notes,
             "TRACE_RULES was set; the time of a function that it left out is its caller's own");
}

static bool has_calls(const struct catalog *catalog)
{
    for (unsigned i = FUNCTION_UNKNOWN + 1; i < catalog->functions->len; i++) {
        if (catalog_function(catalog, i)->type != NAME_LABEL)
            return true;
    }
    return false;
}

static void note_no_calls(GPtrArray *notes, const struct trace *trace)
{
    char buffer[256];
    struct text filter = TEXT_IN(buffer);
    filter_describe(&filter, trace->filter);
    if (trace->status.paused)
        note(notes, "the trace has no calls: the recording was paused");
    else if (!(trace->filter & CATEGORY_FUNCTIONS))
        note(notes, "the trace has no calls: TRACE_FILTER was %s, which leaves out `functions`",
             buffer);
    else if (trace->level < LEVEL_FUNCTIONS)
        note(notes, "the trace has no calls: TRACE_LEVEL was 1, and functions are at level 2");
    else
        note(notes, "the trace has no calls: probably nothing that ran was instrumented. Compile "
                    "with trace-cc or -finstrument-functions");
}

static void note_view(GPtrArray *notes, const struct run *run)
{
    const struct selection *selection = run->selection;
    if (run->clocks > 1)
        note(notes,
             "the files come from %u hosts or boots, lined up by their time of day. Times within "
             "one are exact; "
             "between them they are only as good as the hosts' clocks (about 1 ms with NTP), and "
             "drift apart by up to 0.1 ms a second",
             run->clocks);
    if (!selection)
        return;
    if (!selection->has_passed)
        note(notes, "no call is in the selection");
    else if (selection->has_counted &&
             ((selection->has_window && !selection->is_whole_steps) || selection->under ||
              selection->calls || selection->depth != SIZE_MAX))
        note(notes, "in this selection, the counts of cheap functions are estimates; TRACE_LEVEL=3 "
                    "records every call");
    if (selection->has_clipped)
        note(notes, "calls that cross an edge of the selected time are cut there; those that began "
                    "before it are not counted");
}

GPtrArray *notes_collect(const struct run *run)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < run->skipped->len; i++)
        note(notes, "left out: %s", (const char *)run->skipped->pdata[i]);

    unsigned noted = 0, passed_over = 0;
    for (unsigned i = 0; i < run->traces->len; i++) {
        const struct trace *trace = run_trace(run, i);
        unsigned before = notes->len;
        note_trace(notes, trace);
        if (notes->len > before && ++noted > NOTED_FILES_LIMIT && !trace->damage->len) {
            g_ptr_array_set_size(notes, (int)before);
            passed_over++;
        }
    }
    if (passed_over)
        note(notes, "%u more files have such notes; `trace-view info FILE` shows them",
             passed_over);

    note_view(notes, run);
    note_rules(notes, run);

    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, run->catalog.binaries);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        const struct binary *binary = value;
        if (binary->problem)
            note(notes, "functions of %s are shown as offsets: %s", binary->path, binary->problem);
    }
    if (!has_calls(&run->catalog) && !run_is_damaged(run))
        note_no_calls(notes, run_trace(run, 0));
    return notes;
}

void notes_add_stalls(GPtrArray *notes, uint64_t stalls)
{
    if (stalls)
        note(notes,
             "tick stalls: %s. The machine was busy there, and a slow call of a cheap function may "
             "have gone unseen",
             words_count(stalls).text);
}

void notes_say(const GPtrArray *notes)
{
    for (unsigned i = 0; i < notes->len; i++)
        say("%s", (const char *)notes->pdata[i]);
}
