/* Counts each track's events, and packs and unpacks the "census" record. */
#include "tools/view/census.h"

#include "format/costs.h"
#include "format/record.h"
#include "tools/view/words.h"

/* A longer stack keeps this many innermost calls. */
#define STACK_LIMIT 200
/* A smaller trace is read in a moment, and then has its events checked too. */
#define STORED_FROM_BYTES (256U << 20)

enum {
    NAME,
    TID,
    KIND,
    OPEN_DEPTH,
    OPEN,
    FIGURES,
    LEAST_PARTS = FIGURES + offsetof(struct figures, delays) / sizeof(uint64_t),
    TRACK_PARTS = FIGURES + sizeof(struct figures) / sizeof(uint64_t)
};

struct census {
    struct sink sink;
    const struct catalog *catalog;
    GArray *threads;
    struct thread current;
    struct costs costs;
};

static void add_place(struct thread *thread, struct open_place place)
{
    if (!thread->open)
        thread->open = g_array_new(false, false, sizeof place);
    g_array_append_val(thread->open, place);
}

static void take(struct sink *sink, const struct event *events, size_t count)
{
    struct thread *thread = &((struct census *)sink)->current;
    struct figures *figures = &thread->figures;
    struct costs *costs = &((struct census *)sink)->costs;
    for (const struct event *event = events; event < events + count; event++) {
        figures->hooks_ps += costs_of_event(costs, event);
        if (event->kind == EVENT_ENTER) {
            figures->timed += !(event->flags & (CALL_QUIET | CALL_INHERITED | CALL_RESUMED));
            figures->first_ns = figures->first_ns ? figures->first_ns : event->value;
        } else if (event->kind == EVENT_EXIT) {
            figures->last_ns = event->value;
            figures->unwound += (event->flags & (CALL_UNWOUND | CALL_INHERITED)) == CALL_UNWOUND;
            if ((event->flags & CALL_OPEN) && thread->open_depth++ < STACK_LIMIT) {
                const struct function *function =
                    catalog_function(((struct census *)sink)->catalog, event->function);
                add_place(thread,
                          (struct open_place){ function->name, function->file, function->line });
            }
        } else if (event->kind == EVENT_SAMPLE) {
            figures->samples++;
        } else if (event->kind == EVENT_STALL) {
            figures->stalls++;
            figures->stalled_ns += event_length_ns(event);
        } else if (event->kind == EVENT_DELAY) {
            figures->delays++;
            figures->long_delays += event_length_ns(event) >= LONG_DELAY_NS;
            figures->delayed_ns += event_length_ns(event);
            figures->longest_delay_ns = MAX(figures->longest_delay_ns, event_length_ns(event));
        } else if (event->kind == EVENT_COST) {
            costs_take(costs, event);
        } else if (event->kind != EVENT_HOOKS) {
            figures->quiet += event->value;
        }
    }
}

static void thread_clear(void *data)
{
    struct thread *thread = data;
    g_free(thread->name);
    g_clear_pointer(&thread->open, g_array_unref);
}

static void end_track(struct sink *sink, const struct track *track)
{
    struct census *census = (struct census *)sink;
    struct thread *thread = &census->current;
    if (track->kind == TRACK_SERVICE) {
        thread_clear(thread);
        *thread = (struct thread){ 0 };
        return;
    }
    thread->trace = track->trace;
    thread->name = words_track(track);
    thread->tid = track->tid;
    thread->kind = track->kind;
    g_array_append_val(census->threads, *thread);
    *thread = (struct thread){ 0 };
}

/* The reader counts the device work that has no launch only for a sink that takes details. */
static void pass_over(struct sink *sink, const struct detail *detail)
{
    (void)sink, (void)detail;
}

static struct census census_new(const struct catalog *catalog)
{
    struct census census = { { NULL, take, end_track, .take_detail = pass_over,
                               .wants_costs = true },
                             catalog,
                             .threads = g_array_new(false, false, sizeof(struct thread)) };
    g_array_set_clear_func(census.threads, thread_clear);
    return census;
}

static void census_deinit(struct census *census)
{
    costs_deinit(&census->costs);
}
#define AUTO_CENSUS __attribute__((cleanup(census_deinit))) struct census

static void pack_thread(struct record *record, const struct thread *thread)
{
    msgpack_packer *packer = &record->packer;
    uint64_t figures[TRACK_PARTS - FIGURES];
    unsigned open_count = thread->open ? thread->open->len : 0;
    msgpack_pack_array(packer, TRACK_PARTS);
    record_string(record, thread->name);
    msgpack_pack_uint32(packer, thread->tid);
    msgpack_pack_uint32(packer, thread->kind);
    msgpack_pack_uint64(packer, thread->open_depth);
    msgpack_pack_array(packer, 3 * (size_t)open_count);
    for (unsigned i = 0; i < open_count; i++) {
        const struct open_place *place = &g_array_index(thread->open, struct open_place, i);
        record_string(record, place->name);
        record_string(record, place->file ?: "");
        msgpack_pack_uint32(packer, place->line);
    }
    memcpy(figures, &thread->figures, sizeof figures);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        msgpack_pack_uint64(packer, figures[i]);
}

static size_t pack(const struct trace *trace, const GArray *threads, char *buffer,
                   size_t capacity_bytes)
{
    struct record record;
    record_begin(&record, buffer, capacity_bytes, "census", 4);
    record_number(&record, "dropped", trace->dropped);
    record_number(&record, "work_without_launch", trace->facts.work_without_launch);
    record_number(&record, "launches_without_work", trace->facts.launches_without_work);
    record_string(&record, "tracks");
    msgpack_pack_array(&record.packer, threads->len);
    for (unsigned i = 0; i < threads->len; i++)
        pack_thread(&record, &g_array_index(threads, struct thread, i));
    record_end(&record);
    return record.size_bytes;
}

bool census_store(struct trace *trace, FILE *out, GError **error)
{
    if (trace->size_bytes < STORED_FROM_BYTES)
        return true;
    AUTO_CENSUS census = census_new(trace->catalog);
    g_autoptr(GArray) threads = census.threads;
    if (!trace_replay(trace, &census.sink, error))
        return false;
    size_t size_bytes = align_up(pack(trace, threads, NULL, 0), OBJECT_ALIGN);
    g_autofree char *buffer = g_malloc0(size_bytes);
    pack(trace, threads, buffer, size_bytes);
    fseeko(out, 0, SEEK_END);
    fwrite(buffer, 1, size_bytes, out);
    return true;
}

static msgpack_object_array items_of(const msgpack_object *object)
{
    return object->type == MSGPACK_OBJECT_ARRAY ? object->via.array : (msgpack_object_array){ 0 };
}

static const char *kept_text(const struct trace *trace, const msgpack_object *object)
{
    g_autofree char *text = object_text(object);
    return g_string_chunk_insert_const(trace->catalog->strings, text);
}

static void unpack_thread(const struct trace *trace, msgpack_object_array track, GArray *threads)
{
    const msgpack_object *parts = track.ptr;
    struct thread thread = { trace, object_text(&parts[NAME]), (uint32_t)object_number(&parts[TID]),
                             (enum track_kind)(object_number(&parts[KIND]) % TRACK_KINDS),
                             .open_depth = object_number(&parts[OPEN_DEPTH]) };
    msgpack_object_array open = items_of(&parts[OPEN]);
    for (uint32_t i = 0; i + 2 < open.size; i += 3) {
        const char *file = kept_text(trace, &open.ptr[i + 1]);
        add_place(&thread, (struct open_place){ kept_text(trace, &open.ptr[i]), *file ? file : NULL,
                                                (uint32_t)object_number(&open.ptr[i + 2]) });
    }
    uint64_t figures[TRACK_PARTS - FIGURES];
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        figures[i] = FIGURES + i < track.size ? object_number(&parts[FIGURES + i]) : 0;
    memcpy(&thread.figures, figures, sizeof figures);
    thread.figures.first_ns += trace->shift_ns;
    thread.figures.last_ns += thread.figures.last_ns ? trace->shift_ns : 0;
    g_array_append_val(threads, thread);
}

static void unpack(struct trace *trace, GArray *threads)
{
    AUTO_FIELDS fields = { 0 };
    if (!fields_init(&fields, g_bytes_get_data(trace->census, NULL),
                     g_bytes_get_size(trace->census)))
        return;
    trace->dropped = object_number(fields_get(&fields, "dropped"));
    trace->facts.work_without_launch = object_number(fields_get(&fields, "work_without_launch"));
    trace->facts.launches_without_work =
        object_number(fields_get(&fields, "launches_without_work"));
    msgpack_object_array tracks = items_of(fields_get(&fields, "tracks"));
    for (uint32_t i = 0; i < tracks.size; i++) {
        if (items_of(&tracks.ptr[i]).size >= LEAST_PARTS)
            unpack_thread(trace, items_of(&tracks.ptr[i]), threads);
    }
}

GArray *census_take(struct run *run, bool *is_stored, GError **error)
{
    AUTO_CENSUS census = census_new(&run->catalog);
    g_autoptr(GArray) threads = census.threads;
    *is_stored = false;
    if (run->selection)
        return run_replay(run, &census.sink, error) ? g_steal_pointer(&threads) : NULL;
    run_begin_progress(run);
    for (unsigned i = 0; i < run->traces->len; i++) {
        struct trace *trace = run_trace(run, i);
        if (trace->census && !trace->damage->len) {
            unpack(trace, threads);
            *is_stored = true;
        } else if (!run_replay_file(run, trace, &census.sink, error)) {
            return NULL;
        }
    }
    run_end_progress(run);
    return g_steal_pointer(&threads);
}
