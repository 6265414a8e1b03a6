/* Turns a request into a selection, and says what there is when it finds nothing. */
#include "format/selection.h"

#include "format/moments.h"
#include "format/names.h"
#include "format/steps.h"

#define LISTED_LIMIT 8

static bool has_name(const struct catalog *catalog, unsigned first, const char *pattern)
{
    while (first < catalog->functions->len &&
           !name_matches(catalog_function(catalog, first), pattern))
        first++;
    return first < catalog->functions->len;
}

static void pass_over(struct sink *sink, const struct detail *detail)
{
    (void)sink, (void)detail;
}

bool run_check_name(struct run *run, const char *pattern, GError **error)
{
    unsigned known = run->catalog.functions->len;
    if (has_name(&run->catalog, 0, pattern))
        return true;
    if (!run_replay(run, &(struct sink){ .take_detail = pass_over }, error))
        return false;
    if (has_name(&run->catalog, known, pattern))
        return true;
    g_autofree char *meant = name_suggest(&run->catalog, pattern);
    return meant ? fail(error, "nothing in the trace is named %s. Did you mean %s?", pattern, meant)
                 : fail(error,
                        "nothing in the trace is named %s; `trace-view summary --top 0` lists the "
                        "names",
                        pattern);
}

static bool check_names(struct run *run, char *const *patterns, GError **error)
{
    while (patterns && *patterns && run_check_name(run, *patterns, error))
        patterns++;
    return !patterns || !*patterns;
}

/* No list is a list of all. */
static bool is_listed(char *const *list, int64_t number, const char *name)
{
    g_autofree char *digits = g_strdup_printf("%" G_GINT64_FORMAT, number);
    while (list && *list && strcmp(*list, digits) != 0 &&
           !(name && g_pattern_match_simple(*list, name)))
        list++;
    return !list || *list;
}

static bool is_requested(const struct selection_request *request, const struct trace *trace)
{
    return is_listed(request->processes, (int64_t)trace->pid, trace->program) &&
           is_listed(request->ranks, trace->rank, NULL);
}

static bool select_processes(struct run *run, const struct selection_request *request,
                             GError **error)
{
    g_autoptr(GString) list = g_string_new("");
    bool found = false;
    for (unsigned i = 0; i < run->traces->len; i++) {
        const struct trace *trace = run_trace(run, i);
        found = found || is_requested(request, trace);
        if (i < LISTED_LIMIT || i + 1 == run->traces->len) {
            g_string_append_printf(list, "%s%" G_GUINT64_FORMAT " (%s",
                                   i > LISTED_LIMIT ? ", ..., "
                                   : i              ? ", "
                                                    : "",
                                   trace->pid, trace->program);
            if (trace->rank >= 0)
                g_string_append_printf(list, ", rank %" G_GINT64_FORMAT, trace->rank);
            g_string_append_c(list, ')');
        }
    }
    if (!found)
        return fail(error, "there is no such %s. The run has: %s",
                    request->ranks ? "rank" : "process", list->str);
    for (unsigned i = run->traces->len; i-- > 0;) {
        if (!is_requested(request, run_trace(run, i)))
            g_ptr_array_remove_index(run->traces, i);
    }
    return true;
}

static bool fail_for_time(struct run *run, uint64_t first_ns, uint64_t last_ns, GError **error)
{
    g_autofree char *first = moment_text(run, first_ns), *last = moment_text(run, last_ns);
    return fail(error,
                "the trace does not reach into that time. It goes from %.6fs to %.6fs (%s to %s)",
                (double)(first_ns - run->start_ns) / 1e9, (double)(last_ns - run->start_ns) / 1e9,
                first, last);
}

static GArray *find_steps(struct run *run, const struct selection_request *request, GError **error)
{
    g_autoptr(GArray) steps = steps_find(run, request->step_name, error);
    return steps && (!request->epochs || steps_narrow(steps, true, request->epochs, error)) &&
                   (!request->steps || steps_narrow(steps, false, request->steps, error))
               ? g_steal_pointer(&steps)
               : NULL;
}

/* A process with none of those steps, such as a loader, gets the time of all that have them. */
static bool select_steps(struct run *run, const struct selection_request *request, GError **error)
{
    g_autoptr(GArray) steps = find_steps(run, request, error);
    if (!steps)
        return false;
    const struct step *step = (const struct step *)steps->data, *end = step + steps->len;
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    for (const struct step *one = step; one < end; one++) {
        first_ns = MIN(first_ns, one->start_ns);
        last_ns = MAX(last_ns, one->end_ns);
    }
    for (unsigned i = 0; i < run->traces->len; i++) {
        struct trace *trace = run_trace(run, i);
        bool has_steps = step < end && step->trace == trace;
        trace->from_ns = has_steps ? step->start_ns : first_ns;
        trace->to_ns = has_steps ? step->end_ns : last_ns;
        for (; step < end && step->trace == trace; step++)
            trace->to_ns = MAX(trace->to_ns, step->end_ns);
    }
    return true;
}

static bool select_time(struct run *run, const struct selection_request *request, GError **error)
{
    uint64_t from_ns = 0, to_ns = UINT64_MAX, first_ns = UINT64_MAX, last_ns = 0;
    if ((request->from && !moment_parse(run, "--from", request->from, &from_ns, error)) ||
        (request->to && !moment_parse(run, "--to", request->to, &to_ns, error)))
        return false;
    if (from_ns >= to_ns)
        return fail_usage(error, "--to must be later than --from");
    for (unsigned i = 0; i < run->traces->len; i++) {
        struct trace *trace = run_trace(run, i);
        if (!trace_reopen(trace, error))
            return false;
        first_ns = MIN(first_ns, trace->start_ns + trace->shift_ns);
        last_ns = MAX(last_ns, MAX(trace_end_ns(trace), trace->start_ns) + trace->shift_ns);
        trace_close(trace);
        trace->from_ns = MAX(trace->from_ns, from_ns);
        trace->to_ns = MAX(trace->from_ns, MIN(trace->to_ns, to_ns));
    }
    return (from_ns <= last_ns && to_ns > first_ns) || fail_for_time(run, first_ns, last_ns, error);
}

void selection_destroy(struct selection *selection)
{
    g_clear_pointer(&selection->tracks, g_array_unref);
    g_clear_pointer(&selection->calls, g_array_unref);
    g_strfreev(selection->functions);
    g_strfreev(selection->under);
    g_free(selection);
}

/* The replays that look ahead see all of the processes that are left. */
static bool fill(struct selection *selection, struct run *run,
                 const struct selection_request *request, GError **error)
{
    if (request->depth < 0)
        return fail_usage(error, "--depth takes a number from 1 up");
    return (!request->min_duration ||
            duration_parse("--min-duration", request->min_duration, &selection->min_ns, error)) &&
           select_processes(run, request, error) && check_names(run, request->functions, error) &&
           check_names(run, request->under, error) &&
           (!(request->steps || request->epochs) || select_steps(run, request, error)) &&
           (!(request->from || request->to) || select_time(run, request, error)) &&
           (!request->threads ||
            (selection->tracks = picks_of_threads(run, request->threads, error))) &&
           (!request->where || (selection->calls = picks_of_argument(run, request->where, error)));
}

bool run_select(struct run *run, const struct selection_request *request, GError **error)
{
    struct selection *selection = g_new(struct selection, 1);
    *selection = (struct selection){
        .has_window = request->from || request->to || request->steps || request->epochs,
        .is_whole_steps = (request->steps || request->epochs) && !request->step_name &&
                          !request->from && !request->to,
        .functions = g_strdupv(request->functions),
        .under = g_strdupv(request->under),
        .depth = request->depth > 0 ? (size_t)request->depth : SIZE_MAX,
    };
    bool filled = fill(selection, run, request, error);
    if (filled && (selection->has_window || selection->tracks || request->depth ||
                   selection_picks_calls(selection)))
        run->selection = selection;
    else
        selection_destroy(selection);
    return filled;
}
