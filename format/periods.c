/* Shares out figures, CPU time and device time among the steps of each process. */
#include "format/periods.h"

#include "format/busy.h"
#include "format/cpu.h"

/* A slow step is this much longer than the median, and this many median deviations. */
#define SLOW_FACTOR 1.5
#define SLOW_DEVIATIONS 5

struct gatherer {
    struct sink sink;
    struct periods *periods;
    struct catalog *catalog;
    const struct trace *trace;
    unsigned first, end; /* that trace's steps */
    struct spool *cpu, *work;
    GPtrArray *stage_uses; /* for each stage, a struct fntrace_cpu for each step */
    GError *error;
};

static struct fntrace_period *period_at(const struct periods *periods, unsigned index)
{
    return &g_array_index(periods->figures, struct fntrace_period, index);
}

static void add_to(int64_t *sum, int64_t value)
{
    if (value != FNTRACE_UNKNOWN)
        *sum = (int64_t)(((uint64_t)MAX(*sum, 0) + (uint64_t)value) % INT64_MAX);
}

static void add_cpu(struct fntrace_cpu *sum, struct fntrace_cpu cpu)
{
    add_to(&sum->user_ns, cpu.user_ns);
    add_to(&sum->system_ns, cpu.system_ns);
}

/* The last step that began before that time, or else the first. */
static unsigned step_before(const struct gatherer *gatherer, uint64_t time_ns)
{
    unsigned low = gatherer->first;
    for (unsigned high = gatherer->end; high - low > 1;) {
        unsigned middle = low + (high - low) / 2;
        *((uint64_t)period_at(gatherer->periods, middle)->start_ns < time_ns ? &low : &high) =
            middle;
    }
    return low;
}

/* Goes on to the next step that shares time with an interval, and says how much. */
static bool next_overlap(const struct gatherer *gatherer, unsigned *index, uint64_t from_ns,
                         uint64_t to_ns, uint64_t *shared_ns)
{
    for (; *index < gatherer->end; ++*index) {
        const struct step *step = &g_array_index(gatherer->periods->steps, struct step, *index);
        if (step->start_ns >= to_ns)
            return false;
        *shared_ns = MIN(to_ns, step->end_ns) - MAX(from_ns, step->start_ns);
        if (step->end_ns > from_ns)
            return true;
    }
    return false;
}

static struct fntrace_cpu *uses_of(struct gatherer *gatherer, uint32_t stage)
{
    const char *name = catalog_function(gatherer->catalog, stage)->name;
    unsigned index, count = gatherer->periods->steps->len;
    if (g_ptr_array_find(gatherer->periods->stages, name, &index))
        return gatherer->stage_uses->pdata[index];
    struct fntrace_cpu *uses = g_new(struct fntrace_cpu, count);
    for (unsigned i = 0; i < count; i++)
        uses[i] = (struct fntrace_cpu){ FNTRACE_UNKNOWN, FNTRACE_UNKNOWN };
    g_ptr_array_add(gatherer->periods->stages, (char *)name);
    g_ptr_array_add(gatherer->stage_uses, uses);
    return uses;
}

static void take_cpu(void *context, const struct cpu_use *use)
{
    struct gatherer *gatherer = context;
    struct fntrace_cpu *uses = use->stage ? uses_of(gatherer, use->stage) : NULL;
    uint64_t shared_ns;
    for (unsigned i = step_before(gatherer, use->from_ns);
         (uses || use->owner == CPU_PROCESS) &&
         next_overlap(gatherer, &i, use->from_ns, use->to_ns, &shared_ns);
         i++) {
        double share = (double)shared_ns / (double)(use->to_ns - use->from_ns);
        add_cpu(uses ? &uses[i] : &period_at(gatherer->periods, i)->cpu,
                (struct fntrace_cpu){ (int64_t)MIN((double)use->user_ns * share, 1e18),
                                      (int64_t)MIN((double)use->system_ns * share, 1e18) });
    }
}

static void take_spell(void *context, const struct spell *spell)
{
    struct gatherer *gatherer = context;
    uint64_t shared_ns;
    for (unsigned i = step_before(gatherer, spell->from_ns);
         spell->state != STATE_IDLE &&
         next_overlap(gatherer, &i, spell->from_ns, spell->to_ns, &shared_ns);
         i++)
        add_to(&period_at(gatherer->periods, i)->gpu_busy_ns, (int64_t)shared_ns);
}

static void take_figure(struct gatherer *gatherer, const struct detail *detail)
{
    struct fntrace_period *step =
        period_at(gatherer->periods, step_before(gatherer, detail->time_ns));
    int64_t value = (int64_t)(detail->figure.value % INT64_MAX);
    int64_t *sums[] = { &step->batch_ns, &step->pipeline_ns, &step->push_ns };
    if ((int64_t)detail->time_ns < step->start_ns || (int64_t)detail->time_ns > step->end_ns)
        return;
    if (detail->figure.which == FIGURE_QUEUE_SIZE) {
        step->queue_size = (double)value;
        step->empty_share = value == 0;
    } else if (detail->figure.which == FIGURE_QUEUE_CAPACITY) {
        step->queue_capacity = value;
    } else {
        add_to(sums[detail->figure.which], value);
    }
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct gatherer *gatherer = (struct gatherer *)sink;
    if (gatherer->first == gatherer->end)
        return;
    if (detail->kind == DETAIL_STEP_FIGURE)
        take_figure(gatherer, detail);
    else if (detail->kind == DETAIL_CPU)
        cpu_add(&gatherer->cpu, detail);
    else if (detail->kind == DETAIL_WORK)
        busy_add(&gatherer->work, gatherer->catalog, detail, 0);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(GArray *values)
{
    g_array_sort(values, by_value);
    return values->len ? g_array_index(values, double, (values->len - 1) / 2) : 0;
}

static void mark_slow(const struct gatherer *gatherer)
{
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(double));
    for (unsigned i = gatherer->first; i < gatherer->end; i++) {
        const struct fntrace_period *step = period_at(gatherer->periods, i);
        double length_ns = (double)(step->end_ns - step->start_ns);
        if (!step->is_partial)
            g_array_append_val(values, length_ns);
    }
    double typical_ns = median(values), *all = (double *)values->data;
    for (unsigned i = 0; i < values->len; i++)
        all[i] = ABS(all[i] - typical_ns);
    double limit_ns = MAX(typical_ns * SLOW_FACTOR, typical_ns + SLOW_DEVIATIONS * median(values));
    for (unsigned i = gatherer->first; i < gatherer->end; i++) {
        struct fntrace_period *step = period_at(gatherer->periods, i);
        step->slow_steps = !step->is_partial && (double)(step->end_ns - step->start_ns) > limit_ns;
    }
}

static void end_process(struct gatherer *gatherer)
{
    for (unsigned i = gatherer->first; gatherer->work && i < gatherer->end; i++)
        period_at(gatherer->periods, i)->gpu_busy_ns = 0;
    cpu_finish(&gatherer->cpu, take_cpu, gatherer, gatherer->error ? NULL : &gatherer->error);
    busy_finish(&gatherer->work, take_spell, gatherer, gatherer->error ? NULL : &gatherer->error);
    mark_slow(gatherer);
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct gatherer *gatherer = (struct gatherer *)sink;
    const GArray *steps = gatherer->periods->steps;
    if (gatherer->trace == track->trace)
        return;
    end_process(gatherer);
    gatherer->trace = track->trace;
    for (gatherer->first = gatherer->end;
         gatherer->end < steps->len &&
         g_array_index(steps, struct step, gatherer->end).trace == track->trace;)
        gatherer->end++;
}

static struct fntrace_period empty_period(const struct step *step)
{
    return (struct fntrace_period){
        (int64_t)step->trace->pid,
        step->trace->rank,
        (int64_t)step->epoch,
        (int64_t)step->number,
        (int64_t)step->number,
        1,
        (int64_t)step->start_ns,
        (int64_t)step->end_ns,
        FNTRACE_UNKNOWN,
        FNTRACE_UNKNOWN,
        FNTRACE_UNKNOWN,
        FNTRACE_UNKNOWN,
        FNTRACE_UNKNOWN,
        FNTRACE_UNKNOWN,
        FNTRACE_UNKNOWN,
        { FNTRACE_UNKNOWN, FNTRACE_UNKNOWN },
        .is_partial = step->is_partial,
    };
}

static struct fntrace_cpu *add_block(struct periods *periods, size_t rows)
{
    struct fntrace_cpu *block = g_new(struct fntrace_cpu, rows * periods->stages->len + 1);
    g_ptr_array_add(periods->blocks, block);
    return block;
}

bool periods_init(struct periods *periods, struct run *run, const char *step_name, GError **error)
{
    *periods = (struct periods){ steps_find(run, step_name, error),
                                 g_array_new(false, false, sizeof(struct fntrace_period)),
                                 g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free) };
    if (!periods->steps)
        return false;
    for (unsigned i = 0; i < periods->steps->len; i++) {
        struct fntrace_period period = empty_period(&g_array_index(periods->steps, struct step, i));
        g_array_append_val(periods->figures, period);
    }
    g_autoptr(GPtrArray) uses = g_ptr_array_new_with_free_func(g_free);
    struct gatherer gatherer = {
        { begin_track, .take_detail = take_detail }, periods, &run->catalog, .stage_uses = uses
    };
    bool done = run_replay_whole(run, &gatherer.sink, error);
    end_process(&gatherer);
    struct fntrace_cpu *next = add_block(periods, periods->steps->len);
    for (unsigned i = 0; i < periods->steps->len; i++) {
        period_at(periods, i)->stage_cpu = next;
        for (unsigned stage = 0; stage < uses->len; stage++)
            *next++ = ((const struct fntrace_cpu *)uses->pdata[stage])[i];
    }
    if (gatherer.error)
        g_propagate_error(done ? error : NULL, gatherer.error);
    return done && !gatherer.error;
}

void periods_deinit(struct periods *periods)
{
    g_clear_pointer(&periods->steps, g_array_unref);
    g_clear_pointer(&periods->figures, g_array_unref);
    g_clear_pointer(&periods->stages, g_ptr_array_unref);
    g_clear_pointer(&periods->blocks, g_ptr_array_unref);
}

/* `queued` counts the steps so far that gave a queue's size. */
static void add_step(struct fntrace_period *sum, const struct fntrace_period *step, size_t stages,
                     double *queued)
{
    sum->last_step = step->last_step;
    sum->steps++;
    sum->end_ns = MAX(sum->end_ns, step->end_ns);
    sum->slow_steps += step->slow_steps;
    sum->is_partial |= step->is_partial;
    sum->queue_capacity = MAX(sum->queue_capacity, step->queue_capacity);
    add_to(&sum->batch_ns, step->batch_ns);
    add_to(&sum->pipeline_ns, step->pipeline_ns);
    add_to(&sum->push_ns, step->push_ns);
    add_to(&sum->gpu_busy_ns, step->gpu_busy_ns);
    add_cpu(&sum->cpu, step->cpu);
    for (size_t i = 0; i < stages; i++)
        add_cpu((struct fntrace_cpu *)&sum->stage_cpu[i], step->stage_cpu[i]);
    if (step->queue_size >= 0) {
        sum->queue_size += (step->queue_size - sum->queue_size) / ++*queued;
        sum->empty_share += (step->empty_share - sum->empty_share) / *queued;
    }
}

GArray *periods_of(struct periods *periods, const GArray *steps, bool by_epoch)
{
    GArray *result = g_array_new(false, false, sizeof(struct fntrace_period));
    const struct step *all = (const struct step *)periods->steps->data, *last = NULL;
    size_t stages = periods->stages->len;
    double queued = 0;
    for (unsigned i = 0, at = 0; i < steps->len; i++, at++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        while (all[at].trace != step->trace || all[at].number != step->number ||
               all[at].start_ns != step->start_ns)
            at++;
        struct fntrace_period period = *period_at(periods, at);
        if (by_epoch && last && last->trace == step->trace && last->epoch == step->epoch) {
            add_step(&g_array_index(result, struct fntrace_period, result->len - 1), &period,
                     stages, &queued);
            continue;
        }
        if (by_epoch)
            period.stage_cpu =
                memcpy(add_block(periods, 1), period.stage_cpu, stages * sizeof *period.stage_cpu);
        queued = period.queue_size >= 0;
        g_array_append_val(result, period);
        last = step;
    }
    return result;
}
