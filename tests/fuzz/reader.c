/* Fuzzes the reader and the views behind it. Whatever the file, events must nest and keep order. */
#include "format/checksum.h"
#include "format/seal.h"
#include "symbolizer/symbolizer.h"
#include "tools/view/command.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct checker {
    struct sink sink;
    GArray *stack;
    uint64_t now_ns;
    const struct catalog *catalog;
    bool in_track;
};

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_track_edge(struct sink *sink, const struct track *track)
{
    struct checker *checker = (struct checker *)sink;
    require(track->kind < TRACK_KINDS && !checker->stack->len);
    checker->in_track = !checker->in_track;
    checker->now_ns = 0;
}

static void check_events(struct sink *sink, const struct event *events, size_t count)
{
    struct checker *checker = (struct checker *)sink;
    GArray *stack = checker->stack;
    require(checker->in_track);
    for (const struct event *event = events; event < events + count; event++) {
        if (event->kind != EVENT_ENTER && event->kind != EVENT_EXIT)
            continue;
        require(event->function < checker->catalog->functions->len &&
                event->value >= checker->now_ns);
        checker->now_ns = event->value;
        if (event->kind == EVENT_ENTER) {
            g_array_append_val(stack, event->function);
        } else {
            require(stack->len &&
                    g_array_index(stack, uint32_t, stack->len - 1) == event->function);
            g_array_set_size(stack, stack->len - 1);
        }
    }
}

static void check_stream(char **paths, const struct selection_request *request)
{
    AUTO_RUN run = { 0 };
    if (!run_init(&run, paths, true, NULL))
        return;
    symbolize(&run.catalog, false);
    run_select(&run, request, NULL);
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(uint32_t));
    struct checker checker = { .sink = { check_track_edge, check_events,
                                         .end_track = check_track_edge },
                               .stack = stack,
                               .catalog = &run.catalog };
    require(run_replay(&run, &checker.sink, NULL) && !checker.in_track);

    FILE *nowhere = fopen("/dev/null", "w");
    require(trace_reopen(run_trace(&run, 0), NULL));
    trace_seal(run_trace(&run, 0), &run.catalog, nowhere);
    fclose(nowhere);
}

/* A command, and an option of it that takes text. */
static const struct use {
    const struct command *command;
    const char *option, *value;
} uses[] = {
    { &summary_command, "by", "function" },     { &summary_command, "by", "file" },
    { &summary_command, "by", "scope" },        { &summary_command, "by", "kind" },
    { &summary_command, "by", "kernel" },       { &summary_command, "by", "copy" },
    { &summary_command, "by", "gap" },          { &summary_command, "by", "allocation" },
    { &summary_command, "per", "thread" },      { &summary_command, "per", "rank" },
    { &tree_command, "format", "text" },        { &tree_command, "format", "folded" },
    { &tree_command, "weight", "gpu" },         { &tree_command, "callers", "*1*" },
    { &info_command, "format", "text" },        { &info_command, "format", "json" },
    { &convert_command, "format", "perfetto" }, { &convert_command, "format", "chrome" },
    { &replay_command, "format", "text" },      { &replay_command, "format", "json" },
    { &export_command, "format", "msgpack" },   { &export_command, "format", "jsonl" },
    { &export_command, "format", "csv" },       { &export_command, "format", "pprof" },
    { &steps_command, "by", "step" },           { &steps_command, "by", "epoch" },
    { &slowest_command, "format", "text" },     { &diff_command, "format", "text" },
    { &exclude_command, "format", "rules" },    { &report_command, "output", "/dev/null" },
};

static void set_option(const struct command *command, const char *name, const char *value)
{
    for (const GOptionEntry *entry = command->options; entry->long_name; entry++) {
        if (strcmp(entry->long_name, name) == 0)
            *(const char **)entry->arg_data = value;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *some[] = { "*1*", NULL };
    static const struct selection_request requests[] = {
        { 0 },
        { 0 },
        { 0 },
        { .from = "100us", .to = "2ms" },
        { .functions = some, .depth = 3 },
        { .under = some, .min_duration = "1us", .from = "50us" },
        { .steps = "2-" },
        { .step_name = "*1*" },
        { .where = "n=1" }
    };
    /* So the input stays a plain trace, and each change to it tries another use. */
    uint32_t hash = record_checksum(data, size);
    const struct use *use = &uses[(hash & 0xfff) % G_N_ELEMENTS(uses)];
    const struct selection_request *request = &requests[(hash >> 12) % G_N_ELEMENTS(requests)];
    const struct command *command = use->command;
    bool is_merged = hash >> 29 == 0 && command != &diff_command;

    int fd = memfd_create("input", 0);
    require(write(fd, data, size) == (ssize_t)size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    char *words[] = { command == &diff_command ? path : "*", path, is_merged ? "other" : NULL,
                      NULL };
    check_stream(words + 1, request);

    struct invocation invocation = { words +
                                         (command != &slowest_command && command != &diff_command),
                                     .all = true, .request = *request };
    set_option(command, "output", "/dev/null");
    set_option(command, use->option, use->value);
    command->run(&invocation, NULL);
    set_option(command, use->option, NULL);
    run_deinit(&invocation.run);
    close(fd);
    return 0;
}
