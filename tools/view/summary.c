/* trace-view summary: a table by function. */
#include "tools/view/command.h"
#include "tools/view/notes.h"
#include "tools/view/profile.h"
#include "tools/view/table.h"
#include "tools/view/words.h"

#include <stdio.h>

#define DEFAULT_TOP 30

enum order { BY_SELF, BY_TOTAL, BY_CALLS, BY_MAX, BY_NAME };

static char *format_name, *order_name;
static int top = -1;

static const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_STRING, &format_name, "text (default), csv or json", "FORMAT" },
    { "sort", 0, 0, G_OPTION_ARG_STRING, &order_name, "self (default), total, calls, max or name",
      "COLUMN" },
    { "top", 0, 0, G_OPTION_ARG_INT, &top, "rows to show; 0 is all (default: 30 as text, else all)",
      "N" },
    { 0 },
};

struct line {
    const struct function *function;
    const struct row *row;
    uint64_t rank;
};

static int in_order(const void *a, const void *b)
{
    const struct line *left = a, *right = b;
    if (left->rank != right->rank)
        return left->rank > right->rank ? -1 : 1;
    return strcmp(left->function->name, right->function->name);
}

static GArray *sorted_lines(const struct profile *profile, const struct catalog *catalog,
                            enum order order)
{
    GArray *lines = g_array_new(false, false, sizeof(struct line));
    for (uint32_t i = 0; i < catalog->functions->len; i++) {
        const struct row *row = &profile->rows[i];
        const uint64_t ranks[] = { row->self_ns, row->total_ns, row_calls(row), row->max_ns, 0 };
        struct line line = { catalog_function(catalog, i), row, ranks[order] };
        if (row->seen)
            g_array_append_val(lines, line);
    }
    g_array_sort(lines, in_order);
    return lines;
}

static bool is_estimated(const struct row *row)
{
    return row->has_quiet || row->is_cut;
}

/* A quiet function that no sample met took some time, but the trace cannot say how much. */
static bool is_known(const struct row *row, uint64_t ns)
{
    return ns || (row->has_length && !row->has_quiet);
}

static json_t *line_json(const struct line *line)
{
    const struct function *function = line->function;
    const struct row *row = line->row;
    json_t *object = json_object();
    const struct {
        const char *name;
        json_t *value;
    } cells[] = {
        { "name", json_text(function->name) },
        { "calls", json_figure(row_calls(row)) },
        { "total_ns", json_figure_if(is_known(row, row->total_ns), row->total_ns) },
        { "self_ns", json_figure_if(is_known(row, row->self_ns), row->self_ns) },
        { "min_ns", json_figure_if(row->timed_calls, row->min_ns) },
        { "max_ns", json_figure_if(is_known(row, row->max_ns), row->max_ns) },
        { "gpu_ns", json_null() },
        { "estimated", json_boolean(is_estimated(row)) },
        { "self_estimated", json_boolean(is_estimated(row) || row->has_quiet_child) },
        { "timed_calls", json_figure(row->timed_calls) },
        { "max_may_miss_below_ns", json_figure_if(row->has_quiet, SLOW_CALL_NS) },
        { "unfinished_calls", json_figure(row->unfinished_calls) },
        { "unwound_calls", json_figure(row->unwound_calls) },
        { "file", json_text(function->file) },
        { "line", json_figure_if(function->file, function->line) },
        { "module", json_text(function->binary ? function->binary->path : NULL) },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        json_object_set_new(object, cells[i].name, cells[i].value);
    return object;
}

static void print_time(bool known, uint64_t ns, const char *mark)
{
    g_autofree char *cell = g_strconcat(mark, words_duration(ns).text, NULL);
    printf(" %9s", known ? cell : "-");
}

static void print_line(const struct line *line, uint64_t all_ns, bool shares_name)
{
    const struct row *row = line->row;
    const struct function *function = line->function;
    printf("%5.1f%%", all_ns ? 100.0 * (double)row->self_ns / (double)all_ns : 0);
    print_time(is_known(row, row->self_ns), row->self_ns,
               is_estimated(row) || row->has_quiet_child ? "~" : "");
    print_time(is_known(row, row->total_ns), row->total_ns, is_estimated(row) ? "~" : "");
    printf(" %13s", words_count(row_calls(row)).text);
    print_time(row->timed_calls, row->min_ns, row->has_quiet ? "~" : "");
    print_time(is_known(row, row->max_ns), row->max_ns,
               row->has_quiet || row->unfinished_calls ? ">" : "");

    g_autoptr(GString) name = g_string_new(function->name);
    g_autofree char *file = function->file ? g_path_get_basename(function->file) : NULL;
    if (shares_name && file)
        g_string_append_printf(name, " (%s:%u)", file, function->line);
    else if (shares_name && function->binary)
        g_string_append_printf(name, " (%s+0x%" G_GINT64_MODIFIER "x)", function->binary->name,
                               function->offset);
    g_autofree char *printable = words_printable(name->str);
    printf("  %s\n", printable);
}

static void print_text(const GArray *lines, unsigned shown)
{
    const struct line *all = (const struct line *)lines->data;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    uint64_t all_ns = 0;
    bool has_quiet = false, has_unfinished = false;
    for (unsigned i = 0; i < lines->len; i++) {
        all_ns += all[i].row->self_ns;
        has_quiet |= all[i].row->has_quiet;
        has_unfinished |= i < shown && all[i].row->unfinished_calls;
        if (!g_hash_table_add(names, (void *)all[i].function->name))
            g_hash_table_add(shared, (void *)all[i].function->name);
    }
    printf("%6s %9s %9s %13s %9s %9s  %s\n", "SHARE", "SELF", "TOTAL", "CALLS", "MIN", "MAX",
           "FUNCTION");
    for (unsigned i = 0; i < shown; i++)
        print_line(&all[i], all_ns, g_hash_table_contains(shared, all[i].function->name));
    if (shown < lines->len)
        printf("\n%s more functions; --top 0 shows all.\n", words_count(lines->len - shown).text);
    if (has_quiet)
        puts("\n~ Estimated from samples: cheap functions are counted exactly, but not timed.\n"
             "> At least: a cheap function's MAX may miss calls under 1 ms.\n"
             "  TRACE_LEVEL=3 times every call.");
    if (has_unfinished)
        puts("\n> At least: a call was still open at the end of the trace.");
}

static bool run_summary(struct invocation *invocation, GError **error)
{
    static const char *const formats[] = { TABLE_FORMATS, NULL };
    static const char *const orders[] = { "self", "total", "calls", "max", "name", NULL };
    struct run *run = &invocation->run;
    int format, order;
    AUTO_PROFILE profile = { 0 };
    if (!choose("--format", format_name, formats, &format, error) ||
        !choose("--sort", order_name, orders, &order, error) ||
        !invocation_open(invocation, error) || !profile_init(&profile, run, NULL, error))
        return false;

    g_autoptr(GArray) lines = sorted_lines(&profile, &run->catalog, (enum order)order);
    int limit = top >= 0 ? top : format == TABLE_TEXT ? DEFAULT_TOP : 0;
    unsigned shown = limit ? MIN((unsigned)limit, lines->len) : lines->len;
    g_autoptr(GPtrArray) notes = notes_collect(run);
    notes_add_stalls(notes, profile.stalls);
    if (format == TABLE_TEXT) {
        print_text(lines, shown);
    } else {
        struct table table;
        struct line shape = { catalog_function(&run->catalog, FUNCTION_UNKNOWN), profile.rows, 0 };
        table_begin(&table, (enum table_format)format, "functions", line_json(&shape));
        for (unsigned i = 0; i < shown; i++)
            table_add(&table, line_json(&g_array_index(lines, struct line, i)));
        table_end(&table, notes, json_object());
    }
    notes_say(notes);
    return true;
}

const struct command summary_command = {
    "summary",
    "Print the calls and time of each function.\n"
    "SELF leaves out the traced functions it called; TOTAL counts a recursion once.",
    "--sort total --top 10 prog.fntrace",
    options,
    true,
    run_summary,
};
