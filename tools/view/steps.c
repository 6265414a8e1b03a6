/* trace-view steps: the figures of each step or epoch, and what they point to. */
#include "tools/view/steps.h"

#include "format/moments.h"
#include "format/periods.h"
#include "tools/view/notes.h"
#include "tools/view/words.h"

#include <inttypes.h>

#define TEXT_ROWS 40
#define STAGE_LIMIT 16
#define SLOW_STEPS_NAMED 5
/* From these shares on, the input is named as the bottleneck. */
#define EMPTY_SHARE 0.5
#define WAIT_SHARE 0.2

static struct table_options table_options = TABLE_DEFAULTS;
static char *unit_name;

static const GOptionEntry options[] = {
    { "by", 0, 0, G_OPTION_ARG_STRING, &unit_name, "step (default) or epoch", "UNIT" },
    TABLE_OPTIONS(table_options),
    { 0 },
};

enum { RANK, PID, EPOCH, STEP, LAST_STEP, STEPS };

static const struct column fixed_columns[] = {
    { "rank", "RANK", COLUMN_ID, 0 },
    { "pid", "PID", COLUMN_ID, 0 },
    { "epoch", "EPOCH", COLUMN_ID, 0 },
    { "step", "STEP", COLUMN_ID, 0 },
    { "last_step", NULL, COLUMN_ID, 0 },
    { "steps", "STEPS", COLUMN_COUNT, 0 },
    { "start_ns", "START", COLUMN_DURATION, 3 },
    { "end_ns", NULL, COLUMN_DURATION, 0 },
    { "duration_ns", "DURATION", COLUMN_DURATION, 0 },
    { "batch_ns", "BATCH", COLUMN_DURATION, 2 },
    { "pipeline_ns", "PIPELINE", COLUMN_DURATION, 0 },
    { "push_ns", "PUSH", COLUMN_DURATION, 2 },
    { "queue_size", "QUEUE", COLUMN_REAL, 1 },
    { "queue_capacity", "OF", COLUMN_COUNT, 3 },
    { "empty_share", "EMPTY", COLUMN_SHARE, 1 },
    { "gpu_busy_ns", "GPU", COLUMN_DURATION, 1 },
    { "cpu_user_ns", NULL, COLUMN_DURATION, 0 },
    { "cpu_system_ns", NULL, COLUMN_DURATION, 0 },
    { "slow_steps", "SLOW", COLUMN_COUNT, 0 },
    { "partial", NULL, COLUMN_BOOL, 0 },
};

#define FIXED_COLUMNS G_N_ELEMENTS(fixed_columns)
#define COLUMN_LIMIT (FIXED_COLUMNS + 2 * (size_t)STAGE_LIMIT)

static struct cell cell_figure(int64_t value)
{
    return cell_number_if(value != FNTRACE_UNKNOWN, (uint64_t)value);
}

static struct cell cell_real_figure(double value)
{
    return value < 0 ? (struct cell){ 0 } : cell_real(value);
}

static void add_row(struct table *table, const struct fntrace_period *period, size_t stages)
{
    uint64_t zero_ns = table->run->start_ns;
    struct cell cells[COLUMN_LIMIT] = {
        cell_figure(period->rank),
        cell_figure(period->pid),
        cell_figure(period->epoch),
        cell_figure(period->first_step),
        cell_figure(period->last_step),
        cell_figure(period->steps),
        cell_number((uint64_t)period->start_ns - MIN(zero_ns, (uint64_t)period->start_ns)),
        cell_number((uint64_t)period->end_ns - MIN(zero_ns, (uint64_t)period->end_ns)),
        cell_marked(cell_figure(period->end_ns - period->start_ns), period->is_partial ? '~' : 0),
        cell_figure(period->batch_ns),
        cell_figure(period->pipeline_ns),
        cell_figure(period->push_ns),
        cell_real_figure(period->queue_size),
        cell_figure(period->queue_capacity),
        cell_real_figure(period->empty_share),
        cell_figure(period->gpu_busy_ns),
        cell_figure(period->cpu.user_ns),
        cell_figure(period->cpu.system_ns),
        cell_number_if(period->slow_steps || table->format != TABLE_TEXT,
                       (uint64_t)period->slow_steps),
        cell_number(period->is_partial),
    };
    for (size_t i = 0; i < stages; i++) {
        cells[FIXED_COLUMNS + 2 * i] = cell_marked(cell_figure(period->stage_cpu[i].user_ns), '~');
        cells[FIXED_COLUMNS + 2 * i + 1] =
            cell_marked(cell_figure(period->stage_cpu[i].system_ns), '~');
    }
    table_add(table, cells);
}

/* A stage's name becomes part of two keys, which are only ever plain words. */
static void add_stage_columns(struct column *columns, const GPtrArray *stages, GPtrArray *strings)
{
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < MIN(stages->len, STAGE_LIMIT); i++) {
        g_autofree char *plain = g_strcanon(g_strndup(stages->pdata[i], 40),
                                            G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
        g_autofree char *word = g_hash_table_add(used, g_strdup(plain))
                                    ? g_strdup(plain)
                                    : g_strdup_printf("%s_%u", plain, i + 1);
        for (unsigned system = 0; system < 2; system++) {
            char *key = g_strdup_printf("stage_%s_%s_ns", word, system ? "system" : "user");
            char *head = g_strdup_printf("%s:%s", word, system ? "SYS" : "USER");
            g_ptr_array_add(strings, key);
            g_ptr_array_add(strings, head);
            *columns++ = (struct column){ key, head, COLUMN_DURATION, system ? 4 : 1 };
        }
    }
}

static int longest_first(const void *a, const void *b)
{
    const struct fntrace_period *left = a, *right = b;
    int64_t left_ns = left->end_ns - left->start_ns, right_ns = right->end_ns - right->start_ns;
    return (left_ns < right_ns) - (left_ns > right_ns);
}

static void note_slow_steps(GPtrArray *notes, GArray *steps)
{
    g_autoptr(GString) list = g_string_new("");
    const struct fntrace_period *all = (const struct fntrace_period *)steps->data;
    unsigned slow = 0;
    g_array_sort(steps, longest_first);
    for (unsigned i = 0; i < steps->len; i++) {
        if (!all[i].slow_steps || slow++ >= SLOW_STEPS_NAMED)
            continue;
        g_string_append_printf(list, "%s%" PRId64 " (%s", list->len ? ", " : "", all[i].first_step,
                               words_duration((uint64_t)(all[i].end_ns - all[i].start_ns)).text);
        if (all[i].rank >= 0)
            g_string_append_printf(list, " on rank %" PRId64, all[i].rank);
        g_string_append(list, ")");
    }
    const struct fntrace_period *middle = &all[steps->len / 2];
    if (slow)
        note(notes,
             "slow steps: %s%s, against a median of %s. `trace-view tree --step N` shows one",
             list->str, slow > SLOW_STEPS_NAMED ? " and more" : "",
             words_duration((uint64_t)(middle->end_ns - middle->start_ns)).text);
}

static void note_bottleneck(GPtrArray *notes, const GArray *steps, const GPtrArray *stages)
{
    double all_ns = 0, waited_ns = 0, queued = 0, empty = 0;
    g_autofree double *stage_ns = g_new0(double, stages->len + 1);
    for (unsigned i = 0; i < steps->len; i++) {
        const struct fntrace_period *step = &g_array_index(steps, struct fntrace_period, i);
        all_ns += (double)(step->end_ns - step->start_ns);
        waited_ns += (double)MAX(step->pipeline_ns, 0);
        queued += step->empty_share >= 0;
        empty += step->empty_share > 0;
        for (unsigned stage = 0; stage < stages->len; stage++)
            stage_ns[stage] += (double)MAX(step->stage_cpu[stage].user_ns, 0) +
                               (double)MAX(step->stage_cpu[stage].system_ns, 0);
    }
    if (empty <= queued * EMPTY_SHARE && waited_ns <= all_ns * WAIT_SHARE)
        return;
    GString *text = g_string_new("the input pipeline is the bottleneck");
    if (queued)
        g_string_append_printf(text, "; %.0f%% of the steps found the queue empty",
                               100 * empty / queued);
    if (waited_ns && all_ns)
        g_string_append_printf(text, "; waiting for it took %.0f%% of the time",
                               100 * waited_ns / all_ns);
    unsigned busiest = 0;
    for (unsigned stage = 0; stage < stages->len; stage++)
        busiest = stage_ns[stage] > stage_ns[busiest] ? stage : busiest;
    if (stage_ns[busiest] && all_ns)
        g_string_append_printf(text, "; the busiest stage is \"%s\", on %.1f cores",
                               (const char *)stages->pdata[busiest], stage_ns[busiest] / all_ns);
    g_ptr_array_add(notes, g_string_free(text, false));
}

static bool select_steps(const struct invocation *invocation, GArray *steps, GError **error)
{
    const struct selection_request *request = &invocation->request;
    uint64_t from_ns = 0, to_ns = UINT64_MAX;
    return (!request->steps || steps_narrow(steps, false, request->steps, error)) &&
           (!request->epochs || steps_narrow(steps, true, request->epochs, error)) &&
           (!request->from ||
            moment_parse(&invocation->run, "--from", request->from, &from_ns, error)) &&
           (!request->to || moment_parse(&invocation->run, "--to", request->to, &to_ns, error)) &&
           steps_keep_within(steps, &invocation->run, from_ns, to_ns, error);
}

bool steps_tabulate(struct invocation *invocation, const struct table_options *wanted,
                    bool by_epoch, FILE *out, void (*finish)(struct table *table), GError **error)
{
    struct run *run = &invocation->run;
    AUTO_PERIODS periods = { 0 };
    if (!periods_init(&periods, run, invocation->request.step_name, error))
        return false;

    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) chosen = g_array_copy(periods.steps);
    struct column columns[COLUMN_LIMIT + 1] = { 0 };
    add_stage_columns(mempcpy(columns, fixed_columns, sizeof fixed_columns), periods.stages,
                      strings);
    columns[PID].head = run->traces->len > 1 && run_trace(run, 0)->rank < 0 ? "PID" : NULL;
    struct table_layout layout = { by_epoch ? "epochs" : "steps", columns, NULL, TEXT_ROWS };
    AUTO_TABLE table = { 0 };
    if (!select_steps(invocation, chosen, error) ||
        !table_init(&table, &layout, wanted, run, error))
        return false;
    table.out = out;
    table.omitted = by_epoch ? 0 : 1 << LAST_STEP | 1 << STEPS;

    g_autoptr(GArray) rows = periods_of(&periods, chosen, by_epoch);
    g_autoptr(GArray) steps = periods_of(&periods, chosen, false);
    for (unsigned i = 0; i < rows->len; i++)
        add_row(&table, &g_array_index(rows, struct fntrace_period, i),
                MIN(periods.stages->len, STAGE_LIMIT));
    g_string_append(table.legend, "~ A duration whose true start or end is not known");
    g_string_append(table.legend,
                    periods.stages->len ? "; or CPU time, estimated from samples.\n" : ".\n");
    if (table.format != TABLE_TEXT)
        note(table.notes, "CPU times are estimated from the samples around each step");
    if (periods.stages->len > STAGE_LIMIT)
        note(table.notes, "only the first %d stages are shown", STAGE_LIMIT);
    note_bottleneck(table.notes, steps, periods.stages);
    note_slow_steps(table.notes, steps);
    finish(&table);
    return true;
}

static bool run_steps(struct invocation *invocation, GError **error)
{
    static const char *const units[] = { "step", "epoch", NULL };
    int by_epoch;
    return choose("--by", unit_name, units, &by_epoch, error) &&
           invocation_open(invocation, error) &&
           steps_tabulate(invocation, &table_options, by_epoch, stdout, table_finish, error);
}

const struct command steps_command = {
    "steps",
    "Print the figures of each step or epoch, and point out the slow ones.\n"
    "Steps come from FNTRACE_STEP(), TRACE_STEP or --step-name.",
    "--by epoch --step-name train_step job.fntrace",
    options,
    true,
    run_steps,
};
