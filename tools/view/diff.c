/* trace-view diff: what changed between two runs, by function and kernel.
 *
 * A change counts only as far as it exceeds the noise: what a busier machine, one interrupted call
 * and the luck of sampling could explain. A stalled tick gives all its time to one sample. */
#include "tools/view/command.h"
#include "tools/view/notes.h"
#include "tools/view/profile.h"
#include "tools/view/summary.h"
#include "tools/view/words.h"

#include <math.h>

#define HOST_FLOOR_NS 1e6
#define DEVICE_FLOOR_NS 2e4
#define JITTER 0.1
/* Of what was taken out for the hooks. */
#define HOOKS_JITTER 0.1
/* The machine's speed is judged from so many of the longest functions whose calls did not change.
 */
#define WITNESSES 15
#define LEAST_WITNESSES 5
#define DRIFT_LIMIT 1.5
/* With so many calls, the longest is taken for an interruption. */
#define STEADY_CALLS 100

enum { BEFORE, AFTER, SIDES };

static struct table_options table_options = TABLE_DEFAULTS;
static double threshold = NAN;

static const GOptionEntry options[] = {
    { "threshold", 0, 0, G_OPTION_ARG_DOUBLE, &threshold,
      "exit with 1 if what got slower adds more than P percent to the time of BEFORE", "P" },
    TABLE_OPTIONS(table_options),
    { 0 },
};

static const struct column columns[] = {
    { "name", "NAME", COLUMN_FUNCTION, 0 },
    { "verdict", "VERDICT", COLUMN_TEXT, 0 },
    { "self_change_ns", "CHANGE", COLUMN_DURATION_CHANGE, 0 },
    { "self_before_ns", "SELF BEFORE", COLUMN_DURATION, 1 },
    { "self_after_ns", "SELF AFTER", COLUMN_DURATION, 1 },
    { "noise_ns", NULL, COLUMN_DURATION, 0 },
    { "total_change_ns", "TOTAL CHANGE", COLUMN_DURATION_CHANGE, 3 },
    { "total_before_ns", NULL, COLUMN_DURATION, 0 },
    { "total_after_ns", NULL, COLUMN_DURATION, 0 },
    { "calls_change", "CALLS CHANGE", COLUMN_COUNT_CHANGE, 0 },
    { "calls_before", "CALLS BEFORE", COLUMN_COUNT, 2 },
    { "calls_after", NULL, COLUMN_COUNT, 0 },
    { "estimated", NULL, COLUMN_BOOL, 0 },
    { "type", "TYPE", COLUMN_TEXT, 0 },
    { 0 },
};

/* Rows go by the names' own catalog, so that those of both runs line up. */
struct side {
    struct profile profile;
    struct catalog *names;
};

struct differ {
    struct side sides[SIDES];
    struct run before, names;
    struct table table;
    double drift; /* how much longer the same work took */
    /* On the host and on devices: the time of BEFORE, and what was added to it beyond the noise. */
    double before_ns[2], added_ns[2];
    const struct function *worst[2];
    double worst_ns[2];
};

static uint32_t name_of(struct profile *profile, const struct function *function)
{
    return catalog_add_name(((struct side *)profile)->names, function->type, function->name,
                            function->kind)
        ->index;
}

static struct row row_of(const struct differ *differ, int side, uint32_t index)
{
    const struct profile *profile = &differ->sides[side].profile;
    struct row row = index < profile->row_count ? profile->rows[index] : (struct row){ 0 };
    row.self_ns = row.is_work ? row.gpu_ns : row.self_ns;
    return row;
}

static double raw_ns(const struct row *row)
{
    return (double)row->self_ns + row->self.hooks_ns;
}

struct witness {
    double ratio, ns;
};

static int longest_first(const void *a, const void *b)
{
    const struct witness *left = a, *right = b;
    return (left->ns < right->ns) - (left->ns > right->ns);
}

static int by_ratio(const void *a, const void *b)
{
    const struct witness *left = a, *right = b;
    return (left->ratio > right->ratio) - (left->ratio < right->ratio);
}

static double find_drift(const struct differ *differ)
{
    g_autoptr(GArray) witnesses = g_array_new(false, false, sizeof(struct witness));
    for (uint32_t i = 0; i < differ->names.catalog.functions->len; i++) {
        struct row before = row_of(differ, BEFORE, i), after = row_of(differ, AFTER, i);
        if (!before.is_work && row_calls(&before) == row_calls(&after) &&
            MIN(raw_ns(&before), raw_ns(&after)) > HOST_FLOOR_NS)
            g_array_append_vals(witnesses,
                                &(struct witness){ raw_ns(&after) / raw_ns(&before),
                                                   raw_ns(&before) + raw_ns(&after) },
                                1);
    }
    if (witnesses->len < LEAST_WITNESSES)
        return 1;
    g_array_sort(witnesses, longest_first);
    g_array_sort(g_array_set_size(witnesses, MIN(witnesses->len, WITNESSES)), by_ratio);
    return g_array_index(witnesses, struct witness, witnesses->len / 2).ratio;
}

static double noise_ns(const struct differ *differ, const struct row *less, const struct row *more,
                       bool is_slower)
{
    double least_ns = raw_ns(less);
    if (less->is_work || more->is_work)
        return DEVICE_FLOOR_NS + JITTER * least_ns;
    double drift = CLAMP(is_slower ? differ->drift : 1 / differ->drift, 1, DRIFT_LIMIT);
    double ns = HOST_FLOOR_NS + (drift * (1 + JITTER) - 1) * least_ns +
                HOOKS_JITTER * (less->self.hooks_ns + more->self.hooks_ns);
    if (row_calls(more) >= STEADY_CALLS)
        ns += (double)(more->max_ns - MIN(more->max_ns, histogram_quantile(&more->lengths, 0.99))) *
              (double)more->self_ns / (double)MAX(more->total_ns, 1);
    if (less->has_quiet || more->has_quiet || less->has_quiet_child || more->has_quiet_child)
        ns += 3 * sqrt(MEAN_TICK_NS * (least_ns + raw_ns(more))) +
              (double)differ->sides[is_slower ? AFTER : BEFORE].profile.stalled_ns;
    return ns;
}

static struct cell change_of(uint64_t before, uint64_t after, int mark)
{
    return cell_marked(cell_change((int64_t)(after - before)), mark);
}

static void add_row(struct differ *differ, const struct function *function)
{
    struct row before = row_of(differ, BEFORE, function->index),
               after = row_of(differ, AFTER, function->index);
    if (!before.seen && !after.seen)
        return;
    bool is_slower = after.self_ns > before.self_ns, is_work = before.is_work || after.is_work;
    double noise =
        noise_ns(differ, is_slower ? &before : &after, is_slower ? &after : &before, is_slower);
    double change_ns = (double)after.self_ns - (double)before.self_ns,
           clear_ns = fabs(change_ns) - noise;
    if (!before.is_aside && !after.is_aside) {
        differ->before_ns[is_work] += (double)before.self_ns;
        differ->added_ns[is_work] += clear_ns > 0 ? copysign(clear_ns, change_ns) : 0;
        if (is_slower && clear_ns > differ->worst_ns[is_work]) {
            differ->worst_ns[is_work] = clear_ns;
            differ->worst[is_work] = function;
        }
    }
    struct cell verdict = cell_text(clear_ns > 0   ? (is_slower ? "slower" : "faster")
                                    : !before.seen ? "new"
                                    : !after.seen  ? "gone"
                                                   : NULL);
    verdict.style = clear_ns <= 0 ? STYLE_PLAIN : is_slower ? STYLE_RED : STYLE_GREEN;
    int mark = row_is_estimated(&before) || row_is_estimated(&after) ? '~' : 0;
    int self_mark = before.has_quiet_child || after.has_quiet_child ||
                            blur_mark(&before.self, before.self_ns, false) ||
                            blur_mark(&after.self, after.self_ns, false)
                        ? '~'
                        : mark;
    table_add(&differ->table,
              (struct cell[]){
                  cell_function(function), verdict,
                  change_of(before.self_ns, after.self_ns, self_mark),
                  cell_marked(cell_number(before.self_ns), self_mark),
                  cell_marked(cell_number(after.self_ns), self_mark),
                  cell_number((uint64_t)MIN(noise, 1e18)),
                  change_of(before.total_ns, after.total_ns, mark), cell_number(before.total_ns),
                  cell_number(after.total_ns), change_of(row_calls(&before), row_calls(&after), 0),
                  cell_number(row_calls(&before)), cell_number(row_calls(&after)),
                  cell_number(self_mark != 0),
                  cell_text(function->type == NAME_FUNCTION && differ->table.format == TABLE_TEXT
                                ? NULL
                                : name_type_text(function->type)) });
}

static void add_notes(struct differ *differ, struct run *after)
{
    struct table *table = &differ->table;
    uint64_t ns[] = { profile_thread_ns(&differ->sides[BEFORE].profile),
                      profile_thread_ns(&differ->sides[AFTER].profile) };
    g_string_append_printf(
        table->legend,
        "All threads took %s before and %s after. A change with no verdict is within the noise.\n",
        words_duration(ns[BEFORE]).text, words_duration(ns[AFTER]).text);
    json_object_update_new(table->rest,
                           json_pack("{so so so}", "before_ns", json_figure(ns[BEFORE]), "after_ns",
                                     json_figure(ns[AFTER]), "drift", json_measure(differ->drift)));
    g_ptr_array_extend_and_steal(table->notes, notes_collect(&differ->before));
    g_ptr_array_extend_and_steal(table->notes, notes_collect(after));
    notes_add_stalls(table->notes,
                     differ->sides[BEFORE].profile.stalls + differ->sides[AFTER].profile.stalls);
    if (fabs(differ->drift - 1) > JITTER)
        note(table->notes,
             "most functions took %.2f times as long as before, as if the machine's speed or load "
             "had changed; up to %.1f times counts as noise",
             differ->drift, DRIFT_LIMIT);
    if (run_trace(&differ->before, 0)->level != run_trace(after, 0)->level)
        note(table->notes,
             "the runs differ in TRACE_LEVEL, and so in what the hooks add to the times");
}

static bool check_threshold(const struct differ *differ, GError **error)
{
    for (int is_work = 0; is_work < 2; is_work++) {
        double percent = 100 * MAX(differ->added_ns[is_work], differ->worst_ns[is_work]) /
                         MAX(differ->before_ns[is_work], 1);
        if (differ->worst[is_work] && percent > threshold)
            return fail(
                error, "%s time grew by %.1f%% beyond the noise, most in %s; the threshold is %g%%",
                is_work ? "GPU" : "the", percent, differ->worst[is_work]->name, threshold);
    }
    return true;
}

static void differ_deinit(struct differ *differ)
{
    for (int side = 0; side < SIDES; side++)
        profile_deinit(&differ->sides[side].profile);
    table_deinit(&differ->table);
    run_deinit(&differ->before);
    catalog_deinit(&differ->names.catalog);
}

static bool run_diff(struct invocation *invocation, GError **error)
{
    static const struct table_layout layout = { "functions", columns, "self_change_ns",
                                                SUMMARY_TEXT_ROWS };
    __attribute__((cleanup(differ_deinit))) struct differ differ = { 0 };
    struct run *runs[SIDES] = { &differ.before, &invocation->run };
    struct catalog *names = &differ.names.catalog;
    catalog_init(names);
    if (!invocation->paths || g_strv_length(invocation->paths) != SIDES)
        return fail_usage(error, "diff needs two traces or folders: BEFORE and AFTER");
    if (threshold < 0)
        return fail_usage(error, "--threshold takes a percentage from 0 up");
    if (!table_init(&differ.table, &layout, &table_options, &differ.names, error))
        return false;
    for (int side = 0; side < SIDES; side++) {
        differ.sides[side] = (struct side){ .profile.group_of = name_of, .names = names };
        if (!invocation_open_at(invocation, (char *[]){ invocation->paths[side], NULL }, runs[side],
                                error) ||
            !profile_build(&differ.sides[side].profile, runs[side], error))
            return false;
    }
    differ.drift = find_drift(&differ);
    for (uint32_t i = 0; i < names->functions->len; i++)
        add_row(&differ, catalog_function(names, i));
    add_notes(&differ, runs[AFTER]);
    table_print(&differ.table);
    notes_say(differ.table.notes);
    return check_threshold(&differ, error) &&
           (!run_is_damaged(runs[BEFORE]) ||
            fail(error, "%s is damaged", invocation->paths[BEFORE]));
}

const struct command diff_command = {
    "diff",
    "Print what changed between two runs, in calls and time, the biggest change first.\n"
    "Functions and kernels are matched by name, so the runs may be of different builds.",
    "--threshold 10 yesterday/ today/",
    options,
    true,
    run_diff,
};
