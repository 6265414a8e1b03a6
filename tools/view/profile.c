/* The sink that fills a profile. */
#include "tools/view/profile.h"

#define NO_ANCHOR UINT32_MAX

struct frame {
    uint64_t start_ns;
    uint64_t timed_ns;              /* in the nearest timed calls below */
    uint64_t sampled_ns, own_ns;    /* samples below with no timed call between; of them, here */
    uint32_t row, anchor, function; /* `anchor` is the row of the nearest timed call, or itself */
    bool has_quiet_child;
};

/* What the samples under one anchor give one row, before scaling. */
struct share {
    uint64_t key;
    uint64_t total_ns, self_ns;
};

struct builder {
    struct sink sink;
    struct profile *profile;
    struct frame *frames; /* frames[0] is no call */
    size_t depth, capacity;
    GHashTable *shares;
    uint32_t *last_rows; /* by function: where calls of an unknown path are counted */
    uint64_t *placed;    /* by function: quiet calls seen on their paths, ahead of their count */
    bool inherits_context;
};

static void need_rows(struct profile *profile, size_t count)
{
    if (G_LIKELY(count <= profile->row_count))
        return;
    count += MIN(count, 65536);
    profile->rows = g_renew(struct row, profile->rows, count);
    memset(profile->rows + profile->row_count, 0,
           (count - profile->row_count) * sizeof *profile->rows);
    profile->row_count = count;
}

static uint32_t path_row(struct builder *builder, uint32_t function)
{
    struct paths *paths = builder->profile->paths;
    const struct frame *caller = &builder->frames[builder->depth];
    uint32_t parent = caller->row;
    if (G_UNLIKELY(builder->depth > PATH_DEPTH_LIMIT + 1)) {
        paths->too_deep = true;
        parent = paths_child(paths, builder->frames[PATH_DEPTH_LIMIT].row, PATH_ELISION);
        parent = paths_child(paths, parent, caller->function);
    }
    uint32_t row = paths_child(paths, parent, function);
    need_rows(builder->profile, paths->count);
    return builder->last_rows[function] = row;
}

static inline void enter(struct builder *builder, const struct event *event)
{
    uint32_t row = builder->profile->paths ? path_row(builder, event->function) : event->function;
    if (G_UNLIKELY(++builder->depth == builder->capacity)) {
        builder->capacity *= 2;
        builder->frames = g_renew(struct frame, builder->frames, builder->capacity);
    }
    struct frame *frame = &builder->frames[builder->depth];
    *frame = (struct frame){ .start_ns = event->value,
                             .row = row,
                             .anchor = event->flags & CALL_QUIET ? frame[-1].anchor : row,
                             .function = event->function };
    builder->profile->rows[row].open++;
    if (G_UNLIKELY(event->flags == CALL_QUIET) && builder->profile->paths) {
        builder->profile->rows[row].quiet_calls++;
        builder->placed[event->function]++;
    }
}

static void leave_quiet(struct builder *builder, struct frame *frame, struct row *row)
{
    row->has_quiet = frame[-1].has_quiet_child = true;
    row->total_ns += row->open ? 0 : frame->timed_ns;
    frame[-1].timed_ns += frame->timed_ns;
    frame[-1].sampled_ns += frame->sampled_ns;
    if (!frame->sampled_ns)
        return;
    uint64_t key = (uint64_t)frame->anchor << 32 | frame->row;
    struct share *share = g_hash_table_lookup(builder->shares, &key);
    if (!share) {
        share = g_new0(struct share, 1);
        share->key = key;
        g_hash_table_add(builder->shares, share);
    }
    share->total_ns += row->open ? 0 : frame->sampled_ns;
    share->self_ns += frame->own_ns;
}

static inline void leave(struct builder *builder, const struct event *event)
{
    struct frame *frame = &builder->frames[builder->depth--];
    struct row *row = &builder->profile->rows[frame->row];
    uint64_t length_ns = event->value - frame->start_ns;
    row->open--;
    row->seen = true;
    if (G_UNLIKELY(event->flags)) {
        /* A signal track repeats the interrupted calls, whose time their own track has. */
        if ((event->flags & CALL_INHERITED) && builder->inherits_context)
            return;
        row->unfinished_calls += (event->flags & (CALL_OPEN | CALL_CUT)) != 0;
        row->unwound_calls += (event->flags & CALL_UNWOUND) != 0;
        row->is_cut |= (event->flags & CALL_CUT) != 0;
    }
    row->max_ns = MAX(row->max_ns, length_ns);
    row->has_length = true;
    if (event->flags & CALL_QUIET) {
        leave_quiet(builder, frame, row);
        return;
    }
    if (!(event->flags & CALL_INHERITED))
        row->min_ns = row->timed_calls++ ? MIN(row->min_ns, length_ns) : length_ns;
    row->total_ns += row->open ? 0 : length_ns;
    row->self_ns += length_ns - frame->timed_ns;
    row->sampled_ns += frame->sampled_ns;
    row->has_quiet_child |= frame->has_quiet_child;
    frame[-1].timed_ns += length_ns;
}

static void count(struct builder *builder, const struct event *event)
{
    struct profile *profile = builder->profile;
    uint32_t row = profile->paths ? builder->last_rows[event->function] : event->function;
    if (profile->paths && row == PATH_ROOT) {
        row = paths_child(profile->paths, paths_child(profile->paths, PATH_ROOT, PATH_ELISION),
                          event->function);
        need_rows(profile, profile->paths->count);
    }
    uint64_t placed = MIN(builder->placed[event->function], event->value);
    builder->placed[event->function] -= placed;
    profile->rows[row].quiet_calls += event->value - placed;
    profile->rows[row].seen = profile->rows[row].has_quiet = true;
}

static void take(struct sink *sink, const struct event *events, size_t event_count)
{
    struct builder *builder = (struct builder *)sink;
    for (const struct event *event = events; event < events + event_count; event++) {
        if (event->kind == EVENT_ENTER) {
            enter(builder, event);
        } else if (event->kind == EVENT_EXIT) {
            leave(builder, event);
        } else if (event->kind == EVENT_SAMPLE) {
            builder->frames[builder->depth].own_ns += event->value;
            builder->frames[builder->depth].sampled_ns += event->value;
        } else if (event->kind == EVENT_STALL) {
            builder->profile->stalls++;
        } else {
            count(builder, event);
        }
    }
}

static void begin_track(struct sink *sink, const struct track *track)
{
    ((struct builder *)sink)->inherits_context = track->kind == TRACK_SIGNAL;
}

/* `self_ns` of a timed row is still all of its time outside timed calls. */
static void add_samples(struct profile *profile, GHashTable *shares)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, shares);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        struct share *share = key;
        uint32_t anchor = (uint32_t)(share->key >> 32);
        if (anchor == NO_ANCHOR)
            continue;
        const struct row *caller = &profile->rows[anchor];
        if (caller->sampled_ns > caller->self_ns) {
            share->total_ns =
                (uint64_t)((__uint128_t)share->total_ns * caller->self_ns / caller->sampled_ns);
            share->self_ns =
                (uint64_t)((__uint128_t)share->self_ns * caller->self_ns / caller->sampled_ns);
        }
    }
    for (struct row *row = profile->rows; row < profile->rows + profile->row_count; row++)
        row->self_ns -= MIN(row->self_ns, row->sampled_ns);

    g_hash_table_iter_init(&iterator, shares);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct share *share = key;
        profile->rows[(uint32_t)share->key].total_ns += share->total_ns;
        profile->rows[(uint32_t)share->key].self_ns += share->self_ns;
    }
    for (struct row *row = profile->rows; row < profile->rows + profile->row_count; row++)
        row->total_ns = MAX(row->total_ns, MAX(row->max_ns, row->self_ns));
}

/* g_int64_hash keeps only the low half, and many anchors can share a row. */
static unsigned hash_share(const void *share)
{
    return (unsigned)((((const struct share *)share)->key * 0x9e3779b97f4a7c15ULL) >> 32);
}

bool profile_init(struct profile *profile, struct run *run, struct paths *paths, GError **error)
{
    size_t function_count = run->catalog.functions->len;
    *profile = (struct profile){ .paths = paths };
    profile->row_count = paths ? 1 : function_count;
    profile->rows = g_new0(struct row, profile->row_count);
    g_autoptr(GHashTable) shares = g_hash_table_new_full(hash_share, g_int64_equal, g_free, NULL);
    g_autofree uint32_t *last_rows = g_new0(uint32_t, function_count);
    g_autofree uint64_t *placed = g_new0(uint64_t, function_count);
    struct builder builder = { .sink = { .begin_track = begin_track, .take = take },
                               .profile = profile,
                               .frames = g_new(struct frame, 64),
                               .capacity = 64,
                               .shares = shares,
                               .last_rows = last_rows,
                               .placed = placed };
    builder.frames[0] = (struct frame){ .row = PATH_ROOT, .anchor = NO_ANCHOR };
    bool done = run_replay(run, &builder.sink, error);
    g_free(builder.frames);
    add_samples(profile, shares);
    return done;
}

void profile_deinit(struct profile *profile)
{
    g_free(profile->rows);
}
