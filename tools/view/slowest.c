/* trace-view slowest: the longest calls of a name, and how each differs from a typical one. */
#include "format/moments.h"
#include "tools/view/command.h"
#include "tools/view/labels.h"
#include "tools/view/longest.h"
#include "tools/view/notes.h"
#include "tools/view/table.h"
#include "tools/view/words.h"

#include <inttypes.h>

#define DEFAULT_CALLS 5
#define CALL_LIMIT 10000
#define SPENT_ROWS 6
#define TEXT_CALLERS 8
/* The innermost callee with this much of a call's extra time is its cause. */
#define CAUSE_SHARE 0.8

static struct table_options table_options = TABLE_DEFAULTS;
static int call_count = DEFAULT_CALLS;

static const GOptionEntry options[] = {
    TABLE_FORMAT_OPTION(table_options),
    { "top", 0, 0, G_OPTION_ARG_INT, &call_count, "calls to show (default: 5)", "N" },
    { 0 },
};

static const struct column call_columns[] = {
    { "name", NULL, COLUMN_FUNCTION, 0 },
    { "duration_ns", NULL, COLUMN_DURATION, 0 },
    { "overhead_ns", NULL, COLUMN_DURATION, 0 },
    { "start_ns", NULL, COLUMN_DURATION, 0 },
    { "approximate", NULL, COLUMN_BOOL, 0 },
    { "pid", NULL, COLUMN_ID, 0 },
    { "tid", NULL, COLUMN_ID, 0 },
    { "thread", NULL, COLUMN_TEXT, 0 },
    { "cause", NULL, COLUMN_TEXT, 0 },
    { "callers", NULL, COLUMN_JSON, 0 },
    { "arguments", NULL, COLUMN_JSON, 0 },
    { "spent", NULL, COLUMN_JSON, 0 },
    { "command", NULL, COLUMN_TEXT, 0 },
    { 0 },
};

static const struct column spent_columns[] = {
    { "name", "SPENT IN", COLUMN_FUNCTION, 0 },
    { "total_ns", "TOTAL", COLUMN_DURATION, 0 },
    { "typical_total_ns", "TYPICAL", COLUMN_DURATION, 0 },
    { "self_ns", "SELF", COLUMN_DURATION, 0 },
    { "typical_self_ns", "TYPICAL", COLUMN_DURATION, 1 },
    { "calls", "CALLS", COLUMN_COUNT, 2 },
    { "typical_calls", "TYPICAL", COLUMN_COUNT, 3 },
    { 0 },
};

struct comparison {
    uint32_t function;
    const struct row *row;
    uint64_t typical_total_ns, typical_self_ns, typical_calls;
    bool is_typically_quiet;
};

struct explainer {
    struct run *run;
    char *const *paths;
    struct longest longest;
    struct table table;
};

static double extra_self_ns(const struct comparison *one)
{
    return (double)(one->row->is_work ? one->row->total_ns : one->row->self_ns) -
           (double)(one->row->is_work ? one->typical_total_ns : one->typical_self_ns);
}

static int most_extra_first(const void *a, const void *b)
{
    return (extra_self_ns(a) < extra_self_ns(b)) - (extra_self_ns(a) > extra_self_ns(b));
}

/* The callees whose own time grew most, after the cause if there is one. */
static GArray *compare(const struct longest *longest, const struct long_call *call,
                       const struct comparison **cause)
{
    GArray *all = g_array_new(false, false, sizeof(struct comparison));
    unsigned count = MAX(longest->typical_count, 1);
    for (unsigned i = 0; i < call->spent.used->len; i++) {
        uint32_t index = profile_used(&call->spent, i);
        struct row typical =
            index < longest->typical.row_count ? longest->typical.rows[index] : (struct row){ 0 };
        struct comparison one = { index,
                                  &call->spent.rows[index],
                                  typical.total_ns / count,
                                  typical.self_ns / count,
                                  (row_calls(&typical) + count / 2) / count,
                                  typical.has_quiet };
        g_array_append_val(all, one);
    }
    g_array_sort(all, most_extra_first);

    struct comparison *rows = (struct comparison *)all->data, *found = NULL;
    double extra_ns = (double)long_call_ns(call) - (double)longest->typical_ns;
    for (unsigned i = 0; extra_ns > 0 && i < all->len; i++) {
        struct comparison *one = &rows[i];
        if (!one->row->is_work &&
            (double)one->row->total_ns - (double)one->typical_total_ns >= CAUSE_SHARE * extra_ns &&
            (!found || one->row->total_ns < found->row->total_ns))
            found = one;
    }
    if (found) {
        struct comparison first = *found;
        memmove(rows + 1, rows, (size_t)(found - rows) * sizeof *rows);
        *rows = first;
    }
    *cause = found ? rows : NULL;
    return g_array_set_size(all, MIN(all->len, SPENT_ROWS));
}

static struct cell typical_cell(bool known, const struct comparison *one, uint64_t ns)
{
    return cell_marked(cell_number_if(known && (ns || !one->is_typically_quiet), ns),
                       one->is_typically_quiet ? '~' : 0);
}

static void set_cells(struct cell *cells, const struct explainer *explainer,
                      const struct comparison *one)
{
    const struct row *row = one->row;
    bool has_typical = explainer->longest.typical_count;
    char mark = row->has_quiet ? '~' : 0;
    cells[0] = cell_function(catalog_function(&explainer->run->catalog, one->function));
    cells[1] = cell_marked(cell_number_if(row_knows(row, row->total_ns), row->total_ns), mark);
    cells[2] = typical_cell(has_typical, one, one->typical_total_ns);
    cells[3] =
        cell_marked(cell_number_if(!row->is_work && row_knows(row, row->self_ns), row->self_ns),
                    row->has_quiet_child ? '~' : mark);
    cells[4] = typical_cell(has_typical && !row->is_work, one, one->typical_self_ns);
    cells[5] = cell_marked(cell_number_if(row_calls(row), row_calls(row)), mark);
    cells[6] = cell_number_if(has_typical, one->typical_calls);
}

static uint64_t since_start(const struct run *run, uint64_t ns)
{
    return ns - MIN(ns, run->start_ns);
}

/* A little of what came before and after shows the call in its place. */
static char *window_command(const struct explainer *explainer, const struct long_call *call)
{
    uint64_t margin_ns = (call->end_ns - call->launched_ns) / 20 + 1000;
    uint64_t from_ns =
        since_start(explainer->run, call->launched_ns - MIN(call->launched_ns, margin_ns));
    GString *command = g_string_new("trace-view convert");
    if (explainer->run->traces->len > 1)
        g_string_append_printf(command, " --process %" PRIu64, call->place.trace->pid);
    g_string_append_printf(command, " --from %.6fs --to %.6fs", (double)from_ns / 1e9,
                           (double)since_start(explainer->run, call->end_ns + margin_ns) / 1e9);
    g_autofree char *folder = g_path_get_dirname(call->place.trace->path);
    /* Times count from the run's start, so the command needs all of its files. */
    char *const found[] = { call->place.trace->start_ns + call->place.trace->shift_ns ==
                                    explainer->run->start_ns
                                ? call->place.trace->path
                                : folder,
                            NULL };
    for (char *const *path = *explainer->paths ? explainer->paths : found; *path; path++) {
        g_autofree char *quoted = g_shell_quote(*path);
        g_string_append_printf(command, " %s%s", **path == '-' ? "./" : "", quoted);
    }
    return g_string_free(command, false);
}

static void print_callers(struct catalog *catalog, const GArray *callers)
{
    g_autoptr(GString) line = g_string_new("");
    for (unsigned i = 0; i < callers->len; i++) {
        if (i == 2 && callers->len > TEXT_CALLERS) {
            i += callers->len - TEXT_CALLERS;
            g_string_append_printf(line, " > [%u more]", callers->len - TEXT_CALLERS);
        }
        g_string_append_printf(
            line, "%s%s", i ? " > " : "",
            label_of(catalog, catalog_function(catalog, g_array_index(callers, uint32_t, i))));
    }
    if (callers->len)
        print_line("  from %s", line->str);
}

static void print_call(const struct explainer *explainer, const struct long_call *call,
                       const GArray *spent, const struct comparison *cause)
{
    static const struct table_layout layout = { "callees", .columns = spent_columns };
    struct run *run = explainer->run;
    uint64_t typical_ns = explainer->longest.typical_ns;
    g_autofree char *time = moment_text(run, call->start_ns),
                    *process = words_process(run, call->place.trace);
    g_autofree char *arguments = words_arguments(arguments_in(call->arguments));
    g_autofree char *ratio =
        g_strdup_printf(", %.*f times the typical call", long_call_ns(call) / 10 < typical_ns,
                        (double)long_call_ns(call) / (double)MAX(typical_ns, 1));
    printf("\n%s", terminal_style(STYLE_BOLD));
    print_line("%s took %s%s%s",
               label_of(&run->catalog, catalog_function(&run->catalog, call->function)),
               call->flags & CALL_UNWOUND    ? "at most "
               : call->flags & ~CALL_RESUMED ? "at least "
                                             : "",
               words_duration(long_call_ns(call)).text, typical_ns ? ratio : "");
    fputs(terminal_style(STYLE_PLAIN), stdout);
    print_line("  at %.6fs (%s), in process %" PRIu64 " (%s), thread %u (%s)",
               (double)since_start(run, call->start_ns) / 1e9, time, call->place.trace->pid,
               process, call->tid, call->thread);
    print_callers(&run->catalog, call->callers);
    uint64_t untraced_ns = long_call_ns(call) - long_call_overhead_ns(call);
    if (blur_mark(&(struct blur){ .hooks_ns = (double)long_call_overhead_ns(call) }, untraced_ns,
                  false))
        print_line("  untraced, it would take about %s", words_duration(untraced_ns).text);
    if (*arguments)
        print_line("  with %s", arguments);
    if (cause && cause->function == call->function)
        print_line("  no one callee explains the extra time");
    else if (cause)
        print_line("  the extra time is mostly in %s",
                   label_of(&run->catalog, catalog_function(&run->catalog, cause->function)));

    AUTO_TABLE table = { 0 };
    table_init(&table, &layout, &(struct table_options){ 0 }, run, NULL);
    table.indent = 2;
    for (unsigned i = 0; i < spent->len; i++) {
        struct cell cells[G_N_ELEMENTS(spent_columns)];
        set_cells(cells, explainer, &g_array_index(spent, struct comparison, i));
        table_add(&table, cells);
    }
    if (spent->len)
        table_print(&table);
    g_autofree char *command = window_command(explainer, call);
    print_line("  to see it: %s", command);
}

static void add_call(struct explainer *explainer, const struct long_call *call, const GArray *spent,
                     const struct comparison *cause)
{
    const struct catalog *catalog = &explainer->run->catalog;
    json_t *names = json_array();
    for (unsigned i = 0; i < call->callers->len; i++)
        json_array_append_new(
            names,
            json_text(catalog_function(catalog, g_array_index(call->callers, uint32_t, i))->name));
    g_autofree char *callers = json_finish(names), *command = window_command(explainer, call);
    g_autofree char *arguments = json_arguments(arguments_in(call->arguments)), *callees = NULL;
    size_t size_bytes;
    FILE *out = open_memstream(&callees, &size_bytes);
    fputc('[', out);
    for (unsigned i = 0; i < spent->len; i++) {
        struct cell cells[G_N_ELEMENTS(spent_columns)];
        set_cells(cells, explainer, &g_array_index(spent, struct comparison, i));
        fputs(i ? ", " : "", out);
        table_print_cells(spent_columns, 0, cells, true, out);
    }
    fputc(']', out);
    fclose(out);
    table_add(
        &explainer->table,
        (struct cell[]){
            cell_function(catalog_function(catalog, call->function)),
            cell_number(long_call_ns(call)), cell_number(long_call_overhead_ns(call)),
            cell_number(since_start(explainer->run, call->start_ns)),
            cell_number((call->flags & ~CALL_RESUMED) != 0), cell_number(call->place.trace->pid),
            cell_number(call->tid), cell_text(call->thread),
            cell_text(cause ? catalog_function(catalog, cause->function)->name : NULL),
            cell_text(callers), cell_text(arguments), cell_text(callees), cell_text(command) });
}

static void explain(struct explainer *explainer)
{
    const struct longest *longest = &explainer->longest;
    struct table *table = &explainer->table;
    bool is_text = table->format == TABLE_TEXT;
    if (is_text)
        print_line("%s calls seen%s%s", words_count(longest->count).text,
                   longest->typical_count ? "; a typical one takes " : "",
                   longest->typical_count ? words_duration(longest->typical_ns).text : "");
    for (unsigned i = 0; i < longest->calls->len; i++) {
        const struct long_call *call = &g_array_index(longest->calls, struct long_call, i);
        const struct comparison *cause;
        g_autoptr(GArray) spent = compare(longest, call, &cause);
        if (is_text)
            print_call(explainer, call, spent, cause);
        else
            add_call(explainer, call, spent, cause);
    }
    if (longest->has_quiet)
        note(table->notes, "this is a cheap function, so most of its calls under 1 ms were not "
                           "seen; TRACE_LEVEL=3 times every call");
    json_object_set_new(table->rest, "seen", json_figure(longest->count));
    json_object_set_new(table->rest, "typical_ns",
                        json_figure_if(longest->typical_count, longest->typical_ns));
    if (is_text)
        table_say_notes(table);
    else
        table_finish(table);
}

static void explainer_deinit(struct explainer *explainer)
{
    longest_deinit(&explainer->longest);
    table_deinit(&explainer->table);
}

static bool run_slowest(struct invocation *invocation, GError **error)
{
    static const struct table_layout layout = { "calls", .columns = call_columns };
    struct run *run = &invocation->run;
    if (!invocation->paths)
        return fail_usage(error, "slowest needs the name of a function, scope or kernel");
    if (call_count < 1 || call_count > CALL_LIMIT)
        return fail_usage(error, "--top takes a number from 1 to %d", CALL_LIMIT);
    const char *name = invocation->paths[0];
    __attribute__((cleanup(
        explainer_deinit))) struct explainer explainer = { run, .paths = invocation->paths + 1 };
    if (!table_init(&explainer.table, &layout, &table_options, run, error) ||
        !invocation_open_at(invocation, explainer.paths, run, error) ||
        !longest_init(&explainer.longest, run, name, (unsigned)call_count, error) ||
        (!explainer.longest.count && !run_check_name(run, name, error)))
        return false;
    explain(&explainer);
    return true;
}

const struct command slowest_command = {
    "slowest",
    "Print the longest calls of a function, scope or kernel, and why each was long.\n"
    "A call within another of the same name counts as part of that one.",
    "handle_request prog.fntrace",
    options,
    true,
    run_slowest,
};
