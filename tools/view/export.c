/* trace-view export: the run in a form that other programs read. */
#include "tools/view/command.h"
#include "tools/view/destination.h"
#include "tools/view/notes.h"
#include "tools/view/pprof.h"
#include "tools/view/records.h"
#include "tools/view/words.h"

enum { MSGPACK, JSONL, CSV, SQLITE, PPROF };
/* They are the files' endings too. */
static const char *const formats[] = { "msgpack", "jsonl", "csv", "sqlite", "pprof", NULL };

static char *output_path, *format_name;

static const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
      "the file to write or replace; - is stdout (default: TRACE.FORMAT)", "FILE" },
    { "format", 0, 0, G_OPTION_ARG_STRING, &format_name,
      "msgpack, jsonl, csv, sqlite, or pprof for a profile (default: FILE's ending, or msgpack)",
      "FORMAT" },
    { 0 },
};

static bool write_profile(struct run *run, FILE *out, GPtrArray *notes, GError **error)
{
    AUTO_BRANCHES branches = { 0 };
    if (!branches_init(&branches, run, error))
        return false;
    pprof_write(run, &branches, out);
    branches_add_notes(&branches, notes);
    return true;
}

static bool write_records(struct run *run, int format, const struct destination *destination,
                          uint64_t *count, GError **error)
{
    if (format == SQLITE && !destination->temporary)
        return fail_usage(error, "an SQLite database must be a regular file; use -o FILE");
    struct record_writer *writer =
        format == SQLITE    ? record_writer_for_sqlite(destination->temporary)
        : format == MSGPACK ? record_writer_for_msgpack(destination->file)
                            : record_writer_for_text(destination->file, format == JSONL);
    bool written = records_write(run, writer, count, error);
    return writer->finish(writer, written ? error : NULL) && written;
}

static bool run_export(struct invocation *invocation, GError **error)
{
    struct run *run = &invocation->run;
    const char *ending = output_path ? strrchr(output_path, '.') : NULL;
    int format;
    if (!choose("--format",
                format_name
                    ?: ending && g_strv_contains(formats, ending + 1) ? ending + 1
                                                                      : NULL,
                formats, &format, error) ||
        !invocation_open(invocation, error))
        return false;

    g_autofree char *own_ending = g_strconcat(".", formats[format], NULL);
    g_autofree char *path =
        output_path ? g_strdup(output_path) : trace_sibling_path(run_trace(run, 0), own_ending);
    g_autoptr(GPtrArray) own_notes = g_ptr_array_new_with_free_func(g_free);
    AUTO_DESTINATION destination = { 0 };
    uint64_t count = 0;
    if (!destination_open(&destination, path, false, error) ||
        (format != JSONL && format != CSV && !destination_check_binary(&destination, error)))
        return false;
    if (!destination.temporary)
        run->progress.show = NULL;
    if (!(format == PPROF ? write_profile(run, destination.file, own_notes, error)
                          : write_records(run, format, &destination, &count, error)) ||
        !destination_commit(&destination, false, error))
        return false;

    g_autoptr(GPtrArray) notes = notes_collect(run);
    notes_say(notes);
    notes_say(own_notes);
    if (format == PPROF)
        say("wrote %s; open it with pprof", path);
    else if (destination.temporary)
        say("wrote %s (%s records)", path, words_count(count).text);
    return true;
}

const struct command export_command = {
    "export",
    "Write every event as a plain record with an id and a parent, or a pprof profile.",
    "-o prog.sqlite prog.fntrace",
    options,
    true,
    run_export,
};
