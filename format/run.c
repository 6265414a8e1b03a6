/* Finds the files of a run among those that the user names. */
#include "format/run.h"

#include "format/clocks.h"
#include "format/filter.h"

static bool add_file(struct run *run, const char *path, bool in_folder, GError **error)
{
    g_autoptr(GError) problem = NULL;
    struct trace *trace;
    enum trace_opening opening = trace_open(&trace, path, &problem);
    if (opening == TRACE_OPENED) {
        trace_close(trace);
        g_ptr_array_add(run->traces, trace);
    } else if (!in_folder) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    } else if (g_str_has_suffix(path, TRACE_SUFFIX)) {
        g_ptr_array_add(run->skipped, g_strdup(problem->message));
        run->skipped_damage = run->skipped_damage || opening != TRACE_EMPTY;
    }
    return true;
}

static bool add_path(struct run *run, const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return add_file(run, path, false, error);
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file =
            strcmp(path, ".") == 0 ? g_strdup(name) : g_build_filename(path, name, NULL);
        if (name[0] != '.' && g_file_test(file, G_FILE_TEST_IS_REGULAR))
            add_file(run, file, true, error);
    }
    return folder;
}

/* A snapshot repeats events of its program's trace, so it is a run of its own. */
static char *run_key(const struct trace *trace)
{
    return g_strdup_printf("%s %" G_GUINT64_FORMAT, trace->run,
                           trace->snapshot_reason ? trace->ended_ns : 0);
}

static uint64_t begun_at(const struct trace *trace)
{
    return trace->start_unix_ns + (trace->snapshot_reason ? trace->ended_ns - trace->start_ns : 0);
}

static int oldest_first(const void *a, const void *b)
{
    const struct trace *left = *(struct trace *const *)a, *right = *(struct trace *const *)b;
    if (begun_at(left) != begun_at(right))
        return begun_at(left) < begun_at(right) ? -1 : 1;
    if (left->pid != right->pid)
        return left->pid < right->pid ? -1 : 1;
    return right->sealed - left->sealed;
}

/* Keeps the run that began last, and one copy of each of its files. */
static void choose(struct run *run, bool all)
{
    g_ptr_array_sort(run->traces, oldest_first);
    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree char *newest = NULL;
    for (unsigned i = 0; i < run->traces->len; i++) {
        if (g_hash_table_add(keys, run_key(run_trace(run, i)))) {
            g_free(newest);
            newest = run_key(run_trace(run, i));
        }
    }
    run->runs_passed_over = all ? 0 : g_hash_table_size(keys) - 1;

    g_autoptr(GHashTable) processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t count;
    g_autofree struct trace **traces = (struct trace **)g_ptr_array_steal(run->traces, &count);
    for (size_t i = 0; i < count; i++) {
        struct trace *trace = traces[i];
        g_autofree char *key = run_key(trace);
        char *process = g_strdup_printf("%s %s %" G_GUINT64_FORMAT, key, trace->host, trace->pid);
        struct trace *earlier = g_hash_table_lookup(processes, process);
        if ((!all && g_strcmp0(key, newest) != 0) ||
            (earlier && earlier->start_ns == trace->start_ns)) {
            g_free(process);
            trace_destroy(trace);
            continue;
        }
        if (earlier)
            earlier->replaced = true;
        g_hash_table_insert(processes, process, trace);
        g_ptr_array_add(run->traces, trace);
    }
}

static int by_rank(const void *a, const void *b)
{
    const struct trace *left = *(struct trace *const *)a, *right = *(struct trace *const *)b;
    return (left->rank > right->rank) - (left->rank < right->rank);
}

static bool fail_for_no_trace(const struct run *run, const char *place, GError **error)
{
    if (run->skipped->len)
        return fail(error, "%s", (const char *)run->skipped->pdata[0]);
    return fail(error,
                "no trace in %s. A program writes one only if TRACE_FILTER is set and the runtime "
                "is linked (trace-cc, or -lfntrace after the objects); `trace-run -- PROGRAM` "
                "sees to both",
                strcmp(place, ".") == 0 ? "the current folder" : place);
}

bool run_init(struct run *run, char *const *paths, bool all, GError **error)
{
    static char *const here[] = { ".", NULL };
    paths = paths && *paths ? paths : here;
    *run = (struct run){ .traces = g_ptr_array_new_with_free_func(trace_destroy),
                         .skipped = g_ptr_array_new_with_free_func(g_free) };
    catalog_init(&run->catalog);
    for (char *const *path = paths; *path; path++) {
        if (add_path(run, *path, error))
            continue;
        /* A shell passes on a pattern that matched nothing. */
        if (strchr(*path, '*') && !g_file_test(*path, G_FILE_TEST_EXISTS)) {
            g_clear_error(error);
            return fail_for_no_trace(run, *path, error);
        }
        return false;
    }
    if (!run->traces->len)
        return fail_for_no_trace(run, paths[0], error);

    choose(run, all);
    clocks_align(run);
    g_ptr_array_sort(run->traces, by_rank);
    for (unsigned i = 0; i < run->traces->len; i++) {
        if (!trace_reopen(run_trace(run, i), error))
            return false;
        trace_index(run_trace(run, i), &run->catalog);
        run_trace(run, i)->first_serial = (uint64_t)i << 40;
        trace_close(run_trace(run, i));
    }
    return true;
}

void run_deinit(struct run *run)
{
    if (!run->traces)
        return;
    g_ptr_array_unref(run->traces);
    g_ptr_array_unref(run->skipped);
    g_clear_pointer(&run->selection, selection_destroy);
    catalog_deinit(&run->catalog);
}

bool run_replay_file(struct run *run, struct trace *trace, struct sink *sink, GError **error)
{
    if (!trace_reopen(trace, error))
        return false;
    struct shifter shifter;
    trace->progress = &run->progress;
    bool done = trace_replay(
        trace,
        trace->shift_ns ? shifter_init(&shifter, trace->shift_ns, &run->catalog, sink) : sink,
        error);
    trace->progress = NULL;
    trace_close(trace);
    return done;
}

void run_begin_progress(struct run *run)
{
    run->progress.done_bytes = run->progress.all_bytes = 0;
    for (unsigned i = 0; i < run->traces->len; i++)
        run->progress.all_bytes += run_trace(run, i)->size_bytes;
}

void run_end_progress(struct run *run)
{
    run->progress.done_bytes = run->progress.all_bytes;
    if (run->progress.show)
        run->progress.show(&run->progress);
}

bool run_replay_whole(struct run *run, struct sink *sink, GError **error)
{
    bool done = true;
    run_begin_progress(run);
    for (unsigned i = 0; done && i < run->traces->len; i++)
        done = run_replay_file(run, run_trace(run, i), sink, error);
    run_end_progress(run);
    return done;
}

bool run_replay(struct run *run, struct sink *sink, GError **error)
{
    struct sink *filter =
        run->selection ? filter_create(run->selection, &run->catalog, sink) : NULL;
    bool done = run_replay_whole(run, filter ?: sink, error);
    g_clear_pointer(&filter, filter_destroy);
    return done;
}

bool run_is_damaged(const struct run *run)
{
    bool damaged = run->skipped_damage;
    for (unsigned i = 0; i < run->traces->len; i++)
        damaged = damaged || run_trace(run, i)->damage->len;
    return damaged;
}
