/* The sink that fills a profile. */
#include "tools/view/profile.h"

#include "format/costs.h"
#include "format/work.h"
#include "tools/view/relay.h"
#include "tools/view/shares.h"

/* Most calls need only the members up to `is_rare`. The others are 0 in a frame that is not in use.
 */
struct frame {
    uint64_t start_ns;
    uint64_t timed_ns;               /* in the nearest timed calls below */
    uint64_t hooks_ps, childrens_ps; /* added by all hooks below, and by those of its children */
    uint32_t row, function;
    bool is_rare; /* it uses the others */
    bool is_quiet, has_quiet_child;
    uint32_t anchor;             /* of a quiet call: the row of the nearest timed one */
    uint64_t earlier_ns;         /* in the earlier pieces of a split call */
    uint64_t sampled_ns, own_ns; /* samples below with no timed call between; of them, here */
    uint64_t gpu_ns;             /* launched below */
    struct blur below;           /* what sampling adds to the row's `total` */
};

struct by_function {
    uint32_t row;    /* its group; by path, where calls of an unknown path are counted */
    uint64_t placed; /* quiet calls seen on their paths, ahead of their count */
};

struct builder {
    struct sink sink;
    struct profile *profile;
    struct catalog *catalog;
    struct frame *frames, *top, *end; /* frames[0] is no call */
    GHashTable *shares;
    GArray *split_ns; /* the lengths so far of the calls that are about to resume */
    struct by_function *functions;
    uint32_t function_count;
    struct track track;
    struct off_cpu_meter meter;
    struct costs costs;
    struct relay relay;
};

static void follow_catalog(struct builder *builder)
{
    struct profile *profile = builder->profile;
    uint32_t count = builder->catalog->functions->len;
    if (count == builder->function_count)
        return;
    relay_drain(&builder->relay);
    builder->functions =
        g_renew(struct by_function, builder->functions, 1UL << g_bit_storage(count));
    for (uint32_t i = builder->function_count; i < count; i++)
        builder->functions[i] = (struct by_function){
            .row = profile->paths ? PATH_ROOT
                   : profile->group_of
                       ? profile->group_of(profile, catalog_function(builder->catalog, i))
                       : i
        };
    builder->function_count = count;
}

static inline struct row *row_at(struct profile *profile, uint32_t index)
{
    return G_LIKELY(index < profile->row_count && profile->rows[index].seen)
               ? &profile->rows[index]
               : profile_row(profile, index);
}

static inline uint32_t path_row(struct builder *builder, const struct frame *caller,
                                uint32_t function)
{
    struct paths *paths = builder->profile->paths;
    uint32_t parent = caller->row;
    if (G_UNLIKELY(caller - builder->frames > PATH_DEPTH_LIMIT + 1)) {
        paths->too_deep = true;
        parent = paths_child(paths, builder->frames[PATH_DEPTH_LIMIT].row, PATH_ELISION);
        parent = paths_child(paths, parent, caller->function);
    }
    return builder->functions[function].row = paths_child(paths, parent, function);
}

static void enter_flagged(struct builder *builder, struct frame *frame, const struct event *event)
{
    GArray *split_ns = builder->split_ns;
    frame->is_quiet = event->flags & CALL_QUIET;
    frame->is_rare = true;
    frame->anchor = frame[-1].is_quiet ? frame[-1].anchor : frame[-1].row;
    if (event->flags == CALL_QUIET && builder->profile->paths) {
        builder->profile->rows[frame->row].quiet_calls++;
        builder->functions[event->function].placed++;
    }
    if ((event->flags & CALL_RESUMED) && split_ns->len) {
        frame->earlier_ns = g_array_index(split_ns, uint64_t, split_ns->len - 1);
        g_array_set_size(split_ns, split_ns->len - 1);
    }
}

static inline void add_call(struct row *row, uint64_t length_ns, bool keeps_lengths)
{
    row->timed_calls++;
    row->timed_ns += length_ns;
    if (G_UNLIKELY(length_ns < row->min_ns || length_ns > row->max_ns)) {
        row->min_ns = MIN(row->min_ns, length_ns);
        row->max_ns = MAX(row->max_ns, length_ns);
        row->has_length = true;
    }
    if (keeps_lengths)
        histogram_add(&row->lengths, length_ns);
}

static inline void add_time(struct frame *frame, struct row *row, uint64_t length_ns)
{
    row->total_ns += row->open ? 0 : length_ns;
    row->self_ns += length_ns - frame->timed_ns;
    frame[-1].timed_ns += length_ns;
}

/* Half of what a call's hooks add falls inside it, and half to its caller. */
static inline void add_hooks(struct frame *frame, struct row *row, uint64_t own_ps)
{
    uint64_t within_ps = frame->hooks_ps + own_ps / 2;
    row->total_ps += row->open ? 0 : within_ps;
    row->self_ps += (frame->childrens_ps + own_ps) / 2;
    frame[-1].hooks_ps += frame->hooks_ps + own_ps;
    frame[-1].childrens_ps += own_ps;
}

static void leave_flagged(struct builder *builder, struct frame *frame, const struct event *event)
{
    struct row *row = &builder->profile->rows[frame->row];
    uint64_t length_ns = event->value - frame->start_ns, whole_ns = frame->earlier_ns + length_ns;
    /* A signal track repeats the interrupted calls, whose time their own track has. */
    if ((event->flags & CALL_INHERITED) && builder->track.kind == TRACK_SIGNAL)
        return;
    row->has_length = true;
    row->unfinished_calls += (event->flags & (CALL_OPEN | CALL_CUT | CALL_CLIPPED)) != 0;
    row->unwound_calls += (event->flags & CALL_UNWOUND) != 0;
    row->is_cut |= (event->flags & CALL_CUT) != 0;
    row->max_ns = MAX(row->max_ns, whole_ns);
    if (event->flags & CALL_SPLIT)
        g_array_append_val(builder->split_ns, whole_ns);
    if (!(event->flags & (CALL_QUIET | CALL_INHERITED | CALL_SPLIT)))
        add_call(row, whole_ns, !builder->profile->paths);
    if (!(event->flags & CALL_QUIET)) {
        add_time(frame, row, length_ns);
        row->sampled_ns += frame->sampled_ns;
        row->has_quiet_child |= frame->has_quiet_child;
        return;
    }
    row->has_quiet = frame[-1].has_quiet_child = frame[-1].is_rare = true;
    row->total_ns += row->open ? 0 : frame->timed_ns;
    frame[-1].timed_ns += frame->timed_ns;
    frame[-1].sampled_ns += frame->sampled_ns;
    if (frame->sampled_ns)
        shares_add(builder->shares, frame->anchor, frame->row, row->open ? 0 : frame->sampled_ns,
                   frame->own_ns);
}

static void leave_rare(struct builder *builder, struct frame *frame, const struct event *event)
{
    struct row *row = &builder->profile->rows[frame->row];
    leave_flagged(builder, frame, event);
    add_hooks(frame, row, costs_of_event(&builder->costs, event));
    if (!row->open)
        blur_add(&row->total, &(struct blur){ 0, frame->below.hooks_squares,
                                              frame->is_quiet ? frame->below.sample_squares : 0 });
    /* A timed call's length is measured, and the samples in it only blur its self time. */
    if (!frame->is_quiet)
        row->self.sample_squares += frame->below.sample_squares;
    frame->below.sample_squares *= frame->is_quiet;
    blur_add(&frame[-1].below, &frame->below);
    frame[-1].is_rare |= frame->below.hooks_squares > 0;
    if (frame->gpu_ns && !builder->profile->paths) {
        row->gpu_ns += row->open ? 0 : frame->gpu_ns;
        frame[-1].gpu_ns += frame->gpu_ns;
        frame[-1].is_rare = true;
    }
    *frame = (struct frame){ 0 };
}

static double square_ns(uint64_t ps)
{
    return (double)ps * (double)ps / 1e6;
}

/* They lie within the frame, and `own_ps` of them in its self time. */
static void place_hooks(struct builder *builder, struct frame *frame, uint64_t all_ps,
                        uint64_t own_ps, bool is_sampled)
{
    if (frame == builder->frames)
        return;
    struct row *row = &builder->profile->rows[frame->row];
    frame->hooks_ps += all_ps;
    row->self_ps += own_ps;
    frame->below.hooks_squares += is_sampled ? square_ns(all_ps) : 0;
    row->self.hooks_squares += is_sampled ? square_ns(own_ps) : 0;
    frame->is_rare |= is_sampled;
}

static void sample(struct builder *builder, struct frame *top, uint64_t ns)
{
    /* The innermost call is quiet, unless it was passed over. */
    if (!top->is_quiet || top == builder->frames)
        return;
    top->own_ns += ns;
    top->sampled_ns += ns;
    top->below.sample_squares += (double)ns * (double)ns;
    builder->profile->rows[top->row].self.sample_squares += (double)ns * (double)ns;
}

static void count(struct builder *builder, struct frame *top, const struct event *event)
{
    uint64_t hooks_ps = costs_of_event(&builder->costs, event);
    struct paths *paths = builder->profile->paths;
    struct by_function *function = &builder->functions[event->function];
    uint32_t index = function->row;
    if (index == GROUP_NONE) {
        place_hooks(builder, top, hooks_ps, hooks_ps, true);
        return;
    }
    if (paths && index == PATH_ROOT)
        index = paths_child(paths, paths_child(paths, PATH_ROOT, PATH_ELISION), event->function);
    uint64_t placed = MIN(function->placed, event->value);
    function->placed -= placed;
    struct row *row = row_at(builder->profile, index);
    row->quiet_calls += event->value - placed;
    row->has_quiet = true;
    if (top == builder->frames)
        return;
    bool has_path = event->kind == EVENT_COUNT;
    place_hooks(builder, top - has_path, hooks_ps, has_path ? hooks_ps / 2 : 0, true);
    row->self_ps += hooks_ps / 2;
    row->total_ps += row->open > has_path ? 0 : hooks_ps / 2;
    row->self.hooks_squares += paths ? square_ns(hooks_ps / 2) : 0;
}

static void take_seldom(struct builder *builder, struct frame *top, const struct event *event)
{
    uint64_t hooks_ps = costs_of_event(&builder->costs, event);
    if (event->kind == EVENT_SAMPLE) {
        sample(builder, top, event->value);
    } else if (event->kind == EVENT_STALL) {
        builder->profile->stalls++;
        builder->profile->stalled_ns += event_length_ns(event);
    } else if (event->kind == EVENT_COUNT || event->kind == EVENT_TALLY) {
        count(builder, top, event);
    } else if (builder->sink.wants_costs && event->kind == EVENT_COST) {
        costs_take(&builder->costs, event);
    } else if (builder->sink.wants_costs) {
        place_hooks(builder, top, hooks_ps, hooks_ps, event->flags & CALL_QUIET);
    }
}

static struct frame *grow_frames(struct builder *builder)
{
    size_t depth = (size_t)(builder->end - builder->frames);
    builder->frames = g_renew(struct frame, builder->frames, 2 * depth);
    builder->end = builder->frames + 2 * depth;
    memset(builder->frames + depth, 0, depth * sizeof *builder->frames);
    return builder->frames + depth;
}

/* Compiled for each use, since it runs for every event. */
__attribute__((always_inline)) static inline void
take_events(struct builder *builder, const struct event *events, size_t event_count, bool by_path)
{
    struct profile *profile = builder->profile;
    const struct by_function *functions = builder->functions;
    struct frame *top = builder->top;
    for (const struct event *event = events; event < events + event_count; event++) {
        if (event->kind == EVENT_ENTER) {
            uint32_t index =
                by_path ? path_row(builder, top, event->function) : functions[event->function].row;
            if (!by_path && G_UNLIKELY(index == GROUP_NONE))
                continue;
            if (G_UNLIKELY(++top == builder->end))
                top = grow_frames(builder);
            top->start_ns = event->value;
            top->timed_ns = top->hooks_ps = top->childrens_ps = 0;
            top->row = index;
            top->function = event->function;
            row_at(profile, index)->open++;
            if (G_UNLIKELY(event->flags))
                enter_flagged(builder, top, event);
        } else if (G_LIKELY(event->kind == EVENT_EXIT)) {
            if (!by_path && G_UNLIKELY(top->function != event->function)) {
                uint64_t hooks_ps = costs_of_event(&builder->costs, event);
                place_hooks(builder, top, hooks_ps, hooks_ps, false);
                continue;
            }
            struct row *row = &profile->rows[top->row];
            uint64_t length_ns = event->value - top->start_ns;
            row->open--;
            if (G_UNLIKELY(event->flags | top->is_rare)) {
                leave_rare(builder, top, event);
            } else {
                add_time(top, row, length_ns);
                add_call(row, length_ns, !by_path);
                add_hooks(top, row, costs_of_call(&builder->costs, event->function, true));
            }
            top--;
        } else {
            take_seldom(builder, top, event);
        }
    }
    builder->top = top;
}

/* Takes them in runs, between which the innermost call may have been off the CPU. */
static void take_metered(struct builder *builder, const struct event *events, size_t event_count)
{
    struct profile *profile = builder->profile;
    for (const struct event *end = events + event_count; events < end; events += event_count) {
        struct off_cpu *innermost =
            builder->top == builder->frames ? NULL : &profile->rows[builder->top->row].off_cpu;
        event_count = off_cpu_measure(&builder->meter, innermost, events, (size_t)(end - events));
        take_events(builder, events, event_count, false);
        for (size_t i = 0; builder->meter.stretch.state == THREAD_UNKNOWN && i < event_count; i++) {
            uint32_t index = events[i].kind == EVENT_ENTER
                                 ? builder->functions[events[i].function].row
                                 : GROUP_NONE;
            if (index != GROUP_NONE)
                profile->rows[index].off_cpu.is_partial = true;
        }
    }
}

static void take_relayed(void *owner, const struct event *events, size_t event_count)
{
    struct builder *builder = owner;
    if (builder->profile->paths)
        take_events(builder, events, event_count, true);
    else if (builder->profile->wants_off_cpu)
        take_metered(builder, events, event_count);
    else
        take_events(builder, events, event_count, false);
    for (size_t i = 0; builder->track.kind >= TRACK_ACTIVITY && i < event_count; i++) {
        uint32_t index =
            events[i].kind == EVENT_ENTER ? builder->functions[events[i].function].row : GROUP_NONE;
        if (index != GROUP_NONE)
            builder->profile->rows[index].is_aside = true;
    }
}

static void take(struct sink *sink, const struct event *events, size_t event_count)
{
    struct builder *builder = (struct builder *)sink;
    follow_catalog(builder);
    relay_add(&builder->relay, events, event_count);
}

static void take_work(struct builder *builder, const struct work *work)
{
    struct profile *profile = builder->profile;
    uint64_t busy_ns = work_busy_ns(work, builder->catalog);
    relay_drain(&builder->relay);
    struct frame launch = { .row = PATH_ROOT };
    if (profile->paths && builder->top == builder->frames)
        launch.row = paths_child(
            profile->paths, PATH_ROOT,
            catalog_add_name(builder->catalog, NAME_LABEL, "[unknown launch]", NULL)->index);
    follow_catalog(builder);
    uint32_t index = !profile->paths ? builder->functions[work->name].row
                     : launch.row    ? paths_child(profile->paths, launch.row, work->name)
                                     : path_row(builder, builder->top, work->name);
    profile->has_work = true;
    builder->top->gpu_ns += busy_ns;
    builder->top->is_rare = true;
    if (index == GROUP_NONE)
        return;
    struct row *row = row_at(profile, index);
    row->is_work = true;
    row->gpu_ns += busy_ns;
    row->quiet_calls += !work->end_ns;
    if (work->end_ns)
        add_call(row, work->end_ns - work->start_ns, !profile->paths);
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct builder *builder = (struct builder *)sink;
    if (detail->kind == DETAIL_WORK)
        take_work(builder, detail->work.work);
    builder->profile->has_memory |= detail->kind == DETAIL_ALLOCATE;
    builder->profile->has_steps |=
        detail->kind == DETAIL_STEP_END || detail->kind == DETAIL_STEP_BEGIN;
}

static void end_part(struct builder *builder)
{
    struct profile *profile = builder->profile;
    shares_give(builder->shares, profile);
    struct frame *root = builder->frames;
    overhead_remove(profile, root->hooks_ps - root->childrens_ps / 2, &root->below);
    root->hooks_ps = root->childrens_ps = 0;
    root->below = (struct blur){ 0 };
    if (profile->take_part && builder->track.trace) {
        profile->take_part(profile, &builder->track);
        profile_clear(profile);
    }
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct builder *builder = (struct builder *)sink;
    const struct trace *last = builder->track.trace;
    enum profile_part part = builder->profile->part;
    if (last && (part == PART_THREAD || (part == PART_PROCESS && last != track->trace) ||
                 (part == PART_RANK && last->rank != track->trace->rank)))
        end_part(builder);
    builder->track = *track;
    builder->meter = (struct off_cpu_meter){ stretch_first(track), 0 };
    g_array_set_size(builder->split_ns, 0);
}

/* Keeps the track's name until its part ends. */
static void end_track(struct sink *sink, const struct track *track)
{
    struct builder *builder = (struct builder *)sink;
    relay_drain(&builder->relay);
    builder->track = *track;
    if (track->label)
        builder->track.label = g_string_chunk_insert_const(builder->catalog->strings, track->label);
}

struct sink *profile_begin(struct profile *profile, struct catalog *catalog)
{
    struct builder *builder = g_new(struct builder, 1);
    struct frame *frames = g_new0(struct frame, 64);
    *frames = (struct frame){
        .row = PATH_ROOT, .function = UINT32_MAX, .is_quiet = true, .anchor = NO_ANCHOR
    };
    *builder = (struct builder){ { begin_track, take, end_track, .take_detail = take_detail },
                                 profile,
                                 catalog,
                                 frames,
                                 frames,
                                 frames + 64,
                                 .shares = shares_create(),
                                 .split_ns = g_array_new(false, false, sizeof(uint64_t)) };
    profile->used = g_array_new(false, false, sizeof(uint32_t));
    builder->sink.wants_switches = profile->wants_off_cpu;
    relay_init(&builder->relay, take_relayed, builder);
    return &builder->sink;
}

void profile_end(struct sink *sink)
{
    struct builder *builder = (struct builder *)sink;
    struct profile *profile = builder->profile;
    relay_drain(&builder->relay);
    relay_deinit(&builder->relay);
    end_part(builder);
    /* Every node has a row, elisions too. */
    for (uint32_t i = 0; profile->paths && i < profile->paths->count; i++)
        profile_row(profile, i);
    g_hash_table_unref(builder->shares);
    g_array_unref(builder->split_ns);
    costs_deinit(&builder->costs);
    g_free(builder->frames);
    g_free(builder->functions);
    g_free(builder);
}

bool profile_build(struct profile *profile, struct run *run, GError **error)
{
    struct sink *sink = profile_begin(profile, &run->catalog);
    sink->wants_costs = !overhead_is_kept;
    bool done = run_replay(run, sink, error);
    profile_end(sink);
    return done;
}
