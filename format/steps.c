/* Finds steps by the program's marks, or by the calls of a name. */
#include "format/steps.h"

#include "format/names.h"

#include <inttypes.h>

struct edge {
    enum detail_kind kind;
    uint64_t time_ns, number, epoch;
};

struct finder {
    struct sink sink;
    struct catalog *catalog;
    const char *given_name;
    GArray *steps;
    /* Of the process being read: */
    const struct trace *trace;
    const char *name;
    GArray *edges, *calls;
    GByteArray *matches; /* by catalog index: 0 unknown, 1 no, 2 yes */
    uint64_t first_ns, due_number;
    size_t open;
    struct step current;
    bool is_quiet;
};

static bool is_step(struct finder *finder, uint32_t index)
{
    while (finder->matches->len <= index)
        g_byte_array_append(finder->matches, (const unsigned char *)"", 1);
    unsigned char *match = &finder->matches->data[index];
    if (!*match)
        *match = 1 + name_matches(catalog_function(finder->catalog, index), finder->name);
    return *match == 2;
}

static void take_call(struct finder *finder, const struct event *event)
{
    if (event->kind == EVENT_COUNT || event->kind == EVENT_TALLY) {
        finder->is_quiet = true;
    } else if (event->kind == EVENT_ENTER && !(event->flags & CALL_RESUMED) && !finder->open++) {
        finder->current = (struct step){
            finder->trace, finder->due_number, 1, event->value, 0, event->flags & CALL_INHERITED
        };
        finder->due_number = 0;
    } else if (event->kind == EVENT_EXIT && !(event->flags & CALL_SPLIT) && !--finder->open) {
        finder->current.end_ns = event->value;
        finder->current.is_partial |= (event->flags & (CALL_OPEN | CALL_CUT)) != 0;
        g_array_append_val(finder->calls, finder->current);
    }
}

static void take(struct sink *sink, const struct event *events, size_t count)
{
    struct finder *finder = (struct finder *)sink;
    if (event_has_time(events))
        finder->first_ns = MIN(finder->first_ns, events->value);
    for (const struct event *event = events; finder->name && event < events + count; event++) {
        if (event->kind != EVENT_SAMPLE && !event_has_length(event) &&
            is_step(finder, event->function))
            take_call(finder, event);
    }
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct finder *finder = (struct finder *)sink;
    if (detail->kind < DETAIL_STEP_END || detail->kind > DETAIL_STEP_BEGIN)
        return;
    struct edge edge = { detail->kind, detail->time_ns, detail->step.number, detail->step.epoch };
    g_array_append_val(finder->edges, edge);
    finder->first_ns = MIN(finder->first_ns, detail->time_ns);
    if (detail->kind == DETAIL_STEP_BEGIN && !finder->given_name)
        finder->due_number = detail->step.number;
}

static int edge_by_time(const void *a, const void *b)
{
    const struct edge *left = a, *right = b;
    return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

static int step_by_time(const void *a, const void *b)
{
    const struct step *left = a, *right = b;
    return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

/* A step begins where the one before it, or the epoch before it, ended. */
static void add_marked(struct finder *finder)
{
    uint64_t start_ns = finder->first_ns, next = 0;
    for (unsigned i = 0; i < finder->edges->len; i++) {
        const struct edge *edge = &g_array_index(finder->edges, struct edge, i);
        struct step step = { finder->trace, edge->number,  edge->epoch,
                             start_ns,      edge->time_ns, edge->number != next };
        if (edge->kind == DETAIL_STEP_END)
            g_array_append_val(finder->steps, step);
        start_ns = edge->time_ns;
        next = edge->number + (edge->kind != DETAIL_STEP_BEGIN);
    }
}

static void add_named(struct finder *finder)
{
    const struct edge *edges = (const struct edge *)finder->edges->data;
    uint64_t number = 0, epoch = 1;
    g_array_sort(finder->calls, step_by_time);
    for (unsigned i = 0, at = 0; i < finder->calls->len; i++) {
        struct step step = g_array_index(finder->calls, struct step, i);
        for (; at < finder->edges->len && edges[at].time_ns <= step.start_ns; at++)
            epoch = edges[at].epoch + (edges[at].kind == DETAIL_EPOCH_END);
        step.number = number = step.number ? step.number : number + 1;
        step.epoch = epoch;
        g_array_append_val(finder->steps, step);
    }
}

static void end_process(struct finder *finder)
{
    g_array_sort(finder->edges, edge_by_time);
    (finder->name ? add_named : add_marked)(finder);
    finder->edges->len = finder->calls->len = finder->matches->len = 0;
    finder->first_ns = UINT64_MAX;
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct finder *finder = (struct finder *)sink;
    if (finder->trace == track->trace)
        return;
    end_process(finder);
    finder->trace = track->trace;
    finder->name = finder->given_name ?: facts_label(&track->trace->facts, "step", 0);
}

GArray *steps_find(struct run *run, const char *name, GError **error)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct step));
    g_autoptr(GArray) edges = g_array_new(false, false, sizeof(struct edge));
    g_autoptr(GByteArray) matches = g_byte_array_new();
    struct finder finder = { { begin_track, take, .take_detail = take_detail },
                             &run->catalog,
                             name,
                             steps,
                             .edges = edges,
                             .calls = calls,
                             .matches = matches };
    /* Steps are those of the whole run, whatever part of it is looked at. */
    if (!run_replay_whole(run, &finder.sink, error))
        return NULL;
    end_process(&finder);
    if (finder.is_quiet)
        (void)fail(error,
                   "not every call of %s was timed, since it is cheap. Record with "
                   "TRACE_STEP set to it, or with TRACE_LEVEL=3",
                   finder.name);
    else if (!steps->len && finder.name)
        (void)fail(error, "there are no steps: no function, scope or NVTX range is named \"%s\"",
                   finder.name);
    else if (!steps->len)
        (void)fail(error, "the trace has no steps. Name a function, scope or NVTX range with "
                          "--step-name, or mark them with FNTRACE_STEP()");
    return steps->len && !finder.is_quiet ? g_steal_pointer(&steps) : NULL;
}

static bool parse_range(const char *text, uint64_t *first, uint64_t *last)
{
    g_auto(GStrv) parts = g_strsplit(text, "-", 2);
    *first = 0;
    *last = UINT64_MAX;
    if (!parts[0])
        return false;
    const char *from = g_strstrip(parts[0]), *to = parts[1] ? g_strstrip(parts[1]) : from;
    return (*from || *to) &&
           (!*from || g_ascii_string_to_unsigned(from, 10, 0, UINT64_MAX, first, NULL)) &&
           (!*to || g_ascii_string_to_unsigned(to, 10, *first, UINT64_MAX, last, NULL));
}

bool steps_keep(GArray *steps, bool by_epoch, uint64_t first, uint64_t last, GError **error)
{
    const char *what = by_epoch ? "epoch" : "step";
    struct step *all = (struct step *)steps->data;
    uint64_t least = UINT64_MAX, most = 0;
    unsigned kept = 0;
    for (unsigned i = 0; i < steps->len; i++) {
        uint64_t number = by_epoch ? all[i].epoch : all[i].number;
        least = MIN(least, number);
        most = MAX(most, number);
        if (number >= first && number <= last)
            all[kept++] = all[i];
    }
    if (!kept)
        return fail(error, "no %s is in that range; there are %ss %" PRIu64 "-%" PRIu64, what, what,
                    least, most);
    g_array_set_size(steps, kept);
    return true;
}

bool steps_keep_within(GArray *steps, const struct run *run, uint64_t from_ns, uint64_t to_ns,
                       GError **error)
{
    struct step *all = (struct step *)steps->data;
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    unsigned kept = 0;
    for (unsigned i = 0; i < steps->len; i++) {
        first_ns = MIN(first_ns, all[i].start_ns);
        last_ns = MAX(last_ns, all[i].end_ns);
        if (all[i].start_ns <= to_ns && all[i].end_ns >= from_ns)
            all[kept++] = all[i];
    }
    if (!kept)
        return fail(error, "no step is in that time; they are from %.6fs to %.6fs after the start",
                    (double)(int64_t)(first_ns - run->start_ns) / 1e9,
                    (double)(int64_t)(last_ns - run->start_ns) / 1e9);
    g_array_set_size(steps, kept);
    return true;
}

bool steps_narrow(GArray *steps, bool by_epoch, const char *range, GError **error)
{
    uint64_t first, last;
    if (!parse_range(range, &first, &last))
        return fail_usage(error, "--%s \"%s\" is not valid. Accepted: 7, 3-5, 10- or -4",
                          by_epoch ? "epoch" : "step", range);
    return steps_keep(steps, by_epoch, first, last, error);
}
