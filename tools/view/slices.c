/* Merges short and deep calls into slices, in one pass; and finds the threshold in another. */
#include "tools/view/slices.h"

#include "format/work.h"
#include "tools/view/extras.h"
#include "tools/view/off_cpu.h"
#include "tools/view/words.h"

#include <inttypes.h>

/* Thresholds are the lower bounds of these buckets, eight to each power of two. */
#define BUCKET_BITS 3
#define BUCKETS (64 << BUCKET_BITS)

#define STALL_NAME "[tick stall: slow calls of cheap functions may be missing before here]"
#define DELAY_NAME "[tracer delay: fntrace held thread %" PRIu32 " until here]"

/* The ends of flows take at most this share of the slices. */
#define FLOW_SHARE 4

const char *slice_category(const struct function *function)
{
    if (function->type == NAME_FUNCTION)
        return NULL;
    return function->kind && function->type != NAME_COPY ? function->kind
                                                         : name_type_text(function->type);
}

/* The length of device work that can have an arrow; otherwise 0. */
static uint64_t arrow_weight(const struct detail *detail, const struct catalog *catalog)
{
    return detail->kind == DETAIL_WORK && detail->work.launch_depth &&
                   detail->work.launch_depth < SLICE_DEPTH_LIMIT
               ? work_busy_ns(detail->work.work, catalog)
               : 0;
}

const char *slice_start_doubt(unsigned flags)
{
    return flags & CALL_RESUMED     ? "goes on from an earlier slice: a scope crosses it"
           : flags & CALL_INHERITED ? "began before this track or the selection"
           : flags & CALL_QUIET     ? "began earlier: a cheap function, first seen here"
                                    : NULL;
}

const char *slice_end_doubt(unsigned flags)
{
    return flags & CALL_SPLIT     ? "goes on in a later slice: a scope crosses it"
           : flags & CALL_OPEN    ? "still open where the trace ends"
           : flags & CALL_CLIPPED ? "still open where the selection ends"
           : flags & CALL_CUT     ? "still open at a pause, or where events are missing"
           : flags & CALL_UNWOUND ? "left by an exception or a jump, here or earlier"
                                  : NULL;
}

char *slice_merged_name(const struct catalog *catalog, const struct slice *slice)
{
    struct word calls = words_count(slice->merged);
    const char *kind = slice->is_deep ? "deeper" : "short";
    if (slice->function == FUNCTION_UNKNOWN)
        return g_strdup_printf("[%s %s calls]", calls.text, kind);
    return g_strdup_printf("[%s %s calls] %s", calls.text, kind,
                           catalog_function(catalog, slice->function)->name);
}

static unsigned bucket_of(uint64_t ns)
{
    if (ns < 1 << BUCKET_BITS)
        return (unsigned)ns;
    unsigned shift = 63 - (unsigned)__builtin_clzll(ns) - BUCKET_BITS;
    return (shift << BUCKET_BITS) + (unsigned)(ns >> shift);
}

static uint64_t bucket_floor(unsigned bucket)
{
    if (bucket < 2 << BUCKET_BITS)
        return bucket;
    unsigned shift = (bucket >> BUCKET_BITS) - 1;
    return (uint64_t)(bucket - (shift << BUCKET_BITS)) << shift;
}

/* A call starts a slice at every threshold up to the greatest of: its length, its elder sibling's
 * length, the gap between them and, for a first child, its parent's length. */
struct planner {
    struct sink sink;
    const struct catalog *catalog;
    size_t depth;
    struct {
        uint64_t start_ns, weight_ns, reach_ns, child_end_ns, child_ns;
        bool has_child, is_first;
    } levels[SLICE_DEPTH_LIMIT + 1];
    uint64_t counts[BUCKETS], firsts, flow_ends;
};

static void plan_track(struct sink *sink, const struct track *track)
{
    (void)track;
    ((struct planner *)sink)->levels[0].has_child = false;
}

static void plan_events(struct sink *sink, const struct event *events, size_t count)
{
    struct planner *planner = (struct planner *)sink;
    for (const struct event *event = events; event < events + count; event++) {
        if (event->kind == EVENT_ENTER && ++planner->depth <= SLICE_DEPTH_LIMIT) {
            __auto_type level = &planner->levels[planner->depth];
            level->start_ns = event->value;
            level->is_first = !level[-1].has_child;
            level->reach_ns = MAX(level[-1].child_ns, event->value - level[-1].child_end_ns);
            level->has_child = false;
            level->weight_ns = 0;
            level[-1].has_child = true;
        } else if (event->kind == EVENT_EXIT && planner->depth-- <= SLICE_DEPTH_LIMIT) {
            __auto_type level = &planner->levels[planner->depth + 1];
            uint64_t length_ns = MAX(event->value - level->start_ns, level->weight_ns);
            level[-1].weight_ns = MAX(level[-1].weight_ns, level->weight_ns);
            if (!level->is_first)
                planner->counts[bucket_of(MAX(level->reach_ns, length_ns))]++;
            planner->firsts += level->is_first && !planner->depth;
            planner->counts[bucket_of(length_ns)] += level->has_child;
            level[-1].child_end_ns = event->value;
            level[-1].child_ns = length_ns;
        } else if (event->kind == EVENT_STALL) {
            planner->firsts++;
        } else if (event->kind == EVENT_DELAY && event_length_ns(event) >= LONG_DELAY_NS) {
            planner->counts[bucket_of(event_length_ns(event))]++;
        }
    }
}

static void plan_detail(struct sink *sink, const struct detail *detail)
{
    struct planner *planner = (struct planner *)sink;
    uint64_t *weight_ns = &planner->levels[MIN(planner->depth, SLICE_DEPTH_LIMIT)].weight_ns;
    *weight_ns = MAX(*weight_ns, arrow_weight(detail, planner->catalog));
    planner->flow_ends += detail_is_flow(detail);
}

bool slices_plan(struct run *run, uint64_t budget, struct slice_report *report, GError **error)
{
    report->flow_stride = 1;
    report->point_limit = budget ? budget / run->traces->len + 1 : 0;
    if (!budget)
        return true;
    g_autofree struct planner *planner = g_new0(struct planner, 1);
    planner->sink = (struct sink){ .begin_track = plan_track,
                                   .take = plan_events,
                                   .take_detail = plan_detail,
                                   .wants_devices = true };
    planner->catalog = &run->catalog;
    struct off_cpu_tracks off_cpu;
    if (!run_replay(run, off_cpu_tracks_init(&off_cpu, &run->catalog, &planner->sink), error))
        return false;
    report->flow_stride += planner->flow_ends * FLOW_SHARE / budget;
    planner->firsts += planner->flow_ends / report->flow_stride +
                       (report->flow_stride > 1 ? 2 * run->traces->len : 0);
    unsigned bucket = bucket_of(UINT64_MAX / 2) + 1;
    for (uint64_t slices = planner->firsts; bucket; bucket--) {
        slices += planner->counts[bucket - 1];
        if (planner->counts[bucket - 1] && slices > budget)
            break;
    }
    report->threshold_ns = bucket_floor(bucket);
    return true;
}

/* Neighbouring short calls, not yet written. */
struct burst {
    uint64_t start_ns, end_ns, calls;
    uint32_t function;
    unsigned flags;
    bool is_deep;
};

struct level {
    uint64_t start_ns;
    uint32_t function;
    unsigned flags;
    struct burst burst;          /* of its children */
    GByteArray *burst_arguments; /* those of the burst's first call; may be NULL */
};

struct merger {
    struct sink sink;
    struct timeline *timeline;
    struct slice_report *report;
    size_t depth, begun; /* the calls up to `begun` have proved long, and their slices are open */
    size_t pinned;       /* so have the calls up to here, by the work that the last one launched */
    GArray *arrows;      /* of that call */
    GByteArray *arguments; /* of the call that ends next */
    struct extras *extras;
    const struct catalog *catalog;
    enum track_kind track_kind;
    uint32_t tid;
    const struct trace *trace;
    GError *error;
    struct level levels[SLICE_DEPTH_LIMIT + 1];
};

static void flush(struct merger *merger, struct level *level)
{
    struct burst *burst = &level->burst;
    if (!burst->calls)
        return;
    struct slice_report *report = merger->report;
    struct slice slice = { burst->start_ns,
                           burst->function,
                           burst->calls > 1 ? 0 : burst->flags,
                           burst->calls > 1 ? burst->calls : 0,
                           burst->is_deep,
                           NULL,
                           0 };
    merger->timeline->begin(merger->timeline, &slice);
    merger->timeline->end(merger->timeline, burst->end_ns, slice.flags,
                          level->burst_arguments && !slice.merged
                              ? arguments_in(level->burst_arguments)
                              : (struct arguments){ 0 });
    report->slices++;
    *(slice.is_deep ? &report->deep_calls : &report->short_calls) += slice.merged;
    report->short_slices += slice.merged && !slice.is_deep;
    burst->calls = 0;
}

/* Opens the slices of the calls that have lasted long enough by now. */
static inline void catch_up(struct merger *merger, uint64_t now_ns)
{
    size_t deepest = MIN(merger->depth, SLICE_DEPTH_LIMIT);
    while (merger->begun < deepest && merger->begun < SLICE_DEPTH_LIMIT - 1) {
        struct level *level = &merger->levels[merger->begun + 1];
        if (now_ns - level->start_ns < merger->report->threshold_ns &&
            merger->begun >= merger->pinned)
            return;
        flush(merger, level - 1);
        size_t arrows = merger->begun + 1 == merger->pinned ? merger->arrows->len : 0;
        merger->timeline->begin(
            merger->timeline, &(struct slice){ .time_ns = level->start_ns,
                                               .function = level->function,
                                               .flags = level->flags,
                                               .arrows = (const struct arrow *)merger->arrows->data,
                                               .arrow_count = arrows });
        if (arrows)
            merger->pinned = merger->arrows->len = 0;
        merger->report->slices++;
        merger->begun++;
    }
}

static inline void leave(struct merger *merger, const struct event *event)
{
    struct level *level = &merger->levels[merger->depth];
    if (merger->begun == merger->depth) {
        flush(merger, level);
        merger->timeline->end(merger->timeline, event->value, event->flags,
                              arguments_in(merger->arguments));
        merger->begun--;
        return;
    }
    /* Only at the depth limit can it be long; it is then a slice by itself. */
    uint64_t threshold_ns = merger->report->threshold_ns;
    bool is_long = event->value - level->start_ns >= threshold_ns;
    struct burst *burst = &level[-1].burst;
    if (is_long || level->start_ns - burst->end_ns >= threshold_ns)
        flush(merger, level - 1);
    if (!burst->calls) {
        *burst = (struct burst){ level->start_ns, 0, 0, level->function, event->flags, is_long };
        if (G_UNLIKELY(merger->arguments->len || level[-1].burst_arguments)) {
            GByteArray *spare = level[-1].burst_arguments ?: g_byte_array_new();
            level[-1].burst_arguments = merger->arguments;
            merger->arguments = spare;
        }
    }
    if (burst->function != level->function)
        burst->function = FUNCTION_UNKNOWN;
    burst->end_ns = event->value;
    burst->calls += 1 + level->burst.calls;
    if (is_long)
        flush(merger, level - 1);
}

static void merge_events(struct sink *sink, const struct event *events, size_t count)
{
    struct merger *merger = (struct merger *)sink;
    for (const struct event *event = events; event < events + count; event++) {
        if (event->kind == EVENT_ENTER) {
            if (++merger->depth > SLICE_DEPTH_LIMIT) {
                merger->levels[SLICE_DEPTH_LIMIT].burst.calls++;
                continue;
            }
            struct level *level = &merger->levels[merger->depth];
            level->start_ns = event->value;
            level->function = event->function;
            level->flags = event->flags;
            level->burst.calls = 0;
        } else if (event->kind == EVENT_EXIT) {
            catch_up(merger, event->value);
            if (merger->depth <= SLICE_DEPTH_LIMIT)
                leave(merger, event);
            merger->depth--;
            merger->arguments->len = 0;
        } else if (event->kind == EVENT_STALL) {
            merger->timeline->notice(merger->timeline, STALL_NAME, event->value,
                                     event_length_ns(event));
            merger->report->stalls++;
        } else if (event->kind == EVENT_DELAY &&
                   event_length_ns(event) >= MAX(LONG_DELAY_NS, merger->report->threshold_ns)) {
            g_autofree char *name = g_strdup_printf(DELAY_NAME, merger->tid);
            merger->timeline->notice(merger->timeline, name, event->value, event_length_ns(event));
        }
    }
}

static void merge_detail(struct sink *sink, const struct detail *detail)
{
    struct merger *merger = (struct merger *)sink;
    uint64_t weight_ns = arrow_weight(detail, merger->catalog);
    if (detail->kind == DETAIL_ARGUMENTS) {
        g_byte_array_append(merger->arguments, detail->arguments.at,
                            (unsigned)(detail->arguments.end - detail->arguments.at));
    } else if (weight_ns && weight_ns >= merger->report->threshold_ns &&
               merger->depth > merger->begun && merger->depth < SLICE_DEPTH_LIMIT) {
        struct arrow arrow = { detail->work.serial,
                               (merger->track_kind == TRACK_DEVICE) == detail->work.is_early };
        g_array_append_val(merger->arrows, arrow);
        merger->pinned = merger->depth;
    } else {
        extras_add(merger->extras, detail);
    }
}

static void end_process(struct merger *merger)
{
    if (merger->trace && !merger->error)
        extras_write(merger->extras, merger->trace, &merger->error);
}

static void merge_begin_track(struct sink *sink, const struct track *track)
{
    struct merger *merger = (struct merger *)sink;
    if (merger->trace != track->trace)
        end_process(merger);
    merger->trace = track->trace;
    merger->track_kind = track->kind;
    merger->tid = track->tid;
    if (track->kind != TRACK_SERVICE)
        merger->timeline->begin_track(merger->timeline, track);
}

static void merge_end_track(struct sink *sink, const struct track *track)
{
    struct merger *merger = (struct merger *)sink;
    flush(merger, merger->levels);
    if (track->kind != TRACK_SERVICE)
        merger->timeline->end_track(merger->timeline, track);
}

bool slices_write(struct run *run, struct timeline *timeline, struct slice_report *report,
                  GError **error)
{
    g_autofree struct merger *merger = g_new0(struct merger, 1);
    merger->sink = (struct sink){ merge_begin_track, merge_events, merge_end_track, merge_detail,
                                  .wants_devices = true };
    merger->timeline = timeline;
    merger->report = report;
    merger->catalog = &run->catalog;
    merger->arrows = g_array_new(false, false, sizeof(struct arrow));
    merger->arguments = g_byte_array_new();
    merger->extras = extras_create(timeline, &run->catalog, report);
    struct off_cpu_tracks off_cpu;
    bool done = run_replay(run, off_cpu_tracks_init(&off_cpu, &run->catalog, &merger->sink), error);
    end_process(merger);
    if (merger->error)
        g_propagate_error(done ? error : NULL, merger->error);
    extras_destroy(merger->extras);
    g_array_unref(merger->arrows);
    g_byte_array_unref(merger->arguments);
    for (size_t i = 0; i <= SLICE_DEPTH_LIMIT; i++)
        g_clear_pointer(&merger->levels[i].burst_arguments, g_byte_array_unref);
    return done && !merger->error;
}
