/* Opens the run for a command. */
#include "tools/view/command.h"

#include "symbolizer/symbolizer.h"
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

bool invocation_open(struct invocation *invocation, GError **error)
{
    struct run *run = &invocation->run;
    if (!run_init(run, invocation->paths, invocation->all, error))
        return false;
    if (run->runs_passed_over)
        say("reading the newest of %u runs, %s (--all merges them)", run->runs_passed_over + 1,
            run_trace(run, 0)->path);
    else if (!invocation->paths)
        say("reading %s", run_trace(run, 0)->path);
    symbolize(&run->catalog, true);
    return true;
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
