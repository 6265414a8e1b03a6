/* trace-view seal: replaces traces with their sealed form. */
#include "format/seal.h"
#include "symbolizer/symbolizer.h"
#include "tools/view/census.h"
#include "tools/view/command.h"
#include "tools/view/destination.h"
#include "tools/view/notes.h"

#include <sys/stat.h>
#include <unistd.h>

static char *list_path, *ended;
static gboolean silent;

/* The hidden ones are trace-run's. */
static const GOptionEntry options[] = {
    { "silent", 0, 0, G_OPTION_ARG_NONE, &silent, "speak only of problems", NULL },
    { "list", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &list_path, NULL, NULL },
    { "ended", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_STRING, &ended, NULL, NULL },
    { 0 },
};

/* The list has a NUL after each path. The program may have removed some of the files. */
static bool read_list(struct invocation *invocation, GError **error)
{
    g_autofree char *list = NULL;
    size_t size_bytes;
    if (!g_file_get_contents(list_path, &list, &size_bytes, error))
        return false;
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (const char *path = list; path < list + size_bytes; path += strlen(path) + 1) {
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            g_strv_builder_add(paths, path);
        else
            say("%s was moved or deleted during the run, and is not sealed", path);
    }
    g_strfreev(invocation->paths);
    invocation->paths = g_strv_builder_end(paths);
    return invocation->paths[0] || fail(error, "there is no trace to seal");
}

/* `ended` is "pid:wait status:time". */
static void note_end(struct trace *trace)
{
    g_auto(GStrv) parts = g_strsplit(ended ? ended : "", ":", -1);
    if (g_strv_length(parts) == 3 && g_ascii_strtoull(parts[0], NULL, 10) == trace->pid &&
        !trace->replaced) {
        trace->has_wait_status = true;
        trace->wait_status = (int)g_ascii_strtoull(parts[1], NULL, 10);
        trace->ended_ns = g_ascii_strtoull(parts[2], NULL, 10);
    }
}

static bool seal_file(struct trace *trace, const struct catalog *catalog, GError **error)
{
    AUTO_DESTINATION destination = { 0 };
    struct stat status;
    if (!trace_reopen(trace, error) || !destination_open(&destination, trace->path, true, error))
        return false;
    note_end(trace);
    trace_seal(trace, catalog, destination.file);
    if (!census_store(trace, destination.file, error))
        return false;
    if (fstat(trace->fd, &status) == 0 && fchmod(fileno(destination.file), status.st_mode) == 0 &&
        geteuid() == 0 && fchown(fileno(destination.file), status.st_uid, status.st_gid) != 0)
        return fail_errno(error, "cannot keep the owner of %s", trace->path);
    trace_close(trace);
    if (trace->damage->len) {
        say("%s is damaged, and is left as it is", trace->path);
        return true;
    }
    trace->sealed = true;
    return destination_commit(&destination, true, error);
}

static void say_how_to_view(const struct run *run)
{
    const char *first = run_trace(run, 0)->path;
    g_autofree char *folder = g_path_get_dirname(first);
    g_autofree char *quoted = g_shell_quote(run->traces->len > 1 ? folder : first);
    if (run->traces->len > 1)
        fprintf(stderr, "trace-run: %u traces in %s. View them with: trace-view %s\n",
                run->traces->len, folder, quoted);
    else
        fprintf(stderr, "trace-run: the trace is %s. View it with: trace-view %s\n", first, quoted);
}

static bool run_seal(struct invocation *invocation, GError **error)
{
    struct run *run = &invocation->run;
    if ((list_path && !read_list(invocation, error)) ||
        !run_init(run, invocation->paths, true, error))
        return false;
    symbolize(&run->catalog, false);

    unsigned live = 0;
    for (unsigned i = 0; i < run->traces->len; i++) {
        struct trace *trace = run_trace(run, i);
        bool was_sealed = trace->sealed;
        live += trace->live;
        if (!trace->live && !was_sealed && !seal_file(trace, &run->catalog, error))
            return false;
        if (trace->live)
            say("%s is still being written, and is left as it is", trace->path);
        else if (trace->sealed && !list_path && !silent)
            say(was_sealed ? "%s is sealed already" : "sealed %s", trace->path);
    }
    g_autoptr(GPtrArray) notes = notes_collect(run);
    if (!silent || run_is_damaged(run))
        notes_say(notes);
    if (list_path && !silent)
        say_how_to_view(run);
    return !live || list_path ||
           fail(error, "not all is sealed; `trace-view snapshot` copies a running program's trace");
}

const struct command seal_command = {
    "seal",
    "Store the names in traces and compress them, to read them without the binaries.\n"
    "Each file is replaced only once its sealed form is on disk.",
    "traces/",
    options,
    false,
    run_seal,
};
