/* Writes Perfetto's protobuf: a packet sequence per track, with interned names and delta times,
 * in deflated batches. Field numbers are those of Perfetto's protos/perfetto/trace. */
#include "tools/view/protobuf.h"
#include "tools/view/words.h"
#include "tools/view/writers.h"

#include <libdeflate.h>

enum { TRACE_PACKET = 1 };
enum {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_COMPRESSED = 50,
    PACKET_CLOCK = 58,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK_DESCRIPTOR = 60,
};
enum { SEQUENCE_CLEARED = 1 };
enum { DEFAULTS_TRACK_EVENT = 11, DEFAULTS_CLOCK = 58, EVENT_DEFAULTS_TRACK = 11 };
enum { SNAPSHOT_CLOCKS = 1, CLOCK_ID = 1, CLOCK_TIMESTAMP = 2, CLOCK_INCREMENTAL = 3 };
enum { CLOCK_ID_BOOTTIME = 6, CLOCK_ID_DELTAS = 64 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD_INFO = 4, TRACK_PARENT = 5 };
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
};
enum { TYPE_BEGIN = 1, TYPE_END = 2, TYPE_INSTANT = 3 };
enum { ANNOTATION_BOOL = 2, ANNOTATION_UINT = 3, ANNOTATION_STRING = 6, ANNOTATION_NAME = 10 };
enum { INTERNED_NAME = 2, INTERNED_LOCATION = 4, INTERNED_IID = 1, INTERNED_TEXT = 2 };
enum { LOCATION_FILE = 2, LOCATION_LINE = 4 };

/* A compressed packet must stay under 512 KB. One packet can hold two strings of the greatest
 * length, but such text shrinks. */
#define BATCH_BYTES (256U << 10)
#define PACKET_LIMIT_BYTES (640U << 10)
#define DEFLATE_LEVEL 1

struct perfetto {
    struct timeline timeline;
    const struct catalog *catalog;
    FILE *out;
    struct libdeflate_compressor *compressor;
    unsigned char *batch, *at, *deflated;
    const struct trace *process;
    uint64_t last_uuid, process_uuid, track_uuid;
    uint32_t sequence;
    uint32_t *interned_in; /* by function: the last sequence that has its name */
    uint64_t last_ns;
    bool has_clock;
    char first_name[THREAD_NAME_BYTES + 1];
};

static void flush(struct perfetto *writer)
{
    size_t size_bytes = libdeflate_zlib_compress(
        writer->compressor, writer->batch, (size_t)(writer->at - writer->batch), writer->deflated,
        2 * (size_t)(BATCH_BYTES + PACKET_LIMIT_BYTES));
    unsigned char inner[16], outer[16];
    size_t inner_bytes = (size_t)(pb_bytes_head(inner, PACKET_COMPRESSED, size_bytes) - inner);
    fwrite(outer, 1, (size_t)(pb_bytes_head(outer, TRACE_PACKET, inner_bytes + size_bytes) - outer),
           writer->out);
    fwrite(inner, 1, inner_bytes, writer->out);
    fwrite(writer->deflated, 1, size_bytes, writer->out);
    writer->at = writer->batch;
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
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *descriptor = pb_open(packet, PACKET_TRACK_DESCRIPTOR);
    unsigned char *process =
        pb_open(pb_number(descriptor, TRACK_UUID, writer->process_uuid), TRACK_PROCESS);
    unsigned char *at = pb_number(process, PROCESS_PID, trace->pid);
    at = pb_text(pb_text(at, PROCESS_COMMAND, trace->command), PROCESS_NAME, trace->program);
    close_packet(writer, packet, pb_close(descriptor, pb_close(process, at)));
}

static void describe_track(struct perfetto *writer, const struct track *track)
{
    g_autofree char *name = words_track(track);
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *descriptor = pb_open(packet, PACKET_TRACK_DESCRIPTOR);
    unsigned char *at = pb_number(descriptor, TRACK_UUID, writer->track_uuid);
    if (track->kind == TRACK_THREAD) {
        unsigned char *thread = pb_open(at, TRACK_THREAD_INFO);
        at = pb_number(pb_number(thread, THREAD_PID, track->trace->pid), THREAD_TID, track->tid);
        at = pb_close(thread, pb_text(at, THREAD_NAME, name));
    } else {
        at = pb_text(pb_number(at, TRACK_PARENT, writer->process_uuid), TRACK_NAME, name);
    }
    close_packet(writer, packet, pb_close(descriptor, at));
}

static void begin_track(struct timeline *timeline, const struct track *track)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    if (writer->process != track->trace)
        describe_process(writer, track->trace);
    writer->track_uuid = ++writer->last_uuid;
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
                  pb_close(event, pb_number(event, EVENT_DEFAULTS_TRACK, writer->track_uuid)));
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

static unsigned char *annotate_doubt(unsigned char *at, const char *name, const char *doubt)
{
    unsigned char *annotation = pb_open(at, EVENT_ANNOTATION);
    at = pb_text(pb_text(annotation, ANNOTATION_NAME, name), ANNOTATION_STRING, doubt);
    return pb_close(annotation, at);
}

static void begin(struct timeline *timeline, const struct slice *slice)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    const struct function *function = catalog_function(writer->catalog, slice->function);
    unsigned char *at, *packet = open_timed_packet(writer, slice->time_ns, &at);
    if (!slice->merged && G_UNLIKELY(writer->interned_in[function->index] != writer->sequence)) {
        writer->interned_in[function->index] = writer->sequence;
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
    }
    if (slice->flags && slice_start_doubt(slice->flags)) {
        at = annotate_number(pb_text(at, EVENT_CATEGORY, "approximate"), "approximate",
                             ANNOTATION_BOOL, true);
        at = annotate_doubt(at, "start", slice_start_doubt(slice->flags));
    }
    close_packet(writer, packet, pb_close(event, at));
}

static void end(struct timeline *timeline, uint64_t time_ns, unsigned flags)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    unsigned char *at, *packet = open_timed_packet(writer, time_ns, &at);
    unsigned char *event = pb_open(at, PACKET_TRACK_EVENT);
    at = pb_number(event, EVENT_TYPE, TYPE_END);
    if (flags && slice_end_doubt(flags)) {
        if (!slice_start_doubt(flags))
            at = annotate_number(at, "approximate", ANNOTATION_BOOL, true);
        at = annotate_doubt(at, "end", slice_end_doubt(flags));
    }
    close_packet(writer, packet, pb_close(event, at));
}

/* On the process's track, with a time of its own: slices before it may still be held back. */
static void stall(struct timeline *timeline, uint64_t time_ns, uint64_t length_ns)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    unsigned char *packet = pb_open(writer->at, TRACE_PACKET);
    unsigned char *at = pb_number(packet, PACKET_TIMESTAMP, time_ns);
    at = pb_number(pb_number(at, PACKET_CLOCK, CLOCK_ID_BOOTTIME), PACKET_SEQUENCE, 1);
    unsigned char *event = pb_open(at, PACKET_TRACK_EVENT);
    at = pb_number(pb_number(event, EVENT_TYPE, TYPE_INSTANT), EVENT_TRACK, writer->process_uuid);
    at = annotate_number(pb_text(at, EVENT_NAME, STALL_NAME), "length_ns", ANNOTATION_UINT,
                         length_ns);
    close_packet(writer, packet, pb_close(event, at));
}

static void finish(struct timeline *timeline)
{
    struct perfetto *writer = (struct perfetto *)timeline;
    if (writer->at > writer->batch)
        flush(writer);
    libdeflate_free_compressor(writer->compressor);
    g_free(writer->batch);
    g_free(writer->deflated);
    g_free(writer->interned_in);
    g_free(writer);
}

struct timeline *perfetto_create(const struct run *run, FILE *out)
{
    struct perfetto *writer = g_new(struct perfetto, 1);
    *writer = (struct perfetto){
        .timeline = { begin_track, begin, end, stall, end_track, finish },
        .catalog = &run->catalog,
        .out = out,
        .compressor = libdeflate_alloc_compressor(DEFLATE_LEVEL),
        .batch = g_malloc(BATCH_BYTES + PACKET_LIMIT_BYTES),
        .deflated = g_malloc(2 * (size_t)(BATCH_BYTES + PACKET_LIMIT_BYTES)),
        .sequence = 1, /* that one is for stalls */
        .interned_in = g_new0(uint32_t, run->catalog.functions->len),
    };
    writer->at = writer->batch;
    /* Even a run with no calls gives a file that opens. */
    describe_process(writer, run_trace(run, 0));
    return &writer->timeline;
}
