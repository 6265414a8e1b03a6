/* Sums and orders the nodes of the call tree. */
#include "tools/view/branches.h"

#include "format/names.h"
#include "tools/view/notes.h"
#include "tools/view/words.h"

static void sum_up(struct branches *branches)
{
    struct row *rows = branches->profile.rows;
    for (uint32_t i = 0; i < branches->paths.count; i++) {
        rows[i].total_ns = rows[i].self_ns;
        rows[i].total.hooks_ns = rows[i].self.hooks_ns;
    }
    for (uint32_t i = branches->paths.count - 1; i > PATH_ROOT; i--) {
        uint32_t parent = branches->paths.nodes[i].parent;
        rows[parent].total_ns += parent == PATH_ROOT && rows[i].is_aside ? 0 : rows[i].total_ns;
        rows[parent].total.hooks_ns += rows[i].total.hooks_ns;
        rows[parent].gpu_ns += rows[i].gpu_ns;
    }
}

bool branches_init(struct branches *branches, struct run *run, GError **error)
{
    *branches = (struct branches){ .profile.paths = &branches->paths, .catalog = &run->catalog };
    paths_init(&branches->paths);
    if (!profile_build(&branches->profile, run, error))
        return false;
    sum_up(branches);
    return true;
}

void branches_deinit(struct branches *branches)
{
    paths_deinit(&branches->paths);
    profile_deinit(&branches->profile);
    g_free(branches->first_child);
    g_free(branches->next_sibling);
}

/* A nested call's time is in that of the call around it. */
static void add_route(struct branches *inverted, const struct branches *branches, uint32_t node,
                      bool is_nested)
{
    const struct row *row = &branches->profile.rows[node];
    uint32_t route = PATH_ROOT;
    for (; node != PATH_ROOT; node = branches->paths.nodes[node].parent) {
        route = paths_child(&inverted->paths, route, branches->paths.nodes[node].function);
        struct row *sum = profile_row(&inverted->profile, route);
        sum->timed_calls += row->timed_calls;
        sum->quiet_calls += row->quiet_calls;
        sum->self_ns += row->self_ns;
        sum->total_ns += is_nested ? 0 : row->total_ns;
        sum->gpu_ns += is_nested ? 0 : row->gpu_ns;
        blur_add(&sum->self, &row->self);
        if (!is_nested)
            blur_add(&sum->total, &row->total);
        sum->has_length = true;
        sum->has_quiet |= row->has_quiet;
        sum->has_quiet_child |= row->has_quiet_child;
        sum->is_work |= row->is_work;
    }
    inverted->profile.rows[PATH_ROOT].total_ns += is_nested ? 0 : row->total_ns;
    inverted->profile.rows[PATH_ROOT].gpu_ns += is_nested ? 0 : row->gpu_ns;
}

void branches_invert(struct branches *branches, const char *pattern)
{
    struct branches inverted = { .profile.has_work = branches->profile.has_work,
                                 .catalog = branches->catalog,
                                 .is_inverted = true };
    paths_init(&inverted.paths);
    inverted.paths.too_deep = branches->paths.too_deep;
    inverted.paths.too_many = branches->paths.too_many;
    profile_row(&inverted.profile, PATH_ROOT);
    unsigned count = branches->catalog->functions->len;
    g_autofree bool *matches = g_new(bool, count);
    for (unsigned i = 0; i < count; i++)
        matches[i] = name_matches(catalog_function(branches->catalog, i), pattern);
    g_autofree bool *is_within = g_new0(bool, branches->paths.count);
    for (uint32_t i = 1; i < branches->paths.count; i++) {
        struct path_node node = branches->paths.nodes[i];
        bool is_callee = node.function != PATH_ELISION && matches[node.function];
        is_within[i] = is_within[node.parent] || is_callee;
        if (is_callee)
            add_route(&inverted, branches, i, is_within[node.parent]);
    }
    for (uint32_t i = 0; i < inverted.paths.count; i++)
        profile_row(&inverted.profile, i);
    branches_deinit(branches);
    *branches = inverted;
}

static int lightest_first(const void *a, const void *b, void *branches)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    uint64_t left_ns = branches_weight(branches, left), right_ns = branches_weight(branches, right);
    return left_ns != right_ns ? (left_ns < right_ns ? -1 : 1) : (left < right) - (left > right);
}

void branches_link(struct branches *branches, bool by_gpu)
{
    const struct path_node *nodes = branches->paths.nodes;
    uint32_t count = 0;
    g_autofree uint32_t *order = g_new(uint32_t, branches->paths.count);
    g_autofree bool *is_linked = g_new0(bool, branches->paths.count);
    for (uint32_t i = branches->paths.count - 1; i > PATH_ROOT; i--) {
        const struct row *row = &branches->profile.rows[i];
        if (is_linked[i] || branches->is_inverted ||
            (by_gpu ? row->is_work : !row->is_work && (row->has_length || row->has_quiet))) {
            is_linked[nodes[i].parent] = true;
            order[count++] = i;
        }
    }
    g_free(branches->first_child);
    g_free(branches->next_sibling);
    branches->first_child = g_new0(uint32_t, branches->paths.count);
    branches->next_sibling = g_new0(uint32_t, branches->paths.count);
    branches->by_gpu =
        by_gpu || (branches->is_inverted && !branches->profile.rows[PATH_ROOT].total_ns &&
                   branches->profile.rows[PATH_ROOT].gpu_ns);
    qsort_r(order, count, sizeof *order, lightest_first, branches);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *first = &branches->first_child[nodes[order[i]].parent];
        branches->next_sibling[order[i]] = *first;
        *first = order[i];
    }
}

const struct function *branches_function(const struct branches *branches, uint32_t node)
{
    uint32_t function = branches->paths.nodes[node].function;
    return function == PATH_ELISION ? catalog_add_name(branches->catalog, NAME_LABEL, "[...]", NULL)
                                    : catalog_function(branches->catalog, function);
}

void branches_add_notes(const struct branches *branches, GPtrArray *notes)
{
    if (branches->by_gpu && !branches->profile.has_work)
        note(notes, "the trace has no device work");
    if (branches->paths.too_deep)
        note(notes, "paths deeper than %d are shortened with [...], keeping their last two calls",
             PATH_DEPTH_LIMIT);
    if (branches->paths.too_many)
        note(notes, "past %s paths, new ones are gathered under [...]",
             words_count(PATH_NODE_LIMIT).text);
}
