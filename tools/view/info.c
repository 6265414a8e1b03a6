/* trace-view info: what a trace holds, how the run ended, and where each thread was then. */
#include "runtime/settings.h"
#include "tools/view/census.h"
#include "tools/view/command.h"
#include "tools/view/notes.h"
#include "tools/view/off_cpu.h"
#include "tools/view/overhead.h"
#include "tools/view/table.h"
#include "tools/view/words.h"

#include <inttypes.h>
#include <stdio.h>

/* Text leaves out threads past this many, unless they have open calls. */
#define TEXT_THREADS 20
#define TEXT_STACK 32

static struct table_options table_options;

static const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_STRING, &table_options.format,
      "text (default), json, or csv for the threads alone", "FORMAT" },
    { 0 },
};

static struct figures sum_up(const GArray *threads)
{
    struct figures sum = { .first_ns = UINT64_MAX };
    for (unsigned i = 0; i < threads->len; i++) {
        const struct figures *one = &g_array_index(threads, struct thread, i).figures;
        sum.timed += one->timed;
        sum.quiet += one->quiet;
        sum.samples += one->samples;
        sum.unwound += one->unwound;
        sum.stalls += one->stalls;
        sum.stalled_ns += one->stalled_ns;
        sum.delays += one->delays;
        sum.hooks_ps += one->hooks_ps;
        sum.long_delays += one->long_delays;
        sum.delayed_ns += one->delayed_ns;
        sum.longest_delay_ns = MAX(sum.longest_delay_ns, one->longest_delay_ns);
        sum.first_ns = one->last_ns ? MIN(sum.first_ns, one->first_ns) : sum.first_ns;
        sum.last_ns = MAX(sum.last_ns, one->last_ns);
    }
    sum.first_ns = MIN(sum.first_ns, sum.last_ns);
    return sum;
}

/* Of the thread to which the hooks added most; 1 if there is no estimate. */
static double slowdown(const GArray *threads)
{
    struct figures most = { 0 };
    for (unsigned i = 0; i < threads->len; i++) {
        const struct figures *one = &g_array_index(threads, struct thread, i).figures;
        most = one->hooks_ps > most.hooks_ps && one->last_ns > one->first_ns ? *one : most;
    }
    double span_ns = (double)MAX(most.last_ns - most.first_ns, 1);
    return 1 / MAX(1 - (double)most.hooks_ps / 1000 / span_ns, OVERHEAD_LEAST_SHARE);
}

static void add_notes(GPtrArray *notes, const struct figures *sum)
{
    if (sum->quiet)
        note(notes,
             "%s calls of cheap functions were counted but not timed; their time is estimated from "
             "%s samples. TRACE_LEVEL=3 times every call",
             words_count(sum->quiet).text, words_count(sum->samples).text);
    if (sum->unwound)
        note(notes, "%s timed calls were left by an exception or a jump",
             words_count(sum->unwound).text);
    notes_add_stalls(notes, sum->stalls);
    if (sum->long_delays)
        note(notes,
             "delays of %s or more while fntrace made room in the trace: %s of %s, the longest %s. "
             "The timeline marks them",
             words_duration(LONG_DELAY_NS).text, words_count(sum->long_delays).text,
             words_count(sum->delays).text, words_duration(sum->longest_delay_ns).text);
}

static char *started(const struct trace *trace)
{
    g_autoptr(GDateTime) time =
        g_date_time_new_from_unix_local((int64_t)(trace->start_unix_ns / 1000000000));
    return g_date_time_format_iso8601(time);
}

static void print_process(const struct trace *trace)
{
    char buffer[256];
    struct text filter = TEXT_IN(buffer);
    filter_describe(&filter, trace->filter);
    g_autofree char *ending = notes_ending(trace), *time = started(trace);
    g_autofree char *size = g_format_size(trace->size_bytes);
    g_autofree char *ring = g_format_size_full(trace->ring_bytes, G_FORMAT_SIZE_IEC_UNITS);
    putchar('\n');
    g_autofree char *rank = g_strdup_printf(" (rank %" PRId64 ")", trace->rank);
    print_line("Process %" PRIu64 "%s: %s", trace->pid, trace->rank < 0 ? "" : rank,
               trace->command);
    print_line("  file      %s (%s, %s, format %" PRIu64 ")", trace->path, size,
               trace->sealed ? "sealed" : "not sealed", trace->version);
    print_line("  started   %s on %s", time, trace->host);
    print_line("  settings  filter %s, level %" PRIu64 ", clock %s%s%s", buffer, trace->level,
               trace->clock, trace->ring_bytes ? ", ring " : "", trace->ring_bytes ? ring : "");
    if (trace->buffered_for)
        print_line("  writing   buffered (%s): a crash or a kill loses the last calls",
                   trace->buffered_for);
    for (unsigned i = 0; i < trace->facts.devices->len; i++) {
        const struct device *device = &g_array_index(trace->facts.devices, struct device, i);
        g_autofree char *name = facts_device_name(&trace->facts, device->id);
        print_line("  device    %s: %s, %" PRIu64 " multiprocessors, compute capability %" PRIu64
                   ".%" PRIu64,
                   name, words_bytes((double)device->memory_bytes, "").text,
                   device->multiprocessors, device->major, device->minor);
    }
    g_autofree char *off_cpu = off_cpu_describe(trace);
    if (off_cpu)
        print_line("  off CPU   %s", off_cpu);
    print_line("  end       %s", ending);
}

static void print_thread(const struct thread *thread)
{
    struct word count = words_count(thread->figures.timed + thread->figures.quiet);
    if (thread->kind == TRACK_THREAD)
        print_line("  thread %" PRIu32 " (%s): %s calls", thread->tid, thread->name, count.text);
    else
        print_line("  %s: %s calls", thread->name, count.text);
    unsigned shown = thread->open ? MIN(thread->open->len, TEXT_STACK) : 0;
    for (unsigned i = 0; i < shown; i++) {
        const struct open_place *function = &g_array_index(thread->open, struct open_place, i);
        if (function->file)
            print_line("    %s %s (%s:%u)", i ? "from" : "  in", function->name, function->file,
                       function->line);
        else
            print_line("    %s %s", i ? "from" : "  in", function->name);
    }
    if (shown < thread->open_depth)
        print_line("    and %s more", words_count(thread->open_depth - shown).text);
}

static void print_text(const struct run *run, const GArray *threads, const struct figures *sum,
                       const GPtrArray *notes)
{
    print_line("Run %s", run_trace(run, 0)->run);
    print_line("  span       %s", words_duration(sum->last_ns - sum->first_ns).text);
    print_line("  calls      %s (%s timed, %s counted only)",
               words_count(sum->timed + sum->quiet).text, words_count(sum->timed).text,
               words_count(sum->quiet).text);
    if (sum->hooks_ps)
        print_line("  slowdown   about %.2f times, in the thread that paid most; tracing added %s "
                   "to all",
                   slowdown(threads), words_duration(sum->hooks_ps / 1000).text);
    print_line(
        "  functions  %s",
        words_count(run->catalog.functions->len - g_hash_table_size(run->catalog.others) - 1).text);
    print_line("  processes  %s", words_count(run->traces->len).text);
    print_line("  tracks     %s", words_count(threads->len).text);

    const struct thread *thread = (const struct thread *)threads->data;
    for (unsigned i = 0, at = 0; i < run->traces->len; i++) {
        unsigned seen = 0, left_out = 0;
        print_process(run_trace(run, i));
        for (; at < threads->len && thread[at].trace == run_trace(run, i); at++) {
            if (++seen <= TEXT_THREADS || thread[at].open)
                print_thread(&thread[at]);
            else
                left_out++;
        }
        if (left_out)
            print_line("  and %s more, with no open call", words_count(left_out).text);
    }
    if (notes->len)
        puts("\nNotes");
    for (unsigned i = 0; i < notes->len; i++)
        print_line("  %s", (const char *)notes->pdata[i]);
}

static const struct column thread_columns[] = {
    { "pid", NULL, COLUMN_ID, 0 },
    { "tid", NULL, COLUMN_ID, 0 },
    { "kind", NULL, COLUMN_TEXT, 0 },
    { "name", NULL, COLUMN_TEXT, 0 },
    { "calls", NULL, COLUMN_COUNT, 0 },
    { "timed_calls", NULL, COLUMN_COUNT, 0 },
    { "stalls", NULL, COLUMN_COUNT, 0 },
    { "open_depth", NULL, COLUMN_COUNT, 0 },
    { "open_call", NULL, COLUMN_TEXT, 0 },
    { "stack", NULL, COLUMN_JSON, 0 },
    { 0 },
};

static void add_thread(struct table *table, const struct thread *thread)
{
    const char *innermost = NULL;
    json_t *stack = json_array();
    for (unsigned i = thread->open ? thread->open->len : 0; i-- > 0;) {
        innermost = g_array_index(thread->open, struct open_place, i).name;
        json_array_append_new(stack, json_text(innermost));
    }
    g_autofree char *stack_text = json_finish(stack);
    const struct figures *figures = &thread->figures;
    table_add(table, (struct cell[]){
                         cell_number(thread->trace->pid), cell_number(thread->tid),
                         cell_text(words_track_kind(thread->kind)), cell_text(thread->name),
                         cell_number(figures->timed + figures->quiet), cell_number(figures->timed),
                         cell_number(figures->stalls), cell_number(thread->open_depth),
                         cell_text(innermost), cell_text(stack_text) });
}

static json_t *devices_json(const GArray *devices)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < devices->len; i++) {
        const struct device *device = &g_array_index(devices, struct device, i);
        json_array_append_new(
            list,
            json_pack("{so so so so so so so so}", "id", json_figure(device->id), "name",
                      json_text(device->name), "memory_bytes", json_figure(device->memory_bytes),
                      "bandwidth_kbps", json_figure(device->bandwidth_kbps), "multiprocessors",
                      json_figure(device->multiprocessors), "clock_khz",
                      json_figure(device->clock_khz), "major", json_figure(device->major), "minor",
                      json_figure(device->minor)));
    }
    return list;
}

static json_t *process_json(const struct trace *trace)
{
    g_autofree char *ending = notes_ending(trace), *off_cpu = off_cpu_describe(trace);
    const struct status *status = &trace->status;
    return json_pack(
        "{so so so so so so so so so so so so so so so so sb sb sb sb so so so so so}", "rank",
        json_figure_if(trace->rank >= 0, (uint64_t)trace->rank), "devices",
        devices_json(trace->facts.devices), "dropped_gpu_records",
        json_figure(status->dropped_work), "untimed_gpu_records", json_figure(status->untimed_work),
        "file", json_text(trace->path), "size_bytes", json_figure(trace->size_bytes), "version",
        json_figure(trace->version), "pid", json_figure(trace->pid), "parent_pid",
        json_figure(trace->parent_pid), "command", json_text(trace->command), "host",
        json_text(trace->host), "start_unix_ns", json_figure(trace->start_unix_ns), "clock",
        json_text(trace->clock), "filter", json_sprintf("0x%" PRIx64, trace->filter), "level",
        json_figure(trace->level), "ring_bytes", json_figure(trace->ring_bytes), "sealed",
        trace->sealed, "running", trace->live, "ended_early", notes_ended_early(trace), "damaged",
        trace->damage->len > 0, "end", json_text(ending), "stopped_after_ns",
        json_figure_if(status->stopped.ns, status->stopped.ns - trace->start_ns), "stop_reason",
        json_text(status->stopped.ns ? stop_reason_text(status->stop_reason) : NULL), "buffered",
        json_text(trace->buffered_for), "off_cpu", json_text(off_cpu));
}

static void print_table(struct table *table, const GArray *threads, const struct figures *sum)
{
    const struct run *run = table->run;
    table->omitted = table->format == TABLE_CSV ? 1U << (table->column_count - 1) : 0;
    for (unsigned i = 0; i < threads->len; i++)
        add_thread(table, &g_array_index(threads, struct thread, i));
    json_t *processes = json_array();
    for (unsigned i = 0; i < run->traces->len; i++)
        json_array_append_new(processes, process_json(run_trace(run, i)));
    json_object_update_new(
        table->rest,
        json_pack("{so so so so so so so so so so so so so}", "run",
                  json_text(run_trace(run, 0)->run), "span_ns",
                  json_figure(sum->last_ns - sum->first_ns), "calls",
                  json_figure(sum->timed + sum->quiet), "timed_calls", json_figure(sum->timed),
                  "samples", json_figure(sum->samples), "unwound_calls", json_figure(sum->unwound),
                  "stalls", json_figure(sum->stalls), "stalled_ns", json_figure(sum->stalled_ns),
                  "delays", json_figure(sum->delays), "long_delays", json_figure(sum->long_delays),
                  "delayed_ns", json_figure(sum->delayed_ns), "longest_delay_ns",
                  json_figure(sum->longest_delay_ns), "processes", processes));
    json_object_update_new(
        table->rest,
        json_pack("{so so}", "overhead_ns", json_figure_if(sum->hooks_ps, sum->hooks_ps / 1000),
                  "slowdown", sum->hooks_ps ? json_measure(slowdown(threads)) : json_null()));
    table_print(table);
}

static bool run_info(struct invocation *invocation, GError **error)
{
    static const struct table_layout layout = { "threads", .columns = thread_columns };
    struct run *run = &invocation->run;
    AUTO_TABLE table = { 0 };
    if (!table_init(&table, &layout, &table_options, run, error) ||
        !invocation_open(invocation, error))
        return false;
    bool is_stored;
    g_autoptr(GArray) threads = census_take(run, &is_stored, error);
    if (!threads)
        return false;

    struct figures sum = sum_up(threads);
    GPtrArray *notes = table.notes;
    g_ptr_array_extend_and_steal(notes, notes_collect(run));
    add_notes(notes, &sum);
    if (is_stored)
        note(notes,
             "these figures were stored by the seal; `summary` also checks the events for damage");
    if (table.format == TABLE_TEXT)
        print_text(run, threads, &sum, notes);
    else
        print_table(&table, threads, &sum);
    if (table.format == TABLE_CSV || run_is_damaged(run))
        notes_say(notes);
    return true;
}

const struct command info_command = {
    "info",
    "Say what a trace holds, how the run ended, and where each thread was.\n"
    "It also reads the trace of a running program, and so shows where that hangs.",
    "prog.fntrace",
    options,
    true,
    run_info,
};
