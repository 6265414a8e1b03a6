/* Shares off-CPU time out among calls, draws it beside them, and says what is missing of it. */
#include "tools/view/off_cpu.h"

#include "format/categories.h"
#include "tools/view/words.h"

#define INSIST " (to insist, name `waits` in a TRACE_FILTER without `all`)"

static bool is_edge(const struct event *event)
{
    return event->kind == EVENT_ENTER || event->kind == EVENT_EXIT;
}

static void give_until(struct off_cpu_meter *meter, struct off_cpu *owner, uint64_t now_ns)
{
    struct stretch *stretch = &meter->stretch;
    while (owner && meter->last_ns < now_ns) {
        stretch_seek(stretch, meter->last_ns);
        uint64_t length_ns = MIN(stretch->end_ns, now_ns) - meter->last_ns;
        owner->blocked_ns += stretch->state == THREAD_BLOCKED ? length_ns : 0;
        owner->preempted_ns += stretch->state == THREAD_PREEMPTED ? length_ns : 0;
        owner->is_partial |= stretch->state == THREAD_UNKNOWN;
        meter->last_ns += length_ns;
    }
    meter->last_ns = now_ns;
    stretch_seek(stretch, now_ns);
}

size_t off_cpu_measure(struct off_cpu_meter *meter, struct off_cpu *innermost,
                       const struct event *events, size_t count)
{
    size_t first = 0, last = count - 1;
    while (first < count && !is_edge(&events[first]))
        first++;
    if (first == count)
        return count;
    give_until(meter, innermost, events[first].value);
    if (stretch_is_off_cpu(&meter->stretch))
        return first + 1;

    while (!is_edge(&events[last]))
        last--;
    if (events[last].value > meter->stretch.end_ns) {
        last = first;
        for (size_t i = first; !is_edge(&events[i]) || events[i].value <= meter->stretch.end_ns;
             i++)
            last = is_edge(&events[i]) ? i : last;
    }
    meter->last_ns = events[last].value;
    return last + 1;
}

void off_cpu_merge(struct off_cpu *sum, const struct off_cpu *part)
{
    sum->blocked_ns += part->blocked_ns;
    sum->preempted_ns += part->preempted_ns;
    sum->is_partial |= part->is_partial;
}

bool off_cpu_is_recorded(const struct run *run)
{
    for (unsigned i = 0; i < run->traces->len; i++) {
        if (run_trace(run, i)->status.switch_lane)
            return true;
    }
    return false;
}

static void add_cause(GString *text, uint32_t cause)
{
    if (cause == UNWATCHED_SECCOMP)
        g_string_append(text, "a seccomp filter might kill the program for perf_event_open" INSIST);
    else if (cause == UNWATCHED_TOO_BUSY)
        g_string_append(text, "watching over 20,000 switches a second would slow them" INSIST);
    else if (cause == UNWATCHED_NO_ROOM)
        g_string_append(text, "too little memory may be locked (ulimit -l)");
    else
        g_string_append_printf(text, "the kernel refused perf_event_open or its buffer (%s)",
                               g_strerror((int)cause));
}

char *off_cpu_describe(const struct trace *trace)
{
    const struct status *status = &trace->status;
    if (!(status->filter_ever & CATEGORY_WAITS))
        return NULL;
    GString *text = g_string_new(status->switch_lane ? "recorded" : "not recorded: ");
    if (status->switch_lane && status->unwatched_threads)
        g_string_append_printf(text, ", but %s threads were not always watched: ",
                               words_count(status->unwatched_threads).text);
    if (status->unwatched_threads)
        add_cause(text, status->unwatched_cause);
    else if (!status->switch_lane)
        g_string_append(text, status->sampler_failed ? "the sampler could not start"
                                                     : "that begins after the first 100 ms");
    if (status->switch_overflows || status->lost_switches)
        g_string_append_printf(
            text, "; buffers were full %s times, and at least %s records are lost",
            words_count(status->switch_overflows).text, words_count(status->lost_switches).text);
    if (!status->switch_lane && status->unwatched_threads)
        g_string_append(text, ". `trace-run --waits` needs no such right");
    return g_string_free(text, false);
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct off_cpu_tracks *tracks = (struct off_cpu_tracks *)sink;
    tracks->first_ns = UINT64_MAX;
    tracks->last_ns = 0;
    tracks->next->begin_track(tracks->next, track);
}

static void take(struct sink *sink, const struct event *events, size_t count)
{
    struct off_cpu_tracks *tracks = (struct off_cpu_tracks *)sink;
    for (size_t i = 0; i < count && tracks->first_ns == UINT64_MAX; i++)
        tracks->first_ns = is_edge(&events[i]) ? events[i].value : UINT64_MAX;
    size_t end = count;
    while (end && !is_edge(&events[end - 1]))
        end--;
    tracks->last_ns = end ? events[end - 1].value : tracks->last_ns;
    tracks->next->take(tracks->next, events, count);
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct sink *next = ((struct off_cpu_tracks *)sink)->next;
    next->take_detail(next, detail);
}

static void give_track(struct off_cpu_tracks *tracks, const struct track *thread)
{
    struct sink *next = tracks->next;
    g_autofree char *name = words_track(thread);
    g_autofree char *label = g_strdup_printf("%s %u (off CPU)", name, thread->tid);
    struct track track = { thread->trace, TRACK_OFF_CPU, thread->serial, thread->tid,
                           .label = label };
    struct stretch stretch = stretch_first(thread);
    uint32_t blocked = 0, preempted = 0;
    for (uint64_t ns = tracks->first_ns; ns < tracks->last_ns; ns = stretch.end_ns) {
        stretch_seek(&stretch, ns);
        if (!stretch_is_off_cpu(&stretch))
            continue;
        if (!blocked) {
            blocked = catalog_add_name(tracks->catalog, NAME_LABEL, "blocked", "off-cpu")->index;
            preempted =
                catalog_add_name(tracks->catalog, NAME_LABEL, "preempted", "off-cpu")->index;
            next->begin_track(next, &track);
        }
        uint32_t state = stretch.state == THREAD_BLOCKED ? blocked : preempted;
        struct event ends[] = { { ns, state, EVENT_ENTER, 0 },
                                { MIN(stretch.end_ns, tracks->last_ns), state, EVENT_EXIT, 0 } };
        next->take(next, ends, G_N_ELEMENTS(ends));
    }
    if (blocked && next->end_track)
        next->end_track(next, &track);
}

static void end_track(struct sink *sink, const struct track *track)
{
    struct off_cpu_tracks *tracks = (struct off_cpu_tracks *)sink;
    if (tracks->next->end_track)
        tracks->next->end_track(tracks->next, track);
    if (track->trace->switches)
        give_track(tracks, track);
}

struct sink *off_cpu_tracks_init(struct off_cpu_tracks *tracks, struct catalog *catalog,
                                 struct sink *next)
{
    *tracks = (struct off_cpu_tracks){ *next, next, .catalog = catalog };
    tracks->sink.begin_track = begin_track;
    tracks->sink.take = take;
    tracks->sink.end_track = end_track;
    tracks->sink.take_detail = next->take_detail ? take_detail : NULL;
    tracks->sink.wants_switches = true;
    return &tracks->sink;
}
