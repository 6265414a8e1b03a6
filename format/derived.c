/* Pairs the ends of activities, and lays out spans on tracks where none overlap. */
#include "format/derived.h"

#include "format/heap.h"
#include "format/spool.h"
#include "format/work.h"

#define ARGUMENT_CELL_BYTES 32

struct stored_arguments {
    uint64_t index, size_bytes;
};

struct edge {
    uint64_t id, time_ns;
    struct stored_arguments arguments;
    uint64_t name;
};

struct span {
    uint64_t row; /* its group, and in the lower half its place among that group's tracks */
    uint64_t start_ns, end_ns;
    uint32_t name, flags;
    struct stored_arguments arguments[2]; /* of device work, the first index is its own */
};

struct group {
    uint64_t key;
    uint32_t number;
    struct track track;
};

struct derived {
    const struct trace *trace;
    struct spool *edges, *spans, *arguments;
    GHashTable *groups;
    GPtrArray *numbered;
    struct nesting *nesting;
    struct join *join;
    struct track track;
    uint64_t row;
    bool in_track;
};

static void group_destroy(void *group)
{
    g_free((char *)((struct group *)group)->track.label);
    g_free(group);
}

struct derived *derived_create(const struct trace *trace)
{
    struct derived *derived = g_new0(struct derived, 1);
    derived->trace = trace;
    derived->edges = spool_create(sizeof(struct edge), true);
    derived->spans = spool_create(sizeof(struct span), true);
    derived->arguments = spool_create(ARGUMENT_CELL_BYTES, false);
    derived->groups = g_hash_table_new(g_int64_hash, g_int64_equal);
    derived->numbered = g_ptr_array_new_with_free_func(group_destroy);
    return derived;
}

void derived_destroy(struct derived *derived)
{
    spool_clear(&derived->edges);
    spool_clear(&derived->spans);
    spool_clear(&derived->arguments);
    g_hash_table_unref(derived->groups);
    g_ptr_array_unref(derived->numbered);
    g_free(derived);
}

static char *stream_label(const struct trace *trace, uint32_t stream)
{
    const char *name = facts_label(&trace->facts, "stream", stream);
    if (stream == WORK_NONE)
        return g_strdup("waits");
    return name ? g_strdup_printf("stream %u (%s)", stream, name)
                : g_strdup_printf("stream %u", stream);
}

/* `which` is a stream, or a name in the catalog. */
static uint64_t row_of(struct derived *derived, enum track_kind kind, uint32_t device,
                       uint32_t which)
{
    uint64_t key = (uint64_t)kind << 60 | (uint64_t)(device & 0xfffffff) << 32 | which;
    struct group *group = g_hash_table_lookup(derived->groups, &key);
    if (!group) {
        const struct trace *trace = derived->trace;
        group = g_new(struct group, 1);
        *group = (struct group){ key, derived->numbered->len, { trace, kind, .device = device } };
        group->track.label = kind == TRACK_DEVICE
                                 ? stream_label(trace, which)
                                 : g_strdup(catalog_function(trace->catalog, which)->name);
        g_hash_table_add(derived->groups, group);
        g_ptr_array_add(derived->numbered, group);
    }
    return (uint64_t)group->number << 32;
}

static struct stored_arguments store(struct derived *derived, struct arguments arguments)
{
    size_t size_bytes = (size_t)(arguments.end - arguments.at);
    return (struct stored_arguments){ spool_add_bytes(derived->arguments, arguments.at, size_bytes),
                                      size_bytes };
}

void derived_add_activity(struct derived *derived, uint64_t id, uint64_t time_ns, uint32_t name,
                          struct arguments arguments)
{
    if (derived)
        spool_add(derived->edges, &(struct edge){ id, time_ns, store(derived, arguments), name });
}

void derived_add_span(struct derived *derived, uint32_t track_name, uint32_t name,
                      uint64_t start_ns, uint64_t length_ns, struct arguments arguments)
{
    if (derived)
        spool_add(derived->spans, &(struct span){ row_of(derived, TRACK_USER, 0, track_name),
                                                  start_ns,
                                                  start_ns + length_ns,
                                                  name,
                                                  0,
                                                  { store(derived, arguments) } });
}

/* An end with no beginning is that of an activity which was not recorded. */
static void pair_activities(struct derived *derived, uint64_t end_ns)
{
    struct catalog *catalog = derived->trace->catalog;
    uint32_t group_name = 0, last_name = 0;
    for (uint64_t i = 0, count = spool_count(derived->edges); i < count; i++) {
        struct edge begin = *(const struct edge *)spool_at(derived->edges, i);
        const struct edge *next = i + 1 < count ? spool_at(derived->edges, i + 1) : NULL;
        if (begin.name == FUNCTION_UNKNOWN)
            continue;
        if (begin.name != last_name) {
            const char *kind = catalog_function(catalog, last_name = (uint32_t)begin.name)->kind;
            group_name =
                catalog_add_name(catalog, NAME_LABEL, kind ? kind : "activities", NULL)->index;
        }
        struct span span = { row_of(derived, TRACK_ACTIVITY, 0, group_name),
                             begin.time_ns,
                             MAX(end_ns, begin.time_ns),
                             last_name,
                             CALL_OPEN,
                             { begin.arguments } };
        if (next && next->id == begin.id) {
            span.end_ns = next->time_ns;
            span.flags = next->name == FUNCTION_UNKNOWN ? 0 : CALL_CUT;
            span.arguments[1].index = next->arguments.index;
            span.arguments[1].size_bytes = span.flags ? 0 : next->arguments.size_bytes;
        }
        spool_add(derived->spans, &span);
    }
}

static void add_device_work(struct derived *derived)
{
    for (uint64_t i = 0; i < join_count(derived->join); i++) {
        const struct work *work = join_at(derived->join, i);
        enum name_type type = catalog_function(derived->trace->catalog, work->name)->type;
        if (type != NAME_PLACE)
            spool_add(derived->spans,
                      &(struct span){ row_of(derived, TRACK_DEVICE, work->device,
                                             type == NAME_WAIT ? WORK_NONE : work->stream),
                                      work->start_ns,
                                      work->end_ns,
                                      work->name,
                                      0,
                                      { { i, 0 } } });
    }
}

static void end_track(struct derived *derived)
{
    struct sink *sink = derived->nesting->sink;
    nesting_flush(derived->nesting);
    if (derived->in_track && sink->end_track)
        sink->end_track(sink, &derived->track);
    derived->in_track = false;
}

static void give_span(struct derived *derived, const struct span *span)
{
    struct nesting *nesting = derived->nesting;
    if (!derived->in_track || derived->row != span->row) {
        end_track(derived);
        derived->track = ((struct group *)derived->numbered->pdata[span->row >> 32])->track;
        derived->track.serial = derived->row = span->row;
        derived->in_track = true;
        if (nesting->sink->begin_track)
            nesting->sink->begin_track(nesting->sink, &derived->track);
    }
    nesting->now_ns = span->start_ns;
    GByteArray *arguments = nesting_arguments(nesting_begin_scope(nesting, span->name, true, 0));
    if (derived->track.kind == TRACK_DEVICE) {
        const struct work *work = join_at(derived->join, span->arguments->index);
        nesting_give(nesting,
                     &(struct detail){
                         DETAIL_WORK, span->start_ns, span->name,
                         .work = join_link(derived->join, span->arguments->index, work, 0, 0) });
        work_arguments(work, derived->trace->catalog, arguments);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(span->arguments); i++)
        spool_append_bytes_to(derived->arguments, span->arguments[i].index,
                              span->arguments[i].size_bytes, arguments);
    nesting->now_ns = span->end_ns;
    nesting_end_scope(nesting, 0, span->flags);
}

/* Gives each group's first track, and leaves what overlaps on the further track that is free. */
static void lay_out(struct derived *derived, struct spool *overlapping)
{
    g_autoptr(GArray) heap = g_array_new(false, false, sizeof(struct ranked));
    uint64_t row = UINT64_MAX, first_free_ns = 0;
    for (uint64_t i = 0; i < spool_count(derived->spans); i++) {
        struct span span = *(const struct span *)spool_at(derived->spans, i);
        if (span.row != row)
            first_free_ns = heap->len = 0;
        row = span.row;
        if (span.start_ns >= first_free_ns) {
            first_free_ns = span.end_ns;
            give_span(derived, &span);
            continue;
        }
        struct ranked *tracks = (struct ranked *)heap->data;
        bool is_free = heap->len && tracks->keys[0] <= span.start_ns;
        struct ranked taken = { { span.end_ns }, is_free ? tracks->index : heap->len + 1 };
        if (is_free)
            heap_replace_first(tracks, heap->len, taken);
        else
            heap_add((struct ranked *)g_array_set_size(heap, heap->len + 1)->data, taken.index - 1,
                     taken);
        span.row += taken.index;
        spool_add(overlapping, &span);
    }
}

bool derived_give(struct derived *derived, struct nesting *nesting, struct join *join,
                  uint64_t end_ns, GError **error)
{
    AUTO_SPOOL *overlapping = spool_create(sizeof(struct span), true);
    derived->nesting = nesting;
    derived->join = join;
    if (!spool_close(derived->edges, error) || !spool_close(derived->arguments, error))
        return false;
    pair_activities(derived, end_ns);
    spool_clear(&derived->edges);
    if (join)
        add_device_work(derived);
    if (!spool_close(derived->spans, error))
        return false;
    lay_out(derived, overlapping);
    bool done = spool_close(overlapping, error);
    for (uint64_t i = 0; i < spool_count(overlapping); i++)
        give_span(derived, spool_at(overlapping, i));
    end_track(derived);
    return done;
}
