/* trace-view convert: a timeline for Perfetto. */
#include "tools/view/convert.h"

#include "tools/view/destination.h"
#include "tools/view/notes.h"
#include "tools/view/words.h"
#include "tools/view/writers.h"

enum { FORMAT_PERFETTO, FORMAT_CHROME };

struct convert_options convert_options = { .max_slices = 2000000 };

static const GOptionEntry options[] = { CONVERT_OPTIONS, { 0 } };

static void say_result(const struct run *run, const struct slice_report *report, const char *path)
{
    g_autoptr(GPtrArray) notes = notes_collect(run);
    gint64 max_slices = convert_options.max_slices;
    notes_add_stalls(notes, report->stalls);
    if (report->short_calls)
        note(notes, "merged %s calls shorter than %s into %s slices (--max-slices 0 keeps all)",
             words_count(report->short_calls).text, words_duration(report->threshold_ns).text,
             words_count(report->short_slices).text);
    if (max_slices && report->slices + report->stalls > (uint64_t)max_slices)
        note(notes, "--max-slices is exceeded, since each thread and each stall needs a slice");
    if (report->thinned_points)
        note(notes, "left out %s points of counters, keeping their peaks and troughs",
             words_count(report->thinned_points).text);
    if (report->thinned_flows)
        note(notes, "left out %s flows, evenly", words_count(report->thinned_flows).text);
    if (report->deep_calls)
        note(notes, "folded %s calls from depth %d on, which is Perfetto's limit",
             words_count(report->deep_calls).text, SLICE_DEPTH_LIMIT);
    note(notes, "wrote %s (%s slices); open it at https://ui.perfetto.dev", path,
         words_count(report->slices).text);
    notes_say(notes);
}

bool convert(struct invocation *invocation, char **written_path, GError **error)
{
    static const char *const formats[] = { "perfetto", "chrome", NULL };
    struct run *run = &invocation->run;
    gint64 max_slices = convert_options.max_slices;
    int format;
    if (max_slices < 0)
        return fail_usage(error, "--max-slices takes a number from 0 up");
    if (!choose("--format", convert_options.format, formats, &format, error) ||
        !invocation_open(invocation, error))
        return false;

    const char *path = *written_path =
        convert_options.output
            ? g_strdup(convert_options.output)
            : trace_sibling_path(run_trace(run, 0), format == FORMAT_CHROME ? ".json" : ".pftrace");
    AUTO_DESTINATION destination = { 0 };
    struct slice_report report = { 0 };
    if (!destination_open(&destination, path, false, error))
        return false;
    if (format == FORMAT_PERFETTO && !destination_check_binary(&destination, error))
        return false;
    if (!slices_plan(run, (uint64_t)max_slices, &report, error))
        return false;

    struct timeline *timeline =
        (format == FORMAT_CHROME ? chrome_create : perfetto_create)(run, destination.file);
    bool written = slices_write(run, timeline, &report, error);
    timeline->finish(timeline);
    if (!written || !destination_commit(&destination, false, error))
        return false;
    say_result(run, &report, strcmp(path, "-") == 0 ? "to stdout" : path);
    return true;
}

static bool run_convert(struct invocation *invocation, GError **error)
{
    g_autofree char *path = NULL;
    return convert(invocation, &path, error);
}

const struct command convert_command = {
    "convert",
    "Write a timeline to open at https://ui.perfetto.dev.",
    "-o prog.pftrace prog-*.fntrace",
    options,
    true,
    run_convert,
};
