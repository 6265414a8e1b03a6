/* trace-view snapshot: a sealed copy of a running program's trace, as it is at one moment. */
#include "format/seal.h"
#include "symbolizer/symbolizer.h"
#include "tools/view/command.h"
#include "tools/view/destination.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define SNAPSHOT_MARK "-snapshot-"

static char *output_path, *reason;
static gint64 keep_bytes = 1LL << 30, at_ns;
static gboolean silent;

/* The hidden ones are the runtime's. */
static const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
      "the file to write (default: TRACE-snapshot-TIME.fntrace)", "FILE" },
    { "keep", 0, 0, G_OPTION_ARG_INT64, &keep_bytes,
      "delete this trace's oldest snapshots past this total (default: 1 GiB)", "BYTES" },
    { "silent", 0, 0, G_OPTION_ARG_NONE, &silent, "speak only of problems", NULL },
    { "at", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT64, &at_ns, NULL, NULL },
    { "reason", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_FILENAME, &reason, NULL, NULL },
    { 0 },
};

/* Asks the ring to keep its blocks until `until_ns`, unless a later snapshot has asked since. */
static void hold_ring(const struct trace *trace, uint64_t from_ns, uint64_t until_ns)
{
    int fd = trace->live && trace->status_offset ? open(trace->path, O_RDWR | O_CLOEXEC) : -1;
    off_t offset = (off_t)(trace->status_offset + offsetof(struct status, hold_until_ns));
    uint64_t held_ns;
    if (fd < 0)
        return;
    if (pread(fd, &held_ns, sizeof held_ns, offset) == sizeof held_ns && held_ns <= from_ns &&
        pwrite(fd, &until_ns, sizeof until_ns, offset) != sizeof until_ns)
        say("cannot hold the ring of %s: %s", trace->path, g_strerror(errno));
    close(fd);
}

/* Names sort by age. */
static char *default_path(const struct trace *trace)
{
    uint64_t unix_ns = trace->start_unix_ns + (trace->ended_ns - trace->start_ns);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc((int64_t)(unix_ns / 1000000000));
    g_autofree char *second = g_date_time_format(time, "%Y%m%d-%H%M%S");
    g_autofree char *ending = g_strdup_printf(SNAPSHOT_MARK "%s.%06" PRIu64 TRACE_SUFFIX, second,
                                              unix_ns / 1000 % 1000000);
    return trace_sibling_path(trace, ending);
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(*(char *const *)b, *(char *const *)a);
}

static bool is_snapshot_of(const char *path, const struct trace *original, uint64_t *size_bytes)
{
    struct trace *trace;
    if (trace_open(&trace, path, NULL) != TRACE_OPENED)
        return false;
    bool matches = trace->snapshot_reason && trace->start_ns == original->start_ns &&
                   trace->pid == original->pid;
    *size_bytes = trace->size_bytes;
    trace_destroy(trace);
    return matches;
}

static void prune(const struct trace *trace)
{
    g_autofree char *stem = trace_sibling_path(trace, SNAPSHOT_MARK);
    g_autofree char *folder = g_path_get_dirname(stem), *prefix = g_path_get_basename(stem);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (g_str_has_prefix(name, prefix) && g_str_has_suffix(name, TRACE_SUFFIX))
            g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    }
    g_ptr_array_sort(paths, newest_first);
    uint64_t total_bytes = 0, size_bytes;
    for (unsigned i = 0; i < paths->len; i++) {
        if (!is_snapshot_of(paths->pdata[i], trace, &size_bytes))
            continue;
        if (total_bytes && total_bytes + size_bytes > (uint64_t)keep_bytes)
            unlink(paths->pdata[i]);
        total_bytes += size_bytes;
    }
}

static bool save(const struct trace *original, uint64_t moment_ns, GError **error)
{
    AUTO_RUN run = { 0 };
    if (!run_init(&run, (char *[]){ original->path, NULL }, true, error))
        return false;
    struct trace *trace = run_trace(&run, 0);
    trace->ended_ns = moment_ns;
    g_free(trace->snapshot_reason);
    trace->snapshot_reason = g_strdup(reason ? reason : "trace-view snapshot was run");
    /* This also keeps the names for later snapshots, by when a library may have been replaced. */
    symbolize(&run.catalog, true);

    g_autofree char *path = output_path ? g_strdup(output_path) : default_path(trace);
    AUTO_DESTINATION destination = { 0 };
    if (!trace_reopen(trace, error) || !destination_open(&destination, path, false, error))
        return false;
    if (!destination.temporary)
        return fail_usage(error, "a snapshot must go to a regular file");
    trace_seal(trace, &run.catalog, destination.file);
    if (trace->damage->len)
        return fail(error, "%s: %s", trace->path, (const char *)trace->damage->pdata[0]);
    if (!destination_commit(&destination, false, error))
        return false;
    if (!output_path)
        prune(trace);
    if (!silent)
        say("saved %s (%s)", path, trace->snapshot_reason);
    return true;
}

static bool run_snapshot(struct invocation *invocation, GError **error)
{
    AUTO_RUN run = { 0 };
    if (!run_init(&run, invocation->paths, true, error))
        return false;
    /* The runtime's program may have ended since it asked. */
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (unsigned i = 0; i < run.traces->len; i++) {
        if (run_trace(&run, i)->live || at_ns)
            g_ptr_array_add(chosen, run_trace(&run, i));
    }
    if (!chosen->len)
        return fail(error, "no program is writing %s; a finished trace needs no snapshot",
                    run_trace(&run, run.traces->len - 1)->path);
    if (output_path && chosen->len > 1)
        return fail_usage(error, "-o needs one trace, but %u programs are running", chosen->len);

    uint64_t moment_ns = (uint64_t)(at_ns ? at_ns : g_get_monotonic_time() * 1000);
    uint64_t until_ns = moment_ns + SNAPSHOT_HOLD_NS;
    for (unsigned i = 0; i < chosen->len; i++)
        hold_ring(chosen->pdata[i], until_ns, until_ns);
    bool saved = true;
    for (unsigned i = 0; i < chosen->len; i++) {
        saved = saved && save(chosen->pdata[i], moment_ns, error);
        hold_ring(chosen->pdata[i], until_ns, 0);
    }
    return saved;
}

const struct command snapshot_command = {
    "snapshot",
    "Save what a running program has recorded, without stopping it.\n"
    "The copy is sealed. Under TRACE_RING it holds the ring.",
    "server.fntrace",
    options,
    false,
    run_snapshot,
};
