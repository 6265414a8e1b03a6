/* Opens the run for a command. */
#include "tools/view/command.h"

#include "symbolizer/symbolizer.h"
#include "tools/view/labels.h"
#include "tools/view/overhead.h"
#include "tools/view/progress.h"
#include "tools/view/words.h"

#include <stdio.h>

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fflush(stdout);
    g_autofree char *printable = words_printable(message);
    fprintf(stderr, "trace-view: %s\n", printable);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = words_printable(line);
    puts(printable);
}

bool invocation_open_at(const struct invocation *invocation, char *const *paths, struct run *run,
                        GError **error)
{
    if (!run_init(run, paths, invocation->all, error))
        return false;
    if (run->runs_passed_over)
        say("reading the newest of %u runs, %s (--all merges them)", run->runs_passed_over + 1,
            run_trace(run, 0)->path);
    else if (!paths || !*paths)
        say("reading %s", run_trace(run, 0)->path);
    progress_watch(run);
    symbolize(&run->catalog, true);
    return run_select(run, &invocation->request, error);
}

bool invocation_open(struct invocation *invocation, GError **error)
{
    return invocation_open_at(invocation, invocation->paths, &invocation->run, error);
}

GOptionGroup *invocation_options(struct invocation *invocation)
{
    /* FILENAME takes the bytes as they are, whatever the locale. */
    const GOptionArg one = G_OPTION_ARG_FILENAME, many = G_OPTION_ARG_FILENAME_ARRAY;
    struct selection_request *request = &invocation->request;
    const GOptionEntry entries[] = {
        { "all", 0, 0, G_OPTION_ARG_NONE, &invocation->all, "merge all the runs given", NULL },
        { "process", 0, 0, many, &request->processes, "a process, by pid or program", "PROCESS" },
        { "rank", 0, 0, many, &request->ranks, "a rank of the job", "N" },
        { "thread", 0, 0, many, &request->threads, "a thread, by tid or name", "THREAD" },
        { "from", 0, 0, one, &request->from, "from the start (1.5s), or a time of day (14:03:05.2)",
          "TIME" },
        { "to", 0, 0, one, &request->to, "the end of that window", "TIME" },
        { "step", 0, 0, one, &request->steps, "steps, such as 7, 3-5 or 10-", "RANGE" },
        { "epoch", 0, 0, one, &request->epochs, "epochs, likewise", "RANGE" },
        { "step-name", 0, 0, one, &request->step_name, "each call of this is a step", "NAME" },
        { "function", 0, 0, many, &request->functions, "a function or scope alone; * is a wildcard",
          "NAME" },
        { "under", 0, 0, many, &request->under, "a function or scope, with all that it calls",
          "NAME" },
        { "where", 0, 0, one, &request->where, "calls with this argument, with all that they call",
          "KEY=VALUE" },
        { "depth", 0, 0, G_OPTION_ARG_INT, &request->depth, "calls no deeper than this", "N" },
        { "min-duration", 0, 0, one, &request->min_duration, "calls at least this long (1ms)",
          "TIME" },
        { "raw", 0, 0, G_OPTION_ARG_NONE, &overhead_is_kept,
          "leave what the hooks added in total and self times", NULL },
        { "full-names", 0, 0, G_OPTION_ARG_NONE, &labels_are_full, "do not shorten names in text",
          NULL },
        { 0 },
    };
    GOptionGroup *group = g_option_group_new(
        "selection", "Selection:", "Show the options that select part of a run", NULL, NULL);
    g_option_group_add_entries(group, entries);
    return group;
}

void invocation_deinit(struct invocation *invocation)
{
    struct selection_request *request = &invocation->request;
    char **lists[] = { invocation->paths, request->processes, request->ranks,
                       request->threads,  request->functions, request->under };
    char *texts[] = { request->from,      request->to,    request->steps,       request->epochs,
                      request->step_name, request->where, request->min_duration };
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_strfreev(lists[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    run_deinit(&invocation->run);
}

bool choose(const char *option, const char *value, const char *const *choices, int *index,
            GError **error)
{
    g_autofree char *word = g_strstrip(g_strdup(value ? value : choices[0]));
    for (*index = 0; choices[*index]; ++*index) {
        if (g_ascii_strcasecmp(word, choices[*index]) == 0)
            return true;
    }
    g_autofree char *accepted = g_strjoinv(", ", (char **)choices);
    return fail_usage(error, "%s \"%s\" is not valid. Accepted: %s", option, value, accepted);
}
