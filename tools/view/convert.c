/* trace-view convert: a timeline for Perfetto. */
#include "tools/view/command.h"
#include "tools/view/destination.h"
#include "tools/view/notes.h"
#include "tools/view/words.h"
#include "tools/view/writers.h"

#include <unistd.h>

enum { FORMAT_PERFETTO, FORMAT_CHROME };

static char *output_path, *format_name;
static gint64 max_slices = 2000000;

static const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
      "the file to write or replace; - is stdout (default: TRACE.pftrace or TRACE.json)", "FILE" },
    { "format", 0, 0, G_OPTION_ARG_STRING, &format_name, "perfetto (default) or chrome", "FORMAT" },
    { "max-slices", 0, 0, G_OPTION_ARG_INT64, &max_slices,
      "merge the shortest calls to keep within N slices; 0 keeps all (default: 2000000)", "N" },
    { 0 },
};

static void say_result(const struct run *run, const struct slice_report *report, const char *path)
{
    g_autoptr(GPtrArray) notes = notes_collect(run);
    notes_add_stalls(notes, report->stalls);
    if (report->short_calls)
        note(notes, "merged %s calls shorter than %s into %s slices (--max-slices 0 keeps all)",
             words_count(report->short_calls).text, words_duration(report->threshold_ns).text,
             words_count(report->short_slices).text);
    if (max_slices && report->slices + report->stalls > (uint64_t)max_slices)
        note(notes, "--max-slices is exceeded, since each thread and each stall needs a slice");
    if (report->deep_calls)
        note(notes, "folded %s calls from depth %d on, which is Perfetto's limit",
             words_count(report->deep_calls).text, SLICE_DEPTH_LIMIT);
    note(notes, "wrote %s (%s slices); open it at https://ui.perfetto.dev", path,
         words_count(report->slices).text);
    notes_say(notes);
}

static bool run_convert(struct invocation *invocation, GError **error)
{
    static const char *const formats[] = { "perfetto", "chrome", NULL };
    struct run *run = &invocation->run;
    int format;
    if (max_slices < 0)
        return fail_usage(error, "--max-slices takes a number from 0 up");
    if (!choose("--format", format_name, formats, &format, error) ||
        !invocation_open(invocation, error))
        return false;

    g_autofree char *path =
        output_path
            ? g_strdup(output_path)
            : trace_sibling_path(run_trace(run, 0), format == FORMAT_CHROME ? ".json" : ".pftrace");
    AUTO_DESTINATION destination = { 0 };
    struct slice_report report = { 0 };
    if (!destination_open(&destination, path, false, error))
        return false;
    if (format == FORMAT_PERFETTO && isatty(fileno(destination.file)))
        return fail_usage(error, "will not write binary data to a terminal; use -o FILE");
    if (max_slices && !slices_plan(run, (uint64_t)max_slices, &report.threshold_ns, error))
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

const struct command convert_command = {
    "convert",
    "Write a timeline to open at https://ui.perfetto.dev.",
    "-o prog.pftrace prog-*.fntrace",
    options,
    true,
    run_convert,
};
