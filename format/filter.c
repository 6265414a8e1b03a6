/* A call is passed on once it is wanted, the selected time has come, and it has lasted long enough.
 * What a dropped call did, its time and its details, falls to the nearest caller that is kept. */
#include "format/filter_state.h"

#include "format/names.h"

void filter_flush(struct filter *filter)
{
    struct sink *next = filter->next;
    if (!filter->has_begun && next->begin_track)
        next->begin_track(next, &filter->track);
    filter->has_begun = filter->selection->has_passed = true;
    if (filter->batched && next->take)
        next->take(next, filter->batch, filter->batched);
    filter->batched = 0;
}

static void pass(struct filter *filter, enum event_kind kind, uint64_t value, uint32_t function,
                 unsigned flags)
{
    if (kind == EVENT_ENTER || kind == EVENT_EXIT)
        value = filter->passed_ns = MAX(filter->passed_ns, value);
    filter->batch[filter->batched++] =
        (struct event){ value, function, (uint8_t)kind, (uint8_t)flags };
    if (filter->batched == FILTER_BATCH_EVENTS)
        filter_flush(filter);
}

static bool matches_any(const struct function *function, char *const *patterns)
{
    while (patterns && *patterns && !name_matches(function, *patterns))
        patterns++;
    return patterns && *patterns;
}

unsigned filter_match(struct filter *filter, uint32_t index)
{
    while (G_UNLIKELY(index >= filter->matches->len))
        g_byte_array_append(filter->matches, &(uint8_t){ 0 }, 1);
    uint8_t *bits = &filter->matches->data[index];
    if (G_UNLIKELY(!*bits)) {
        const struct selection *selection = filter->selection;
        const struct function *function = catalog_function(filter->catalog, index);
        *bits =
            IS_KNOWN |
            (!selection->functions || matches_any(function, selection->functions) ? IS_NAMED : 0) |
            (matches_any(function, selection->under) ? IS_ROOT : 0);
    }
    return *bits;
}

static bool is_picked(const GArray *picks, const struct pick *place)
{
    return bsearch(place, picks->data, picks->len, sizeof *place, pick_compare);
}

void filter_pass_enter(struct filter *filter, struct frame *frame)
{
    frame->is_passed = true;
    pass(filter, EVENT_ENTER, frame->start_ns, frame->function, frame->flags);
    if (frame->held_ns)
        pass(filter, EVENT_SAMPLE, frame->held_ns, 0, 0);
    frame->held_ns = 0;
}

void filter_catch_up(struct filter *filter, uint64_t now_ns)
{
    for (; filter->settled < filter->depth; filter->settled++) {
        struct frame *frame = &filter->frames[filter->settled + 1];
        if (frame->keeper != filter->settled + 1)
            continue;
        if (now_ns - frame->origin_ns < filter->selection->min_ns)
            return;
        filter_pass_enter(filter, frame);
    }
}

/* Time that has no timed call of its own counts only within a quiet one. */
static void add_sample(struct filter *filter, size_t keeper, uint64_t ns)
{
    struct frame *frame = &filter->frames[keeper];
    if (!(frame->flags & CALL_QUIET) || !ns)
        return;
    filter->accounted_ns += ns;
    if (frame->is_passed)
        pass(filter, EVENT_SAMPLE, ns, 0, 0);
    else
        frame->held_ns += ns;
}

static void resume(struct filter *filter, struct frame *frame, bool *was_passed)
{
    const struct frame *piece = &g_array_index(filter->split, struct frame, filter->split->len - 1);
    frame->origin_ns = piece->origin_ns;
    frame->is_picked |= piece->is_picked;
    frame->flags |= piece->flags & CALL_INHERITED;
    *was_passed = piece->is_passed;
    if (!piece->is_passed)
        frame->start_ns = piece->start_ns;
    g_array_set_size(filter->split, filter->split->len - 1);
}

static inline void enter(struct filter *filter, const struct event *event)
{
    const struct selection *selection = filter->selection;
    if (G_UNLIKELY(++filter->depth == filter->capacity))
        filter->frames = g_renew(struct frame, filter->frames, filter->capacity *= 2);
    struct frame *frame = &filter->frames[filter->depth];
    unsigned bits = filter_match(filter, event->function);
    bool was_passed = false;
    filter->place.call++;
    *frame = (struct frame){ event->value,
                             event->value,
                             filter->accounted_ns,
                             .depth = frame[-1].depth,
                             .keeper = frame[-1].keeper,
                             .function = event->function,
                             .flags = event->flags,
                             .is_under = frame[-1].is_under || (bits & IS_ROOT),
                             .is_picked =
                                 selection->calls && is_picked(selection->calls, &filter->place) };
    if (G_UNLIKELY(event->flags & CALL_RESUMED) && filter->split->len)
        resume(filter, frame, &was_passed);
    if (!was_passed)
        frame->flags &= ~CALL_RESUMED;
    frame->is_in_pick = frame[-1].is_in_pick || frame->is_picked;
    if (was_passed || (frame->is_under && frame->is_in_pick && (bits & IS_NAMED) &&
                       frame->depth < selection->depth)) {
        frame->keeper = filter->depth;
        frame->depth++;
    }
    if (filter->window == INSIDE && (was_passed || !selection->min_ns))
        filter_catch_up(filter, UINT64_MAX);
}

static inline void leave(struct filter *filter, uint64_t now_ns, unsigned flags)
{
    struct frame *frame = &filter->frames[filter->depth];
    if (filter->window == INSIDE) {
        filter_catch_up(filter, now_ns);
        /* Once the scope around it has ended, it would be too late to pass on the first piece. */
        if (G_UNLIKELY(flags & CALL_SPLIT) && frame[-1].is_passed)
            filter_catch_up(filter, UINT64_MAX);
        filter->selection->has_clipped |=
            frame->is_passed && filter->selection->has_window &&
            ((flags | frame->flags) & (CALL_CLIPPED | CALL_INHERITED));
        /* Of a quiet function's calls, only those that were seen to last can be counted. */
        if (frame->is_passed && filter->selection->min_ns && frame->flags == CALL_QUIET)
            pass(filter, EVENT_COUNT, 1, frame->function, 0);
        if (frame->is_passed && frame->hooks_ps)
            pass(filter, EVENT_HOOKS, frame->hooks_ps, 0, 0);
        if (!frame->is_passed)
            filter->frames[frame[-1].keeper].hooks_ps +=
                frame->hooks_ps +
                costs_of_event(&filter->costs, &(struct event){ 0, frame->function, EVENT_EXIT,
                                                                (uint8_t)(flags | frame->flags) });
        if (frame->is_passed)
            pass(filter, EVENT_EXIT, now_ns, frame->function,
                 (flags & ~CALL_RESUMED) | frame->flags);
        uint64_t known_ns = filter->accounted_ns - frame->accounted_ns - frame->held_ns;
        uint64_t length_ns =
            frame->flags & CALL_QUIET ? known_ns + frame->held_ns : now_ns - frame->start_ns;
        filter->accounted_ns = frame->accounted_ns + (frame->is_passed ? length_ns : known_ns);
        if (!frame->is_passed)
            add_sample(filter, frame[-1].keeper, length_ns - MIN(length_ns, known_ns));
    }
    if (G_UNLIKELY(flags & CALL_SPLIT))
        g_array_append_val(filter->split, *frame);
    filter->depth--;
    filter->settled = MIN(filter->settled, filter->depth);
}

void filter_move_window(struct filter *filter, uint64_t now_ns, bool begins)
{
    const struct trace *trace = filter->track.trace;
    if (filter->window == BEFORE && now_ns + begins > trace->from_ns) {
        filter->window = INSIDE;
        for (struct frame *frame = filter->frames + 1; frame <= filter->frames + filter->depth;
             frame++) {
            frame->start_ns = frame->origin_ns = trace->from_ns;
            frame->flags |= CALL_INHERITED;
        }
        filter_catch_up(filter, trace->from_ns);
    }
    if (filter->window == INSIDE && G_UNLIKELY(now_ns + begins > trace->to_ns)) {
        while (filter->depth)
            leave(filter, trace->to_ns, CALL_CLIPPED);
        filter->window = AFTER;
    }
}

/* The hooks of calls that are dropped or left out, whose place was sampled. */
static void take_hooks(struct filter *filter, const struct event *event)
{
    struct frame *keeper = &filter->frames[filter->frames[filter->depth].keeper];
    uint64_t hooks_ps = costs_of_event(&filter->costs, event);
    if (keeper->is_passed && hooks_ps)
        pass(filter, EVENT_HOOKS, hooks_ps, 0, CALL_QUIET);
    else
        keeper->hooks_ps += hooks_ps;
}

static void take_count(struct filter *filter, const struct event *event)
{
    const struct selection *selection = filter->selection;
    unsigned bits = filter_match(filter, event->function);
    bool is_kept = event->kind == EVENT_COUNT
                       ? filter->frames[filter->depth].is_passed
                       : (bits & IS_NAMED) && (!selection->under || (bits & IS_ROOT)) &&
                             !selection->calls && selection->depth == SIZE_MAX;
    filter->selection->has_counted = true;
    if (is_kept && !selection->min_ns)
        pass(filter, event->kind, event->value, event->function, 0);
    else
        take_hooks(filter, event);
}

/* Work does not nest, and waits in the first frame for the detail that tells which it is. */
static void take_on_device(struct filter *filter, const struct event *event)
{
    struct frame *frame = &filter->frames[1];
    if (event->kind == EVENT_ENTER)
        *frame = (struct frame){ event->value, .function = event->function, .flags = event->flags };
    else if (filter->depth && frame->is_passed)
        pass(filter, EVENT_EXIT, event->value, frame->function, event->flags);
    filter->depth = event->kind == EVENT_ENTER;
}

static void take(struct sink *sink, const struct event *events, size_t count)
{
    struct filter *filter = (struct filter *)sink;
    for (const struct event *event = events; filter->takes_track && event < events + count;
         event++) {
        if (G_UNLIKELY(event->kind == EVENT_COST)) {
            costs_take(&filter->costs, event);
            if (filter->batched)
                filter_flush(filter);
            filter->next->take(filter->next, event, 1);
            continue;
        }
        if (filter->track.kind == TRACK_DEVICE) {
            take_on_device(filter, event);
            continue;
        }
        if (event_has_time(event))
            filter_move_window(filter, event->value,
                               event->kind == EVENT_ENTER && !(event->flags & CALL_RESUMED));
        if (filter->window == AFTER)
            return;
        if (event->kind == EVENT_ENTER)
            enter(filter, event);
        else if (event->kind == EVENT_EXIT)
            leave(filter, event->value, event->flags);
        else if (filter->window == BEFORE)
            continue;
        else if (event->kind == EVENT_SAMPLE)
            add_sample(filter, filter->frames[filter->depth].keeper, event->value);
        else if (event_has_length(event))
            pass(filter, event->kind, event->value, event->function, 0);
        else if (event->kind == EVENT_HOOKS)
            take_hooks(filter, event);
        else
            take_count(filter, event);
    }
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct filter *filter = (struct filter *)sink;
    const struct selection *selection = filter->selection;
    if (filter->place.trace != track->trace)
        g_byte_array_set_size(filter->work, 0);
    pick_next_track(&filter->place, track);
    struct pick thread = pick_of_track(track);
    filter->track = *track;
    filter->takes_track =
        !selection->tracks || track->kind == TRACK_DEVICE || is_picked(selection->tracks, &thread);
    filter->has_begun = false;
    filter->window = track->trace->from_ns ? BEFORE : INSIDE;
    filter->depth = filter->settled = filter->passed_ns = 0;
    g_array_set_size(filter->split, 0);
}

/* A track that had nothing to pass on is never begun. */
static void end_track(struct sink *sink, const struct track *track)
{
    struct filter *filter = (struct filter *)sink;
    if (filter->batched)
        filter_flush(filter);
    if (filter->has_begun && filter->next->end_track)
        filter->next->end_track(filter->next, track);
}

struct sink *filter_create(struct selection *selection, const struct catalog *catalog,
                           struct sink *next)
{
    struct filter *filter = g_new(struct filter, 1);
    *filter = (struct filter){ .sink = *next,
                               .next = next,
                               .selection = selection,
                               .catalog = catalog,
                               .matches = g_byte_array_new(),
                               .work = g_byte_array_new(),
                               .frames = g_new(struct frame, 64),
                               .capacity = 64,
                               .split = g_array_new(false, false, sizeof(struct frame)) };
    filter->sink.begin_track = begin_track;
    filter->sink.take = take;
    filter->sink.wants_window = selection->has_window && !selection->calls;
    filter->sink.end_track = end_track;
    filter->sink.take_detail = filter_take_detail;
    filter->frames[0] =
        (struct frame){ .is_under = !selection->under, .is_in_pick = !selection->calls };
    return &filter->sink;
}

void filter_destroy(struct sink *sink)
{
    struct filter *filter = (struct filter *)sink;
    g_byte_array_unref(filter->matches);
    g_byte_array_unref(filter->work);
    g_array_unref(filter->split);
    costs_deinit(&filter->costs);
    g_free(filter->frames);
    g_free(filter);
}
