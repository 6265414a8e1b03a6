/* trace-view tree: call paths merged, as an indented tree, a table or folded stacks. */
#include "tools/view/command.h"
#include "tools/view/notes.h"
#include "tools/view/profile.h"
#include "tools/view/table.h"
#include "tools/view/words.h"

#include <inttypes.h>
#include <stdio.h>

enum { FORMAT_FOLDED = TABLE_JSON + 1 };
enum weight { WEIGHT_SELF, WEIGHT_CALLS };

#define DEFAULT_SHARE 0.5

static char *format_name, *weight_name;
static double least_share = -1;
static int depth_limit;

static const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_STRING, &format_name,
      "text (default), csv, json, or folded for `a;b;c N` lines", "FORMAT" },
    { "weight", 0, 0, G_OPTION_ARG_STRING, &weight_name,
      "the N of folded lines: self (ns; the default) or calls", "WEIGHT" },
    { "min-share", 0, 0, G_OPTION_ARG_DOUBLE, &least_share,
      "leave out paths below this percentage of the time (default: 0.5 as text, else 0)", "P" },
    { "depth", 0, 0, G_OPTION_ARG_INT, &depth_limit, "leave out paths deeper than this", "N" },
    { 0 },
};

struct walk {
    const struct catalog *catalog;
    const struct paths *paths;
    struct row *rows;
    uint32_t *first_child, *next_sibling;
    int format, weight;
    struct table table;
    GString *path;
    uint64_t least_ns, left_out;
    bool has_quiet;
};

static int slowest_last(const void *a, const void *b, void *rows)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    uint64_t left_ns = ((struct row *)rows)[left].total_ns;
    uint64_t right_ns = ((struct row *)rows)[right].total_ns;
    return left_ns != right_ns ? (left_ns < right_ns ? -1 : 1) : (left < right) - (left > right);
}

/* Totals become the sum of the self times below, so that elided paths add up too. */
static void link_nodes(struct walk *walk)
{
    uint32_t count = walk->paths->count;
    g_autofree uint32_t *order = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        walk->rows[i].total_ns = walk->rows[i].self_ns;
        order[i] = i;
    }
    for (uint32_t i = count - 1; i > PATH_ROOT; i--)
        walk->rows[walk->paths->nodes[i].parent].total_ns += walk->rows[i].total_ns;
    qsort_r(order + 1, count - 1, sizeof *order, slowest_last, walk->rows);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t *first = &walk->first_child[walk->paths->nodes[order[i]].parent];
        walk->next_sibling[order[i]] = *first;
        *first = order[i];
    }
}

static json_t *node_json(const struct walk *walk, uint32_t node, const char *name, int depth)
{
    const struct row *row = &walk->rows[node];
    uint32_t parent = walk->paths->nodes[node].parent;
    return json_pack("{sI sI si so so so so sb sb}", "id", (json_int_t)node, "parent",
                     parent == PATH_ROOT ? (json_int_t)-1 : (json_int_t)parent, "depth", depth,
                     "name", json_text(name), "calls", json_figure(row_calls(row)), "total_ns",
                     json_figure_if(row->total_ns || !row->has_quiet, row->total_ns), "self_ns",
                     json_figure_if(row->self_ns || !row->has_quiet, row->self_ns), "estimated",
                     row->has_quiet, "self_estimated", row->has_quiet || row->has_quiet_child);
}

static void print_text_line(const struct walk *walk, const struct row *row, const char *name,
                            int depth)
{
    const char *mark = row->has_quiet ? "~" : "";
    g_autofree char *total = g_strconcat(mark, words_duration(row->total_ns).text, NULL);
    g_autofree char *self =
        g_strconcat(row->has_quiet_child ? "~" : mark, words_duration(row->self_ns).text, NULL);
    g_autofree char *calls = g_strconcat(mark, words_count(row_calls(row)).text, NULL);
    uint64_t all_ns = walk->rows[PATH_ROOT].total_ns;
    printf("%5.1f%% %9s %9s %13s  %*s%s\n",
           all_ns ? 100.0 * (double)row->total_ns / (double)all_ns : 0,
           row->total_ns || !row->has_quiet ? total : "-",
           row->self_ns || !row->has_quiet ? self : "-", calls, 2 * depth, "", name);
}

/* The recursion is no deeper than PATH_DEPTH_LIMIT and a few. */
static void visit(struct walk *walk, uint32_t node, int depth)
{
    const struct row *row = &walk->rows[node];
    if (row->total_ns < walk->least_ns || (depth_limit > 0 && depth >= depth_limit)) {
        walk->left_out++;
        return;
    }
    uint32_t function = walk->paths->nodes[node].function;
    const char *name =
        function == PATH_ELISION ? "[...]" : catalog_function(walk->catalog, function)->name;
    g_autofree char *printable = words_printable(name);
    size_t path_length = walk->path->len;
    walk->has_quiet |= row->has_quiet || row->has_quiet_child;

    if (walk->format == FORMAT_FOLDED) {
        uint64_t weight = walk->weight == WEIGHT_CALLS ? row_calls(row) : row->self_ns;
        g_string_append(walk->path, depth ? ";" : "");
        g_string_append(walk->path, g_strdelimit(printable, ";", ':'));
        if (weight)
            printf("%s %" PRIu64 "\n", walk->path->str, weight);
    } else if (walk->format == TABLE_TEXT) {
        print_text_line(walk, row, printable, depth);
    } else {
        table_add(&walk->table, node_json(walk, node, name, depth));
    }
    for (uint32_t child = walk->first_child[node]; child; child = walk->next_sibling[child])
        visit(walk, child, depth + 1);
    g_string_truncate(walk->path, path_length);
}

static void add_notes(const struct walk *walk, GPtrArray *notes)
{
    if (walk->has_quiet)
        note(notes,
             "calls and times by path are estimates%s for cheap functions; TRACE_LEVEL=3 "
             "records every call",
             walk->format == TABLE_TEXT ? " (~)" : "");
    if (walk->paths->too_deep)
        note(notes, "paths deeper than %d are shortened with [...], keeping their last two calls",
             PATH_DEPTH_LIMIT);
    if (walk->paths->too_many)
        note(notes, "past %s paths, new ones are gathered under [...]",
             words_count(PATH_NODE_LIMIT).text);
    if (walk->left_out)
        note(notes, "%s small or deep branches are left out (see --min-share and --depth)",
             words_count(walk->left_out).text);
}

static void print_tree(struct walk *walk, const struct run *run)
{
    double share = least_share >= 0 ? least_share : walk->format == TABLE_TEXT ? DEFAULT_SHARE : 0;
    link_nodes(walk);
    walk->least_ns = (uint64_t)MIN((double)walk->rows[PATH_ROOT].total_ns * share / 100, 1e19);
    if (walk->format == TABLE_TEXT)
        printf("%6s %9s %9s %13s  %s\n", "SHARE", "TOTAL", "SELF", "CALLS", "FUNCTION");
    else if (walk->format != FORMAT_FOLDED)
        table_begin(&walk->table, (enum table_format)walk->format, "paths",
                    node_json(walk, PATH_ROOT, "", 0));
    for (uint32_t node = walk->first_child[PATH_ROOT]; node; node = walk->next_sibling[node])
        visit(walk, node, 0);

    g_autoptr(GPtrArray) notes = notes_collect(run);
    add_notes(walk, notes);
    table_end(&walk->table, notes, json_object());
    notes_say(notes);
}

static bool run_tree(struct invocation *invocation, GError **error)
{
    static const char *const formats[] = { TABLE_FORMATS, "folded", NULL };
    static const char *const weights[] = { "self", "calls", NULL };
    __attribute__((cleanup(paths_deinit))) struct paths paths;
    paths_init(&paths);
    AUTO_PROFILE profile = { 0 };
    g_autoptr(GString) path = g_string_new("");
    struct walk walk = { .catalog = &invocation->run.catalog, .paths = &paths, .path = path };
    if (!choose("--format", format_name, formats, &walk.format, error) ||
        !choose("--weight", weight_name, weights, &walk.weight, error) ||
        !invocation_open(invocation, error) ||
        !profile_init(&profile, &invocation->run, &paths, error))
        return false;

    g_autofree uint32_t *first_child = g_new0(uint32_t, paths.count);
    g_autofree uint32_t *next_sibling = g_new0(uint32_t, paths.count);
    walk.rows = profile.rows;
    walk.first_child = first_child;
    walk.next_sibling = next_sibling;
    print_tree(&walk, &invocation->run);
    return true;
}

const struct command tree_command = {
    "tree",
    "Print the call paths, merged over all threads and processes.",
    "--format folded --weight calls prog.fntrace",
    options,
    true,
    run_tree,
};
