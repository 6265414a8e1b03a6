/* Writes Perfetto's protobuf: a packet sequence per track, with interned names and delta times,
 * in deflated batches. Field numbers are those of Perfetto's protos/perfetto/trace. */
#include "tools/view/deflater.h"
#include "tools/view/protobuf.h"
#include "tools/view/words.h"
#include "tools/view/writers.h"

enum { TRACE_PACKET = 1 };
enum {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_CLOCK = 58,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK_DESCRIPTOR = 60,
};
enum { SEQUENCE_CLEARED = 1 };
enum { DEFAULTS_TRACK_EVENT = 11, DEFAULTS_CLOCK = 58, EVENT_DEFAULTS_TRACK = 11 };
enum { SNAPSHOT_CLOCKS = 1, CLOCK_ID = 1, CLOCK_TIMESTAMP = 2, CLOCK_INCREMENTAL = 3 };
enum { CLOCK_ID_BOOTTIME = 6, CLOCK_ID_DELTAS = 64 };
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD_INFO = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    TRACK_SIBLING_RANK = 12,
    TRACK_PROCESS_ORDERING = 19,
};
enum { ORDERING_EXPLICIT = 1 };
enum { PROCESS_PID = 1, PROCESS_COMMAND = 2, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_IID = 10,
    EVENT_TRACK = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME = 23,
    EVENT_LOCATION_IID = 34,
    EVENT_REAL_VALUE = 44,
    EVENT_FLOW = 47,
};
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3, TYPE_COUNTER = 4 };
enum {
    ANNOTATION_BOOL = 2,
    ANNOTATION_UINT = 3,
    ANNOTATION_INT = 4,
    ANNOTATION_REAL = 5,
    ANNOTATION_STRING = 6,
    ANNOTATION_NAME = 10
};
enum { INTERNED_NAME = 2, INTERNED_LOCATION = 4, INTERNED_IID = 1, INTERNED_TEXT = 2 };
enum { LOCATION_FILE = 2, LOCATION_LINE = 4 };

/* A compressed packet must stay under 512 KB. One packet can hold two strings of the greatest
 * length, but such text shrinks. */
#define BATCH_BYTES (256U << 10)
#define PACKET_LIMIT_BYTES (640U << 10)

struct perfetto {
    struct timeline timeline;
    const struct catalog *catalog;
    const struct run *run;
    struct deflater *deflater;
    unsigned char *batch, *at;
    const struct trace *process;
    uint64_t last_uuid, process_uuid, counter_uuid;
    GHashTable *groups; /* of the process: name -> uuid */
    uint32_t sequence;
    GArray *interned_in; /* uint32_t by function: the last sequence that has its name */
    uint64_t last_ns;
    bool has_clock;
    char first_name[THREAD_NAME_BYTES + 1];
};

static void flush(struct perfetto *writer)
{
    deflater_add(writer->deflater, (size_t)(writer->at - writer->batch));
    writer->at = writer->batch = deflater_batch(writer->deflater);
}

static inline void close_packet(struct perfetto *writer, unsigned char *packet, unsigned char *at)
{
    writer->at = pb_close(packet, at);
    if (G_UNLIKELY(writer->at >= writer->batch + BATCH_BYTES))
        flush(writer);
}

static void describe_process(struct perfetto *writer, const struct trace *trace)
{
    writer->process = trace;
    writer->process_uuid = ++writer->last_uuid;
    g_hash_table_remove_all(writer->groups);
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *descriptor = pb_open(packet, PACKET_TRACK_DESCRIPTOR);
    unsigned char *process =
        pb_open(pb_number(descriptor, TRACK_UUID, writer->process_uuid), TRACK_PROCESS);
    unsigned char *at = pb_number(process, PROCESS_PID, trace_unique_id(trace, trace->pid));
    g_autofree char *name = words_process(writer->run, trace);
    at = pb_text(pb_text(at, PROCESS_COMMAND, trace->command), PROCESS_NAME, name);
    at = pb_close(process, at);
    if (trace->rank >= 0)
        at = pb_number(at, TRACK_SIBLING_RANK, (uint64_t)trace->rank);
    close_packet(writer, packet, pb_close(descriptor, at));
}

/* Without this on track 0, the UI puts the process with the most slices first. */
static void order_by_rank(struct perfetto *writer)
{
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *descriptor = pb_open(packet, PACKET_TRACK_DESCRIPTOR);
    unsigned char *at = pb_number(descriptor, TRACK_UUID, 0);
    at = pb_number(at, TRACK_PROCESS_ORDERING, ORDERING_EXPLICIT);
    close_packet(writer, packet, pb_close(descriptor, at));
}

static void describe_child(struct perfetto *writer, uint64_t uuid, uint64_t parent,
                           const char *name, bool is_counter)
{
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *descriptor = pb_open(packet, PACKET_TRACK_DESCRIPTOR);
    unsigned char *at = pb_text(pb_number(descriptor, TRACK_UUID, uuid), TRACK_NAME, name);
    at = parent ? pb_number(at, TRACK_PARENT, parent) : at;
    close_packet(writer, packet,
                 pb_close(descriptor, is_counter ? pb_bytes_head(at, TRACK_COUNTER, 0) : at));
}

/* A track that only holds others; for NULL, the process's own. */
static uint64_t group_uuid(struct perfetto *writer, const char *name, uint64_t parent)
{
    uint64_t uuid =
        name ? GPOINTER_TO_SIZE(g_hash_table_lookup(writer->groups, name)) : writer->process_uuid;
    if (name && !uuid) {
        uuid = ++writer->last_uuid;
        g_hash_table_insert(writer->groups, g_strdup(name), GSIZE_TO_POINTER(uuid));
        describe_child(writer, uuid, parent, name, false);
    }
    return uuid;
}

static void describe_track(struct perfetto *writer, const struct track *track)
{
    g_autofree char *name = words_track(track);
    if (track->kind == TRACK_OFF_CPU) {
        describe_child(writer, writer->timeline.track, writer->timeline.track - 1, name, false);
        return;
    }
    if (track->kind != TRACK_THREAD) {
        /* Beside its process: older viewers show no group within one. */
        g_autofree char *device = track->kind == TRACK_DEVICE
                                      ? words_device(writer->run, track->trace, track->device)
                                      : NULL;
        describe_child(writer, writer->timeline.track, group_uuid(writer, device, 0), name, false);
        return;
    }
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *descriptor = pb_open(packet, PACKET_TRACK_DESCRIPTOR);
    unsigned char *at = pb_number(descriptor, TRACK_UUID, writer->timeline.track);
    unsigned char *thread = pb_open(at, TRACK_THREAD_INFO);
    at = pb_number(pb_number(thread, THREAD_PID, trace_unique_id(track->trace, track->trace->pid)),
                   THREAD_TID, trace_unique_id(track->trace, track->tid));
    at = pb_close(thread, pb_text(at, THREAD_NAME, name));
    close_packet(writer, packet, pb_close(descriptor, at));
}

static void begin_track(struct timeline *timeline, const struct track *track)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    if (writer->process != track->trace)
        describe_process(writer, track->trace);
    writer->timeline.track = ++writer->last_uuid;
    writer->sequence++;
    writer->has_clock = false;
    memcpy(writer->first_name, track->name, sizeof writer->first_name);
    describe_track(writer, track);
}

static void end_track(struct timeline *timeline, const struct track *track)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    if (track->kind == TRACK_THREAD && strcmp(writer->first_name, track->name) != 0)
        describe_track(writer, track);
}

static unsigned char *put_clock(unsigned char *at, unsigned id, uint64_t ns)
{
    unsigned char *clock = pb_open(at, SNAPSHOT_CLOCKS);
    at = pb_number(pb_number(clock, CLOCK_ID, id), CLOCK_TIMESTAMP, ns);
    return pb_close(clock, id == CLOCK_ID_DELTAS ? pb_number(at, CLOCK_INCREMENTAL, true) : at);
}

static void start_sequence(struct perfetto *writer, uint64_t ns)
{
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *at = pb_number(packet, PACKET_SEQUENCE, writer->sequence);
    unsigned char *defaults =
        pb_open(pb_number(at, PACKET_SEQUENCE_FLAGS, SEQUENCE_CLEARED), PACKET_DEFAULTS);
    unsigned char *event =
        pb_open(pb_number(defaults, DEFAULTS_CLOCK, CLOCK_ID_DELTAS), DEFAULTS_TRACK_EVENT);
    at = pb_close(defaults,
                  pb_close(event, pb_number(event, EVENT_DEFAULTS_TRACK, writer->timeline.track)));
    unsigned char *snapshot = pb_open(at, PACKET_CLOCK_SNAPSHOT);
    at = put_clock(put_clock(snapshot, CLOCK_ID_BOOTTIME, ns), CLOCK_ID_DELTAS, ns);
    close_packet(writer, packet, pb_close(snapshot, at));
    writer->last_ns = ns;
    writer->has_clock = true;
}

/* Returns the packet, and in `at` where its next field goes. */
static inline unsigned char *open_timed_packet(struct perfetto *writer, uint64_t ns,
                                               unsigned char **at)
{
    if (G_UNLIKELY(!writer->has_clock))
        start_sequence(writer, ns);
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    *at = pb_number(pb_number(packet, PACKET_TIMESTAMP, ns - writer->last_ns), PACKET_SEQUENCE,
                    writer->sequence);
    writer->last_ns = ns;
    return packet;
}

static unsigned char *intern(unsigned char *at, const struct function *function)
{
    unsigned char *interned = pb_open(at, PACKET_INTERNED);
    unsigned char *entry = pb_open(interned, INTERNED_NAME);
    at = pb_number(entry, INTERNED_IID, function->index + 1);
    at = pb_close(entry, pb_text(at, INTERNED_TEXT, function->name));
    if (function->file) {
        entry = pb_open(at, INTERNED_LOCATION);
        at = pb_text(pb_number(entry, INTERNED_IID, function->index + 1), LOCATION_FILE,
                     function->file);
        at = pb_close(entry, pb_number(at, LOCATION_LINE, function->line));
    }
    return pb_close(interned, at);
}

static unsigned char *annotate_number(unsigned char *at, const char *name, unsigned field,
                                      uint64_t value)
{
    unsigned char *annotation = pb_open(at, EVENT_ANNOTATION);
    return pb_close(annotation,
                    pb_number(pb_text(annotation, ANNOTATION_NAME, name), field, value));
}

static unsigned char *annotate_text(unsigned char *at, const char *name, const char *text)
{
    unsigned char *annotation = pb_open(at, EVENT_ANNOTATION);
    at = pb_text(pb_text(annotation, ANNOTATION_NAME, name), ANNOTATION_STRING, text);
    return pb_close(annotation, at);
}

/* Perfetto reads an argument that is not there as null. */
static unsigned char *annotate(unsigned char *at, const struct argument *argument)
{
    static const unsigned fields[VALUE_TYPES] = { [VALUE_SIGNED] = ANNOTATION_INT,
                                                  [VALUE_UNSIGNED] = ANNOTATION_UINT,
                                                  [VALUE_BOOL] = ANNOTATION_BOOL };
    const char *key = *argument->key ? argument->key : "[no name]";
    if (argument->type == VALUE_TEXT)
        return annotate_text(at, key, argument->text);
    if (argument->type != VALUE_REAL)
        return argument->type == VALUE_NULL
                   ? at
                   : annotate_number(at, key, fields[argument->type], argument->natural);
    unsigned char *annotation = pb_open(at, EVENT_ANNOTATION);
    return pb_close(annotation, pb_fixed64(pb_text(annotation, ANNOTATION_NAME, key),
                                           ANNOTATION_REAL, &argument->real));
}

static void begin(struct timeline *timeline, const struct slice *slice)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    const struct function *function = catalog_function(writer->catalog, slice->function);
    unsigned char *at, *packet = open_timed_packet(writer, slice->time_ns, &at);
    if (G_UNLIKELY(function->index >= writer->interned_in->len))
        g_array_set_size(writer->interned_in, writer->catalog->functions->len);
    uint32_t *interned_in = &g_array_index(writer->interned_in, uint32_t, function->index);
    if (!slice->merged && G_UNLIKELY(*interned_in != writer->sequence)) {
        *interned_in = writer->sequence;
        at = intern(at, function);
    }
    unsigned char *event = pb_open(at, PACKET_TRACK_EVENT);
    at = pb_number(event, EVENT_TYPE, TYPE_BEGIN);
    if (slice->merged) {
        g_autofree char *name = slice_merged_name(writer->catalog, slice);
        at = pb_text(pb_text(at, EVENT_NAME, name), EVENT_CATEGORY, "merged");
        at = annotate_number(at, "calls", ANNOTATION_UINT, slice->merged);
    } else {
        at = pb_number(at, EVENT_NAME_IID, function->index + 1);
        if (function->file)
            at = pb_number(at, EVENT_LOCATION_IID, function->index + 1);
        if (function->type != NAME_FUNCTION)
            at = pb_text(at, EVENT_CATEGORY, slice_category(function));
    }
    for (size_t i = 0; i < slice->arrow_count; i++)
        at = pb_fixed64(at, EVENT_FLOW, &slice->arrows[i].id);
    if (slice->flags && slice_start_doubt(slice->flags)) {
        if (function->type == NAME_FUNCTION)
            at = pb_text(at, EVENT_CATEGORY, "approximate");
        at = annotate_number(at, "approximate", ANNOTATION_BOOL, true);
        at = annotate_text(at, "start", slice_start_doubt(slice->flags));
    }
    close_packet(writer, packet, pb_close(event, at));
}

static void end(struct timeline *timeline, uint64_t time_ns, unsigned flags,
                struct arguments arguments)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    unsigned char *at, *packet = open_timed_packet(writer, time_ns, &at);
    unsigned char *event = pb_open(at, PACKET_TRACK_EVENT);
    at = pb_number(event, EVENT_TYPE, TYPE_END);
    for (struct argument argument;
         arguments.at != arguments.end && arguments_next(&arguments, &argument);)
        at = annotate(at, &argument);
    if (flags && slice_end_doubt(flags)) {
        if (!slice_start_doubt(flags))
            at = annotate_number(at, "approximate", ANNOTATION_BOOL, true);
        at = annotate_text(at, "end", slice_end_doubt(flags));
    }
    close_packet(writer, packet, pb_close(event, at));
}

/* An event with a time and a track of its own, which may come in any order. */
struct loose {
    unsigned char *packet, *event, *at;
};

static struct loose open_loose(struct perfetto *writer, uint64_t track, uint64_t time_ns,
                               unsigned type)
{
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *at = pb_number(packet, PACKET_TIMESTAMP, time_ns);
    at = pb_number(pb_number(at, PACKET_CLOCK, CLOCK_ID_BOOTTIME), PACKET_SEQUENCE, 1);
    unsigned char *event = pb_open(at, PACKET_TRACK_EVENT);
    return (struct loose){ packet, event,
                           pb_number(pb_number(event, EVENT_TYPE, type), EVENT_TRACK, track) };
}

/* On the process's track: slices before it may still be held back. */
static void notice(struct timeline *timeline, const char *name, uint64_t time_ns,
                   uint64_t length_ns)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    struct loose loose = open_loose(writer, writer->process_uuid, time_ns, TYPE_INSTANT);
    unsigned char *at = annotate_number(pb_text(loose.at, EVENT_NAME, name), "length_ns",
                                        ANNOTATION_UINT, length_ns);
    close_packet(writer, loose.packet, pb_close(loose.event, at));
}

static void begin_counter(struct timeline *timeline, const struct trace *trace, const char *group,
                          const char *name)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    if (writer->process != trace)
        describe_process(writer, trace);
    uint64_t parent = group_uuid(writer, group, writer->process_uuid);
    describe_child(writer, writer->counter_uuid = ++writer->last_uuid, parent, name, true);
}

static void point(struct timeline *timeline, uint64_t time_ns, double value)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    struct loose loose = open_loose(writer, writer->counter_uuid, time_ns, TYPE_COUNTER);
    close_packet(writer, loose.packet,
                 pb_close(loose.event, pb_fixed64(loose.at, EVENT_REAL_VALUE, &value)));
}

static void instant(struct timeline *timeline, uint64_t track, uint64_t time_ns, const char *name,
                    const struct arrow *arrow)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    struct loose loose = open_loose(writer, track, time_ns, TYPE_INSTANT);
    unsigned char *at = pb_text(pb_text(loose.at, EVENT_NAME, name), EVENT_CATEGORY, "flow");
    close_packet(writer, loose.packet,
                 pb_close(loose.event, arrow ? pb_fixed64(at, EVENT_FLOW, &arrow->id) : at));
}

static void finish(struct timeline *timeline)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    if (writer->at > writer->batch)
        flush(writer);
    deflater_destroy(writer->deflater);
    g_array_unref(writer->interned_in);
    g_hash_table_unref(writer->groups);
    g_free(writer);
}

struct timeline *perfetto_create(const struct run *run, FILE *out)
{
    struct perfetto *writer = g_new(struct perfetto, 1);
    *writer = (struct perfetto){
        .timeline = { begin_track, begin, end, notice, end_track, begin_counter, point, instant,
                      finish, 0 },
        .catalog = &run->catalog,
        .run = run,
        .deflater = deflater_create(out, BATCH_BYTES + PACKET_LIMIT_BYTES),
        .sequence = 1, /* that one is for loose events */
        .interned_in = g_array_new(false, true, sizeof(uint32_t)),
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    writer->at = writer->batch = deflater_batch(writer->deflater);
    if (run_trace(run, run->traces->len - 1)->rank >= 0)
        order_by_rank(writer);
    /* Even a run with no calls gives a file that opens. */
    describe_process(writer, run_trace(run, 0));
    return &writer->timeline;
}
