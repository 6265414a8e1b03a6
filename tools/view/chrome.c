/* Writes Chrome's JSON trace format, with a begin and an end event for each slice. Complete
 * events would be shorter, but lose the nesting of slices that start together. */
#include "tools/view/json.h"
#include "tools/view/words.h"
#include "tools/view/writers.h"

#include <inttypes.h>

/* The format has only processes and threads. A device and any other track get an id above all that
 * the kernel gives out. */
#define FIRST_MADE_UP_ID (1U << 22)

struct quoted {
    char *name, *location, *category;
};

struct chrome {
    struct timeline timeline; /* a track's number is its pid and its tid */
    const struct catalog *catalog;
    const struct run *run;
    FILE *out;
    const struct trace *process;
    uint32_t last_id;
    GHashTable *devices; /* of that process: number -> pid */
    GArray *functions;   /* struct quoted */
    char *counter;
};

static char *quote(const char *text)
{
    return json_finish(json_text(text));
}

static uint64_t track_number(uint64_t pid, uint32_t tid)
{
    return pid << 32 | tid;
}

static uint64_t process_track(const struct trace *trace)
{
    return track_number(trace_unique_id(trace, trace->pid), trace_unique_id(trace, trace->pid));
}

static void put_name(struct chrome *writer, const char *separator, const char *what, uint64_t track,
                     const char *name)
{
    g_autofree char *quoted = quote(name);
    fprintf(writer->out,
            "%s{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu32
            ",\"args\":{\"name\":%s}}",
            separator, what, track >> 32, (uint32_t)track, quoted);
}

static void open_event(struct chrome *writer, char phase, uint64_t track, uint64_t ns)
{
    struct piece piece;
    piece_init(&piece, writer->out);
    piece_add_text(&piece, ",\n{\"ph\":\"");
    piece_add(&piece, &phase, 1);
    piece_add_text(&piece, "\",\"pid\":");
    piece_add_number(&piece, track >> 32, 1);
    piece_add_text(&piece, ",\"tid\":");
    piece_add_number(&piece, (uint32_t)track, 1);
    piece_add_text(&piece, ",\"ts\":");
    piece_add_number(&piece, ns / 1000, 1);
    piece_add_text(&piece, ".");
    piece_add_number(&piece, ns % 1000, 3);
    piece_flush(&piece);
}

static void enter_process(struct chrome *writer, const struct trace *trace)
{
    if (writer->process == trace)
        return;
    g_autofree char *name = words_process(writer->run, trace);
    put_name(writer, writer->process ? ",\n" : "", "process_name", process_track(trace), name);
    writer->process = trace;
    g_hash_table_remove_all(writer->devices);
}

static uint32_t device_pid(struct chrome *writer, uint32_t device)
{
    uint32_t pid = GPOINTER_TO_UINT(g_hash_table_lookup(writer->devices, GUINT_TO_POINTER(device)));
    if (!pid) {
        g_autofree char *name = words_device(writer->run, writer->process, device);
        pid = ++writer->last_id;
        g_hash_table_insert(writer->devices, GUINT_TO_POINTER(device), GUINT_TO_POINTER(pid));
        put_name(writer, ",\n", "process_name", track_number(pid, pid), name);
    }
    return pid;
}

static void begin_track(struct timeline *timeline, const struct track *track)
{
    struct chrome *writer = (struct chrome *)timeline;
    enter_process(writer, track->trace);
    uint64_t pid = track->kind == TRACK_DEVICE ? device_pid(writer, track->device)
                                               : trace_unique_id(track->trace, track->trace->pid);
    timeline->track =
        track_number(pid, track->kind == TRACK_THREAD ? trace_unique_id(track->trace, track->tid)
                                                      : ++writer->last_id);
}

static void end_track(struct timeline *timeline, const struct track *track)
{
    g_autofree char *name = words_track(track);
    put_name((struct chrome *)timeline, ",\n", "thread_name", timeline->track, name);
}

static const struct quoted *quoted_function(struct chrome *writer, uint32_t index)
{
    if (index >= writer->functions->len)
        g_array_set_size(writer->functions, writer->catalog->functions->len);
    struct quoted *quoted = &g_array_index(writer->functions, struct quoted, index);
    const struct function *function = catalog_function(writer->catalog, index);
    if (!quoted->name) {
        g_autofree char *location =
            function->file ? g_strdup_printf("%s:%u", function->file, function->line) : NULL;
        quoted->name = quote(function->name);
        quoted->location = quote(location);
        quoted->category = slice_category(function) ? quote(slice_category(function)) : NULL;
    }
    return quoted;
}

static void quoted_clear(void *data)
{
    struct quoted *quoted = data;
    g_free(quoted->name);
    g_free(quoted->location);
    g_free(quoted->category);
}

/* It binds to the innermost slice that is open at that time. */
static void put_arrow(struct chrome *writer, uint64_t track, uint64_t ns, const struct arrow *arrow)
{
    open_event(writer, arrow->starts ? 's' : 'f', track, ns);
    fprintf(writer->out,
            ",\"name\":\"flow\",\"cat\":\"flow\",\"id\":\"0x%" PRIx64 "\",\"bp\":\"e\"}",
            arrow->id);
}

static void begin(struct timeline *timeline, const struct slice *slice)
{
    struct chrome *writer = (struct chrome *)timeline;
    const char *doubt = slice_start_doubt(slice->flags);
    open_event(writer, 'B', timeline->track, slice->time_ns);
    struct piece piece;
    piece_init(&piece, writer->out);
    piece_add_text(&piece, ",\"name\":");
    if (slice->merged) {
        g_autofree char *name = slice_merged_name(writer->catalog, slice);
        json_add_text(&piece, name);
        piece_add_text(&piece, ",\"cat\":\"merged\",\"args\":{\"calls\":");
        piece_add_number(&piece, slice->merged, 1);
    } else {
        const struct quoted *function = quoted_function(writer, slice->function);
        piece_add_text(&piece, function->name);
        if (function->category || doubt) {
            piece_add_text(&piece, ",\"cat\":");
            piece_add_text(&piece, function->category ?: "\"approximate\"");
        }
        piece_add_text(&piece, ",\"args\":{\"source\":");
        piece_add_text(&piece, function->location);
    }
    if (doubt)
        fprintf(piece_flush(&piece), ",\"approximate\":true,\"start\":\"%s\"", doubt);
    piece_add_text(&piece, "}}");
    piece_flush(&piece);
    for (size_t i = 0; i < slice->arrow_count; i++)
        put_arrow(writer, timeline->track, slice->time_ns, &slice->arrows[i]);
}

static void end(struct timeline *timeline, uint64_t time_ns, unsigned flags,
                struct arguments arguments)
{
    struct chrome *writer = (struct chrome *)timeline;
    open_event(writer, 'E', timeline->track, time_ns);
    if (slice_end_doubt(flags) || arguments.at != arguments.end) {
        g_autoptr(GByteArray) all = g_byte_array_new();
        g_byte_array_append(all, arguments.at, (unsigned)(arguments.end - arguments.at));
        if (slice_end_doubt(flags)) {
            arguments_add(all, &(struct argument){ "approximate", VALUE_BOOL, .natural = true });
            arguments_add_text(all, "end", slice_end_doubt(flags));
        }
        g_autofree char *object = json_arguments(arguments_in(all));
        fprintf(writer->out, ",\"args\":%s", object);
    }
    putc_unlocked('}', writer->out);
}

static void notice(struct timeline *timeline, const char *name, uint64_t time_ns,
                   uint64_t length_ns)
{
    struct chrome *writer = (struct chrome *)timeline;
    open_event(writer, 'i', timeline->track, time_ns);
    fprintf(writer->out, ",\"name\":\"%s\",\"s\":\"p\",\"args\":{\"length_ns\":%" PRIu64 "}}", name,
            length_ns);
}

static void begin_counter(struct timeline *timeline, const struct trace *trace, const char *group,
                          const char *name)
{
    struct chrome *writer = (struct chrome *)timeline;
    (void)group;
    enter_process(writer, trace);
    g_free(writer->counter);
    writer->counter = quote(name);
}

static void point(struct timeline *timeline, uint64_t time_ns, double value)
{
    struct chrome *writer = (struct chrome *)timeline;
    open_event(writer, 'C', process_track(writer->process), time_ns);
    fprintf(writer->out, ",\"name\":%s,\"args\":{\"value\":%.17g}}", writer->counter, value);
}

static void instant(struct timeline *timeline, uint64_t track, uint64_t time_ns, const char *name,
                    const struct arrow *arrow)
{
    struct chrome *writer = (struct chrome *)timeline;
    g_autofree char *quoted = quote(name);
    open_event(writer, 'B', track, time_ns);
    fprintf(writer->out, ",\"name\":%s,\"cat\":\"flow\"}", quoted);
    if (arrow)
        put_arrow(writer, track, time_ns, arrow);
    open_event(writer, 'E', track, time_ns);
    fputc('}', writer->out);
}

static void finish(struct timeline *timeline)
{
    struct chrome *writer = (struct chrome *)timeline;
    fputs("\n]}\n", writer->out);
    g_array_unref(writer->functions);
    g_hash_table_unref(writer->devices);
    g_free(writer->counter);
    g_free(writer);
}

struct timeline *chrome_create(const struct run *run, FILE *out)
{
    struct chrome *writer = g_new(struct chrome, 1);
    *writer = (struct chrome){
        .timeline = { begin_track, begin, end, notice, end_track, begin_counter, point, instant,
                      finish, 0 },
        .catalog = &run->catalog,
        .run = run,
        .out = out,
        .last_id = FIRST_MADE_UP_ID,
        .devices = g_hash_table_new(NULL, NULL),
        .functions = g_array_new(false, true, sizeof(struct quoted)),
    };
    g_array_set_clear_func(writer->functions, quoted_clear);
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", out);
    enter_process(writer, run_trace(run, 0));
    return &writer->timeline;
}
