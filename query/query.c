/* libfntrace-query.so: the public face of the reader's figures for steps, epochs and samples. */
#include "format/periods.h"
#include "runtime/include/fntrace.h"
#include "symbolizer/symbolizer.h"

#include <limits.h>

struct fntrace_query {
    struct run run;
    char *step_name;
    bool is_open;
    GError *error;
    struct periods periods; /* empty until they are needed */
    GArray *steps, *epochs, *samples;
};

struct fntrace_query *fntrace_query_open(const char *path, const char *step_name)
{
    struct fntrace_query *query = g_new0(struct fntrace_query, 1);
    char own[PATH_MAX];
    query->step_name = g_strdup(step_name);
    if (!path && fntrace_trace_path(own, sizeof own) != 0)
        (void)fail(&query->error, "this program has no trace: call fntrace_start first");
    else
        query->is_open = run_init(&query->run, (char *[]){ path ? (char *)path : own, NULL }, false,
                                  &query->error);
    return query;
}

void fntrace_query_close(struct fntrace_query *query)
{
    if (!query)
        return;
    periods_deinit(&query->periods);
    run_deinit(&query->run);
    g_clear_error(&query->error);
    g_clear_pointer(&query->steps, g_array_unref);
    g_clear_pointer(&query->epochs, g_array_unref);
    g_clear_pointer(&query->samples, g_array_unref);
    g_free(query->step_name);
    g_free(query);
}

const char *fntrace_query_error(const struct fntrace_query *query)
{
    return query->error ? query->error->message : NULL;
}

static bool begin_call(struct fntrace_query *query)
{
    if (query->is_open)
        g_clear_error(&query->error);
    return query->is_open;
}

/* Figures from a damaged file would pass for whole. */
static bool check_whole(struct fntrace_query *query)
{
    return !run_is_damaged(&query->run) ||
           fail(&query->error, "the trace is damaged; `trace-view info` says where");
}

static bool need_periods(struct fntrace_query *query)
{
    if (query->periods.steps)
        return true;
    if (query->step_name || facts_label(&run_trace(&query->run, 0)->facts, "step", 0))
        symbolize(&query->run.catalog, false);
    if (periods_init(&query->periods, &query->run, query->step_name, &query->error) &&
        check_whole(query))
        return true;
    periods_deinit(&query->periods);
    return false;
}

static GArray *steps_in(struct fntrace_query *query, const struct fntrace_range *range)
{
    if (!need_periods(query))
        return NULL;
    g_autoptr(GArray) steps = g_array_copy(query->periods.steps);
    bool found =
        !range ||
        (range->kind == FNTRACE_BY_TIME
             ? steps_keep_within(steps, &query->run, range->first, range->last, &query->error)
             : steps_keep(steps, range->kind == FNTRACE_BY_EPOCH, range->first, range->last,
                          &query->error));
    return found ? g_steal_pointer(&steps) : NULL;
}

static ptrdiff_t find_periods(struct fntrace_query *query, const struct fntrace_range *range,
                              bool by_epoch, const struct fntrace_period **result)
{
    GArray **kept = by_epoch ? &query->epochs : &query->steps;
    g_autoptr(GArray) steps = begin_call(query) ? steps_in(query, range) : NULL;
    if (!steps)
        return -1;
    g_clear_pointer(kept, g_array_unref);
    *kept = periods_of(&query->periods, steps, by_epoch);
    *result = (const struct fntrace_period *)(*kept)->data;
    return (*kept)->len;
}

ptrdiff_t fntrace_query_steps(struct fntrace_query *query, const struct fntrace_range *range,
                              const struct fntrace_period **steps)
{
    return find_periods(query, range, false, steps);
}

ptrdiff_t fntrace_query_epochs(struct fntrace_query *query, const struct fntrace_range *range,
                               const struct fntrace_period **epochs)
{
    return find_periods(query, range, true, epochs);
}

ptrdiff_t fntrace_query_stages(struct fntrace_query *query, const char *const **names)
{
    if (!begin_call(query) || !need_periods(query))
        return -1;
    *names = (const char *const *)query->periods.stages->pdata;
    return query->periods.stages->len;
}

struct sampling {
    struct sink sink;
    const struct catalog *catalog;
    const char *name;
    const GArray *steps; /* or NULL */
    const struct trace *trace;
    uint64_t from_ns, to_ns;
    GArray *samples;
    bool is_known;
};

static void begin_track(struct sink *sink, const struct track *track)
{
    struct sampling *sampling = (struct sampling *)sink;
    if (sampling->steps && sampling->trace != track->trace) {
        sampling->from_ns = UINT64_MAX;
        sampling->to_ns = 0;
        for (unsigned i = 0; i < sampling->steps->len; i++) {
            const struct step *step = &g_array_index(sampling->steps, struct step, i);
            if (step->trace == track->trace) {
                sampling->from_ns = MIN(sampling->from_ns, step->start_ns);
                sampling->to_ns = MAX(sampling->to_ns, step->end_ns);
            }
        }
    }
    sampling->trace = track->trace;
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct sampling *sampling = (struct sampling *)sink;
    if ((detail->kind != DETAIL_GAUGE && detail->kind != DETAIL_COUNTER) ||
        strcmp(catalog_function(sampling->catalog, detail->name)->name, sampling->name) != 0)
        return;
    struct fntrace_sample sample = { (int64_t)sampling->trace->pid, (int64_t)detail->time_ns,
                                     detail->number };
    sampling->is_known = true;
    if (detail->time_ns >= sampling->from_ns && detail->time_ns <= sampling->to_ns)
        g_array_append_val(sampling->samples, sample);
}

static int by_process_and_time(const void *a, const void *b)
{
    const struct fntrace_sample *left = a, *right = b;
    if (left->pid != right->pid)
        return left->pid < right->pid ? -1 : 1;
    return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

ptrdiff_t fntrace_query_samples(struct fntrace_query *query, const char *name,
                                const struct fntrace_range *range,
                                const struct fntrace_sample **samples)
{
    bool by_time = range && range->kind == FNTRACE_BY_TIME;
    g_autoptr(GArray) steps = NULL;
    if (!begin_call(query) || (range && !by_time && !(steps = steps_in(query, range))))
        return -1;
    g_clear_pointer(&query->samples, g_array_unref);
    query->samples = g_array_new(false, false, sizeof(struct fntrace_sample));
    struct sampling sampling = { { begin_track, .take_detail = take_detail },
                                 &query->run.catalog,
                                 name,
                                 steps,
                                 NULL,
                                 by_time ? range->first : 0,
                                 by_time ? range->last : UINT64_MAX,
                                 query->samples,
                                 false };
    if (!run_replay(&query->run, &sampling.sink, &query->error) || !check_whole(query) ||
        !(sampling.is_known || fail(&query->error, "no gauge or counter is named \"%s\"", name)))
        return -1;
    g_array_sort(query->samples, by_process_and_time);
    *samples = (const struct fntrace_sample *)query->samples->data;
    return query->samples->len;
}
