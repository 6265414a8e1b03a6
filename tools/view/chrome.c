/* Writes Chrome's JSON trace format, with a begin and an end event for each slice. Complete
 * events would be shorter, but lose the nesting of slices that start together. */
#include "tools/view/table.h"
#include "tools/view/words.h"
#include "tools/view/writers.h"

#include <inttypes.h>

/* The format has only threads. Other tracks get ids above any that the kernel gives out. */
#define FIRST_MADE_UP_TID (1U << 22)

struct quoted {
    char *name, *location;
};

struct chrome {
    struct timeline timeline;
    const struct catalog *catalog;
    FILE *out;
    const struct trace *process;
    uint32_t tid, made_up_tids;
    struct quoted *functions;
};

static char *quote(const char *text)
{
    json_auto_t *string = json_text(text);
    return json_dumps(string, JSON_ENCODE_ANY);
}

static void put_name(struct chrome *writer, const char *what, const char *name)
{
    g_autofree char *quoted = quote(name);
    fprintf(writer->out,
            "{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu32
            ",\"args\":{\"name\":%s}}",
            what, writer->process->pid, writer->tid, quoted);
}

static void open_event(struct chrome *writer, char phase, uint64_t ns)
{
    fprintf(writer->out,
            ",\n{\"ph\":\"%c\",\"pid\":%" PRIu64 ",\"tid\":%" PRIu32 ",\"ts\":%" PRIu64 ".%03u",
            phase, writer->process->pid, writer->tid, ns / 1000, (unsigned)(ns % 1000));
}

static void begin_track(struct timeline *timeline, const struct track *track)
{
    struct chrome *writer = (struct chrome *)timeline;
    writer->tid =
        track->kind == TRACK_THREAD ? track->tid : FIRST_MADE_UP_TID + writer->made_up_tids++;
    if (writer->process != track->trace) {
        writer->process = track->trace;
        fputs(",\n", writer->out);
        put_name(writer, "process_name", track->trace->program);
    }
}

static void end_track(struct timeline *timeline, const struct track *track)
{
    struct chrome *writer = (struct chrome *)timeline;
    g_autofree char *name = words_track(track);
    fputs(",\n", writer->out);
    put_name(writer, "thread_name", name);
}

static const struct quoted *quoted_function(struct chrome *writer, uint32_t index)
{
    struct quoted *quoted = &writer->functions[index];
    const struct function *function = catalog_function(writer->catalog, index);
    if (!quoted->name) {
        g_autofree char *location =
            function->file ? g_strdup_printf("%s:%u", function->file, function->line) : NULL;
        quoted->name = quote(function->name);
        quoted->location = quote(location);
    }
    return quoted;
}

static void begin(struct timeline *timeline, const struct slice *slice)
{
    struct chrome *writer = (struct chrome *)timeline;
    FILE *out = writer->out;
    const char *doubt = slice_start_doubt(slice->flags);
    open_event(writer, 'B', slice->time_ns);
    if (slice->merged) {
        g_autofree char *name = slice_merged_name(writer->catalog, slice), *quoted = quote(name);
        fprintf(out, ",\"name\":%s,\"cat\":\"merged\",\"args\":{\"calls\":%" PRIu64, quoted,
                slice->merged);
    } else {
        const struct quoted *function = quoted_function(writer, slice->function);
        fprintf(out, ",\"name\":%s%s,\"args\":{\"source\":%s", function->name,
                doubt ? ",\"cat\":\"approximate\"" : "", function->location);
    }
    if (doubt)
        fprintf(out, ",\"approximate\":true,\"start\":\"%s\"", doubt);
    fputs("}}", out);
}

static void end(struct timeline *timeline, uint64_t time_ns, unsigned flags)
{
    struct chrome *writer = (struct chrome *)timeline;
    open_event(writer, 'E', time_ns);
    if (slice_end_doubt(flags))
        fprintf(writer->out, ",\"args\":{\"approximate\":true,\"end\":\"%s\"}",
                slice_end_doubt(flags));
    fputc('}', writer->out);
}

static void stall(struct timeline *timeline, uint64_t time_ns, uint64_t length_ns)
{
    struct chrome *writer = (struct chrome *)timeline;
    open_event(writer, 'i', time_ns);
    fprintf(writer->out,
            ",\"name\":\"" STALL_NAME "\",\"s\":\"p\",\"args\":{\"length_ns\":%" PRIu64 "}}",
            length_ns);
}

static void finish(struct timeline *timeline)
{
    struct chrome *writer = (struct chrome *)timeline;
    fputs("\n]}\n", writer->out);
    for (unsigned i = 0; i < writer->catalog->functions->len; i++) {
        g_free(writer->functions[i].name);
        g_free(writer->functions[i].location);
    }
    g_free(writer->functions);
    g_free(writer);
}

struct timeline *chrome_create(const struct run *run, FILE *out)
{
    struct chrome *writer = g_new0(struct chrome, 1);
    writer->timeline = (struct timeline){ begin_track, begin, end, stall, end_track, finish };
    writer->catalog = &run->catalog;
    writer->out = out;
    writer->functions = g_new0(struct quoted, run->catalog.functions->len);
    writer->process = run_trace(run, 0);
    writer->tid = (uint32_t)writer->process->pid;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", out);
    put_name(writer, "process_name", writer->process->program);
    return &writer->timeline;
}
