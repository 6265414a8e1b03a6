/* Merges short and deep calls into slices, in one pass; and finds the threshold in another. */
#include "tools/view/slices.h"

#include "tools/view/words.h"

/* Thresholds are the lower bounds of these buckets, eight to each power of two. */
#define BUCKET_BITS 3
#define BUCKETS (64 << BUCKET_BITS)

const char *slice_start_doubt(unsigned flags)
{
    return flags & CALL_INHERITED ? "began before this track or the selection"
           : flags & CALL_QUIET   ? "began earlier: a cheap function, first seen here"
                                  : NULL;
}

const char *slice_end_doubt(unsigned flags)
{
    return flags & CALL_OPEN      ? "still open where the trace ends"
           : flags & CALL_CLIPPED ? "still open where the selection ends"
           : flags & CALL_CUT     ? "still open where events are missing"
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
    size_t depth;
    struct {
        uint64_t start_ns, reach_ns, child_end_ns, child_ns;
        bool has_child, is_first;
    } levels[SLICE_DEPTH_LIMIT + 1];
    uint64_t counts[BUCKETS], firsts;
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
            level[-1].has_child = true;
        } else if (event->kind == EVENT_EXIT && planner->depth-- <= SLICE_DEPTH_LIMIT) {
            __auto_type level = &planner->levels[planner->depth + 1];
            uint64_t length_ns = event->value - level->start_ns;
            if (!level->is_first)
                planner->counts[bucket_of(MAX(level->reach_ns, length_ns))]++;
            planner->firsts += level->is_first && !planner->depth;
            planner->counts[bucket_of(length_ns)] += level->has_child;
            level[-1].child_end_ns = event->value;
            level[-1].child_ns = length_ns;
        } else if (event->kind == EVENT_STALL) {
            planner->firsts++;
        }
    }
}

bool slices_plan(struct run *run, uint64_t budget, uint64_t *threshold_ns, GError **error)
{
    g_autofree struct planner *planner = g_new0(struct planner, 1);
    planner->sink = (struct sink){ .begin_track = plan_track, .take = plan_events };
    if (!run_replay(run, &planner->sink, error))
        return false;
    unsigned bucket = bucket_of(UINT64_MAX / 2) + 1;
    for (uint64_t slices = planner->firsts; bucket; bucket--) {
        slices += planner->counts[bucket - 1];
        if (planner->counts[bucket - 1] && slices > budget)
            break;
    }
    *threshold_ns = bucket_floor(bucket);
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
    struct burst burst; /* of its children */
};

struct merger {
    struct sink sink;
    struct timeline *timeline;
    struct slice_report *report;
    size_t depth, begun; /* the calls up to `begun` have proved long, and their slices are open */
    struct level levels[SLICE_DEPTH_LIMIT + 1];
};

static void flush(struct merger *merger, struct burst *burst)
{
    if (!burst->calls)
        return;
    struct slice_report *report = merger->report;
    struct slice slice = { burst->start_ns, burst->function, burst->calls > 1 ? 0 : burst->flags,
                           burst->calls > 1 ? burst->calls : 0, burst->is_deep };
    merger->timeline->begin(merger->timeline, &slice);
    merger->timeline->end(merger->timeline, burst->end_ns, slice.flags);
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
        if (now_ns - level->start_ns < merger->report->threshold_ns)
            return;
        flush(merger, &level[-1].burst);
        merger->timeline->begin(merger->timeline, &(struct slice){ .time_ns = level->start_ns,
                                                                   .function = level->function,
                                                                   .flags = level->flags });
        merger->report->slices++;
        merger->begun++;
    }
}

static inline void leave(struct merger *merger, const struct event *event)
{
    struct level *level = &merger->levels[merger->depth];
    if (merger->begun == merger->depth) {
        flush(merger, &level->burst);
        merger->timeline->end(merger->timeline, event->value, event->flags);
        merger->begun--;
        return;
    }
    /* Only at the depth limit can it be long; it is then a slice by itself. */
    uint64_t threshold_ns = merger->report->threshold_ns;
    bool is_long = event->value - level->start_ns >= threshold_ns;
    struct burst *burst = &level[-1].burst;
    if (is_long || level->start_ns - burst->end_ns >= threshold_ns)
        flush(merger, burst);
    if (!burst->calls)
        *burst = (struct burst){ level->start_ns, 0, 0, level->function, event->flags, is_long };
    if (burst->function != level->function)
        burst->function = FUNCTION_UNKNOWN;
    burst->end_ns = event->value;
    burst->calls += 1 + level->burst.calls;
    if (is_long)
        flush(merger, burst);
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
        } else if (event->kind == EVENT_STALL) {
            merger->timeline->stall(merger->timeline, event->value, event->function * 1000ULL);
            merger->report->stalls++;
        }
    }
}

static void merge_begin_track(struct sink *sink, const struct track *track)
{
    struct merger *merger = (struct merger *)sink;
    merger->timeline->begin_track(merger->timeline, track);
}

static void merge_end_track(struct sink *sink, const struct track *track)
{
    struct merger *merger = (struct merger *)sink;
    flush(merger, &merger->levels[0].burst);
    merger->timeline->end_track(merger->timeline, track);
}

bool slices_write(struct run *run, struct timeline *timeline, struct slice_report *report,
                  GError **error)
{
    g_autofree struct merger *merger = g_new0(struct merger, 1);
    merger->sink = (struct sink){ merge_begin_track, merge_events, .end_track = merge_end_track };
    merger->timeline = timeline;
    merger->report = report;
    return run_replay(run, &merger->sink, error);
}
