/* trace-view tree: call paths merged, as an indented tree, a table or folded stacks. */
#include "tools/view/branches.h"
#include "tools/view/command.h"
#include "tools/view/notes.h"
#include "tools/view/table.h"
#include "tools/view/words.h"

#include <inttypes.h>

enum { FORMAT_FOLDED = TABLE_JSON + 1 };
enum weight { WEIGHT_SELF, WEIGHT_CALLS, WEIGHT_GPU };

#define DEFAULT_SHARE 0.5

static char *format_name, *weight_name, *callee;
static double least_share = -1;

static const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_STRING, &format_name,
      "text (default), csv, json, or folded for `a;b;c N` lines", "FORMAT" },
    { "weight", 0, 0, G_OPTION_ARG_STRING, &weight_name,
      "the N of folded lines: self (ns; the default), calls, or gpu, which in any format shows "
      "device work under its launch",
      "WEIGHT" },
    { "min-share", 0, 0, G_OPTION_ARG_DOUBLE, &least_share,
      "leave out paths below this percentage of the time (default: 0.5 as text, else 0)", "P" },
    { "callers", 0, 0, G_OPTION_ARG_FILENAME, &callee,
      "turn the tree over: this function, then who called it", "NAME" },
    { 0 },
};

static const struct column columns[] = {
    { "id", NULL, COLUMN_ID, 0 },
    { "parent", NULL, COLUMN_COUNT_CHANGE, 0 },
    { "depth", NULL, COLUMN_ID, 0 },
    { "name", "NAME", COLUMN_FUNCTION, 0 },
    { "share", "SHARE", COLUMN_SHARE, 0 },
    { "total_ns", "TOTAL", COLUMN_DURATION, 0 },
    { "self_ns", "SELF", COLUMN_DURATION, 1 },
    { "gpu_ns", "GPU", COLUMN_DURATION, 0 },
    { "calls", "CALLS", COLUMN_COUNT, 2 },
    { "estimated", NULL, COLUMN_BOOL, 0 },
    { "self_estimated", NULL, COLUMN_BOOL, 0 },
    { "total_error_ns", NULL, COLUMN_DURATION, 0 },
    { "total_overhead_ns", NULL, COLUMN_DURATION, 0 },
    { "type", NULL, COLUMN_TEXT, 0 },
    { "kind", NULL, COLUMN_TEXT, 0 },
    { 0 },
};

struct walk {
    struct branches branches;
    int format, weight, depth_limit;
    struct table table;
    GString *path;
    uint64_t least_ns, left_out;
    bool has_quiet;
};

static void add_row(struct walk *walk, uint32_t node, int depth)
{
    const struct branches *branches = &walk->branches;
    const struct row *row = &branches->profile.rows[node];
    const struct function *function = branches_function(branches, node);
    uint32_t parent = branches->paths.nodes[node].parent;
    char mark = row->has_quiet ? '~' : 0;
    uint64_t error_ns = blur_error_ns(&row->total, row->has_quiet);
    struct cell name = cell_function(function);
    name.indent = 2 * (uint32_t)depth;
    table_add(
        &walk->table,
        (struct cell[]){
            cell_number(node),
            cell_change(parent == PATH_ROOT ? -1 : (int64_t)parent),
            cell_number((uint64_t)depth),
            name,
            cell_ratio((double)branches_weight(branches, node),
                       row->is_aside ? 0 : (double)branches_weight(branches, PATH_ROOT)),
            cell_marked(cell_number_if(!row->is_work && (row->total_ns || !mark), row->total_ns),
                        blur_mark(&row->total, row->total_ns, mark)),
            cell_marked(cell_number_if(!row->is_work && (row->self_ns || !mark), row->self_ns),
                        blur_mark(&row->self, row->self_ns, mark || row->has_quiet_child)),
            cell_number_if(branches->profile.has_work, row->gpu_ns),
            cell_marked(cell_number(row_calls(row)), mark),
            cell_number(row->has_quiet),
            cell_number(row->has_quiet || row->has_quiet_child),
            cell_number_if(error_ns, error_ns),
            cell_number((uint64_t)row->total.hooks_ns),
            cell_text(name_type_text(function->type)),
            cell_text(function->kind),
        });
}

static uint64_t own_weight(const struct walk *walk, uint32_t node)
{
    const struct row *row = &walk->branches.profile.rows[node];
    const uint64_t weights[] = { row->is_aside ? 0 : row->self_ns, row_calls(row),
                                 row->is_work || walk->branches.is_inverted ? row->gpu_ns : 0 };
    return weights[walk->weight];
}

static void print_folded(struct walk *walk, uint32_t node, int depth)
{
    uint64_t weight = own_weight(walk, node);
    /* In the tree of callers, each row holds those below it. */
    for (uint32_t child = walk->branches.first_child[node]; walk->branches.is_inverted && child;
         child = walk->branches.next_sibling[child])
        weight -= own_weight(walk, child);
    g_autofree char *name = words_printable(branches_function(&walk->branches, node)->name);
    g_string_append(walk->path, depth ? ";" : "");
    g_string_append(walk->path, g_strdelimit(name, ";", ':'));
    if (weight)
        printf("%s %" PRIu64 "\n", walk->path->str, weight);
}

/* The recursion is no deeper than PATH_DEPTH_LIMIT and a few. */
static void visit_children(struct walk *walk, uint32_t parent, int depth)
{
    const struct branches *branches = &walk->branches;
    size_t path_length = walk->path->len;
    for (uint32_t node = branches->first_child[parent]; node; node = branches->next_sibling[node]) {
        const struct row *row = &branches->profile.rows[node];
        if (branches_weight(branches, node) < walk->least_ns ||
            (walk->depth_limit && depth >= walk->depth_limit)) {
            walk->left_out++;
            continue;
        }
        walk->has_quiet |= row->has_quiet || row->has_quiet_child;
        (walk->format == FORMAT_FOLDED ? print_folded : add_row)(walk, node, depth);
        visit_children(walk, node, depth + 1);
        g_string_truncate(walk->path, path_length);
    }
}

static void print_tree(struct walk *walk)
{
    double share = least_share >= 0 ? least_share : walk->format == TABLE_TEXT ? DEFAULT_SHARE : 0;
    GPtrArray *notes = walk->table.notes;
    walk->least_ns =
        (uint64_t)MIN((double)branches_weight(&walk->branches, PATH_ROOT) * share / 100, 1e19);
    visit_children(walk, PATH_ROOT, 0);

    if (walk->has_quiet)
        note(notes,
             "calls and times by path are estimates%s for cheap functions; TRACE_LEVEL=3 "
             "records every call",
             walk->format == TABLE_TEXT ? " (~)" : "");
    if (walk->branches.profile.rows[PATH_ROOT].total.hooks_ns)
        g_string_append(walk->table.legend, OVERHEAD_LEGEND);
    branches_add_notes(&walk->branches, notes);
    if (walk->left_out)
        note(notes, "%s small or deep branches are left out (see --min-share and --depth)",
             words_count(walk->left_out).text);
    if (walk->format == FORMAT_FOLDED)
        table_say_notes(&walk->table);
    else
        table_finish(&walk->table);
}

static void walk_deinit(struct walk *walk)
{
    branches_deinit(&walk->branches);
    table_deinit(&walk->table);
}

static bool run_tree(struct invocation *invocation, GError **error)
{
    static const char *const formats[] = { TABLE_FORMATS, "folded", NULL };
    static const char *const weights[] = { "self", "calls", "gpu", NULL };
    static const struct table_layout layout = { "paths", .columns = columns };
    struct run *run = &invocation->run;
    g_autoptr(GString) path = g_string_new("");
    __attribute__((cleanup(walk_deinit))) struct walk walk = { .path = path };
    if (!choose("--format", format_name, formats, &walk.format, error) ||
        !choose("--weight", weight_name, weights, &walk.weight, error))
        return false;
    struct table_options table_options = { .format =
                                               walk.format == FORMAT_FOLDED ? NULL : format_name };
    /* Cutting the finished tree keeps its figures as they are. */
    walk.depth_limit = MAX(invocation->request.depth, 0);
    invocation->request.depth -= walk.depth_limit;
    if (!table_init(&walk.table, &layout, &table_options, run, error) ||
        !invocation_open(invocation, error) || (callee && !run_check_name(run, callee, error)) ||
        !branches_init(&walk.branches, run, error))
        return false;
    if (callee) {
        branches_invert(&walk.branches, callee);
        g_string_append(walk.table.legend,
                        "Each line is called by those indented below it. The figures are those of "
                        "the top line's calls by that route.\n");
    }
    branches_link(&walk.branches, walk.weight == WEIGHT_GPU);
    print_tree(&walk);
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
