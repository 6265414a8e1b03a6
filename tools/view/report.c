/* trace-view report: one HTML page. The page is report/; this gives it the data, as JSON. */
#include "tools/view/branches.h"
#include "tools/view/calls.h"
#include "tools/view/command.h"
#include "tools/view/destination.h"
#include "tools/view/labels.h"
#include "tools/view/notes.h"
#include "tools/view/steps.h"
#include "tools/view/words.h"

#define TABLE_ROWS 5000
/* The flame graph leaves out paths with a smaller share. */
#define LEAST_SHARE 2e-5

#define EMBED(name, file) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" REPORT_FOLDER "/" file \
            "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden")))
EMBED(report_page, "page.html");
EMBED(report_style, "page.css");
EMBED(report_script, "page.js");
EMBED(report_flame_script, "flame.js");

static char *output_path;

static const GOptionEntry options[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
      "the file to write or replace; - is stdout (default: TRACE.html)", "FILE" },
    { 0 },
};

struct report {
    struct run *run;
    FILE *out; /* of the data */
    struct profile functions;
    GPtrArray *notes;
};

static void put_member(const struct report *report, const char *name, json_t *value)
{
    fprintf(report->out, ",\n\"%s\": ", name);
    json_print(value, report->out);
}

static json_t *columns_json(const struct table_layout *layout)
{
    static const char *const types[] = { [COLUMN_FUNCTION] = "name",
                                         [COLUMN_NAME] = "name",
                                         [COLUMN_TEXT] = "text",
                                         [COLUMN_JSON] = "text",
                                         [COLUMN_ID] = "id",
                                         [COLUMN_COUNT] = "count",
                                         [COLUMN_DURATION] = "duration",
                                         [COLUMN_BYTES] = "bytes",
                                         [COLUMN_BOOL] = "id",
                                         [COLUMN_REAL] = "real",
                                         [COLUMN_SHARE] = "share",
                                         [COLUMN_BANDWIDTH] = "bandwidth",
                                         [COLUMN_COUNT_CHANGE] = "count",
                                         [COLUMN_DURATION_CHANGE] = "duration" };
    json_t *columns = json_array();
    for (const struct column *column = layout->columns; column->key; column++) {
        if (column->head)
            json_array_append_new(columns, json_pack("{ss ss ss}", "key", column->key, "head",
                                                     column->head, "type", types[column->type]));
    }
    return columns;
}

static void print_table(struct table *table)
{
    const struct table_layout *layout = table->layout;
    json_object_update_new(table->rest,
                           json_pack("{ss so so ss?}", "name", layout->name, "columns",
                                     columns_json(layout), "count", json_figure(table->added),
                                     "order", layout->order));
    table_print(table);
}

static const struct table_options as_json = { "json", .top = TABLE_ROWS };

static bool put_table(struct report *report, const struct grouping *grouping, GError **error)
{
    const struct table_layout *layout = grouping->layout;
    bool is_first = grouping == &by_function;
    AUTO_TABLE table = { 0 };
    if (!table_init(&table, layout, &as_json, report->run, error))
        return false;
    table.out = report->out;
    fputs(is_first ? "" : ",", report->out);
    if (!(is_first ? calls_fill(report->run, &table, &report->functions, error)
                   : grouping->fill(report->run, &table, error)))
        return false;
    print_table(&table);
    return true;
}

static bool has_type(const struct catalog *catalog, enum name_type first, enum name_type last)
{
    for (unsigned i = 0; i < catalog->functions->len; i++) {
        if (catalog_function(catalog, i)->type >= first &&
            catalog_function(catalog, i)->type <= last)
            return true;
    }
    return false;
}

/* Each table takes a replay, so only those are tried that can have rows. */
static bool has_rows(const struct report *report, const char *grouping)
{
    const struct catalog *catalog = &report->run->catalog;
    if (strcmp(grouping, "scope") == 0)
        return has_type(catalog, NAME_SCOPE, NAME_NVTX) ||
               has_type(catalog, NAME_ACTIVITY, NAME_SPAN);
    if (strcmp(grouping, "allocation") == 0)
        return report->functions.has_memory;
    return g_strv_contains((const char *[]){ "kernel", "copy", "gap", NULL }, grouping) &&
           report->functions.has_work;
}

/* Four buckets to each power of two, as [least ns, calls]. */
static json_t *histogram_json(const struct histogram *lengths)
{
    json_t *bars = json_array();
    uint32_t end = lengths->first + lengths->size, width = 1 << (HISTOGRAM_BITS - 2);
    for (uint32_t first = lengths->first / width * width; first < end; first += width) {
        uint64_t calls = 0;
        for (uint32_t bucket = MAX(first, lengths->first); bucket < MIN(first + width, end);
             bucket++)
            calls += lengths->counts[bucket - lengths->first];
        if (histogram_floor(first) < histogram_floor(first + width))
            json_array_append_new(
                bars, json_pack("[oo]", json_figure(histogram_floor(first)), json_figure(calls)));
    }
    return bars;
}

static void put_functions(const struct report *report)
{
    const struct profile *profile = &report->functions;
    struct catalog *catalog = &report->run->catalog;
    uint64_t least_ns = profile->used->len > TABLE_ROWS
                            ? (uint64_t)((double)profile_thread_ns(profile) * LEAST_SHARE)
                            : 0;
    json_t *functions = json_array();
    for (unsigned i = 0; i < profile->used->len; i++) {
        const struct row *row = &profile->rows[profile_used(profile, i)];
        const struct function *function = catalog_function(catalog, profile_used(profile, i));
        if (row->total_ns >= least_ns)
            json_array_append_new(functions,
                                  json_pack("{so so so so so}", "name", json_text(function->name),
                                            "label", json_text(label_of(catalog, function)), "file",
                                            json_text(function->file), "line",
                                            json_figure_if(function->file, function->line),
                                            "histogram", histogram_json(&row->lengths)));
    }
    put_member(report, "functions", functions);
}

/* As [name, ns, calls, is estimated, children]. */
static void put_branch(const struct report *report, const struct branches *branches, uint32_t node,
                       json_t *names)
{
    const struct row *row = &branches->profile.rows[node];
    const struct function *function = branches_function(branches, node);
    g_autofree char *key = g_strdup_printf("%u", function->index);
    if (!json_object_get(names, key))
        json_object_set_new(names, key,
                            json_pack("[oo]", json_text(label_of(branches->catalog, function)),
                                      json_text(function->name)));
    fprintf(report->out, "[%s,%" G_GUINT64_FORMAT ",%" G_GUINT64_FORMAT ",%d,[", key,
            branches_weight(branches, node), row_calls(row),
            blur_mark(&row->total, row->total_ns, row->has_quiet) != 0);
    const char *separator = "";
    for (uint32_t child = branches->first_child[node]; child;
         child = branches->next_sibling[child]) {
        if ((double)branches_weight(branches, child) >
                (double)branches_weight(branches, PATH_ROOT) * LEAST_SHARE &&
            !branches->profile.rows[child].is_aside) {
            fputs(separator, report->out);
            put_branch(report, branches, child, names);
            separator = ",";
        }
    }
    fputs("]]", report->out);
}

static bool put_flames(const struct report *report, GError **error)
{
    AUTO_BRANCHES branches = { 0 };
    if (!branches_init(&branches, report->run, error))
        return false;
    json_t *names = json_object();
    for (int by_gpu = 0; by_gpu <= branches.profile.has_work; by_gpu++) {
        branches_link(&branches, by_gpu);
        fprintf(report->out, ",\n\"%s\": ", by_gpu ? "gpu_flame" : "flame");
        put_branch(report, &branches, PATH_ROOT, names);
    }
    put_member(report, "names", names);
    branches_add_notes(&branches, report->notes);
    return true;
}

static void put_facts(const struct report *report)
{
    const struct run *run = report->run;
    const struct trace *first = run_trace(run, 0);
    g_autoptr(GDateTime) start =
        g_date_time_new_from_unix_local((int64_t)(run->start_unix_ns / 1000000000));
    g_autofree char *started = g_date_time_format(start, "%F %T %Z");
    put_member(report, "run",
               json_pack("{so so so so so so}", "program", json_text(first->program), "command",
                         json_text(first->command), "host", json_text(first->host), "started",
                         json_text(started), "processes", json_figure(run->traces->len), "level",
                         json_figure(first->level)));
    g_ptr_array_extend_and_steal(report->notes, notes_collect(run));
    put_member(report, "notes", json_texts(report->notes));
}

/* The rest of the report is worth having without them. */
static void put_steps(const struct report *report, struct invocation *invocation)
{
    g_autoptr(GError) error = NULL;
    fputs(",\n\"steps\": ", report->out);
    if (!(report->functions.has_steps || invocation->request.step_name) ||
        !steps_tabulate(invocation, &as_json, false, report->out, print_table, &error))
        fputs("null", report->out);
    if (error)
        note(report->notes, "steps are left out: %s", error->message);
}

static bool put_data(struct report *report, struct invocation *invocation, GError **error)
{
    fputs("{\"tables\": [", report->out);
    if (!put_table(report, &by_function, error))
        return false;
    for (const struct grouping *const *grouping = groupings; *grouping; grouping++) {
        if (has_rows(report, (*grouping)->name) && !put_table(report, *grouping, error))
            return false;
    }
    fputs("]", report->out);
    put_steps(report, invocation);
    put_functions(report);
    if (!put_flames(report, error))
        return false;
    put_facts(report);
    fputs("}", report->out);
    return true;
}

static void write_page(const char *data, FILE *out)
{
    fprintf(out, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"data\">",
            report_page, report_style);
    /* In JSON, < can only be in a string. With none, no name can end the element. */
    for (const char *at = data; *at; at++) {
        if (*at == '<')
            fputs_unlocked("\\u003c", out);
        else
            putc_unlocked(*at, out);
    }
    fprintf(out, "</script>\n<script>\n%s\n%s</script>\n", report_flame_script, report_script);
}

static bool run_report(struct invocation *invocation, GError **error)
{
    struct run *run = &invocation->run;
    if (!invocation_open(invocation, error))
        return false;
    g_autofree char *path =
        output_path ? g_strdup(output_path) : trace_sibling_path(run_trace(run, 0), ".html");
    AUTO_DESTINATION destination = { 0 };
    if (!destination_open(&destination, path, false, error))
        return false;

    g_autofree char *data = NULL;
    size_t size_bytes;
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    struct report report = { run, open_memstream(&data, &size_bytes), .notes = notes };
    bool done = put_data(&report, invocation, error);
    fclose(report.out);
    profile_deinit(&report.functions);
    if (!done)
        return false;
    write_page(data, destination.file);
    if (!destination_commit(&destination, false, error))
        return false;
    notes_say(notes);
    say("wrote %s; open it in a browser", strcmp(path, "-") == 0 ? "to stdout" : path);
    return true;
}

const struct command report_command = {
    "report",
    "Write one HTML page, with a flame graph and tables, that needs no network.",
    "-o prog.html prog.fntrace",
    options,
    true,
    run_report,
};
