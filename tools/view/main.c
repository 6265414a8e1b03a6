/* trace-view: picks the command, parses its options, and turns its result into an exit status. */
#include "format/names.h"
#include "tools/view/command.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>

static const struct command *const commands[] = {
    &convert_command, &open_command,     &summary_command, &tree_command,
    &replay_command,  &slowest_command,  &steps_command,   &diff_command,
    &export_command,  &report_command,   &exclude_command, &info_command,
    &seal_command,    &snapshot_command, &control_command, &rules_command,
};

static void print_help(void)
{
    puts("Usage: trace-view [COMMAND] [OPTION...] [TRACE...]\n\n"
         "A TRACE is a file or a folder; with none, the current folder. Of several runs, the\n"
         "newest is read.\n\nCommands (convert is the default; each takes --help):");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (commands[i]->summary)
            printf("  %-9s %.*s\n", commands[i]->name, (int)strcspn(commands[i]->summary, "\n"),
                   commands[i]->summary);
    }
    puts("\nExit status: 0 done, 1 failed or damaged input, 2 wrong usage.\n\n"
         "Example:\n  trace-view summary prog-*.fntrace");
}

static const struct command *take_command(int *argc, char ***argv)
{
    for (size_t i = 0; *argc > 1 && i < G_N_ELEMENTS(commands); i++) {
        if (strcmp((*argv)[1], commands[i]->name) == 0) {
            --*argc, ++*argv;
            return commands[i];
        }
    }
    return NULL;
}

static bool parse(const struct command *command, struct invocation *invocation, int argc,
                  char **argv, GError **error)
{
    const GOptionEntry common[] = {
        { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &invocation->paths, NULL, NULL },
        { 0 },
    };
    g_autofree char *name = g_strconcat("trace-view ", command->name, NULL);
    g_autofree char *example = g_strdup_printf("Example:\n  %s %s\n", name, command->example);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context =
        g_option_context_new(command == &slowest_command ? "NAME [TRACE...]"
                             : command == &diff_command  ? "BEFORE AFTER"
                                                         : "[TRACE...]");
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, example);
    g_option_context_add_main_entries(context, command->options, NULL);
    g_option_context_add_main_entries(context, common, NULL);
    if (command->takes_one_run)
        g_option_context_add_group(context, invocation_options(invocation));
    /* Plain --help would leave the selection out. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (command->takes_one_run &&
            (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0))
            argv[i] = "--help-all";
    }
    return g_option_context_parse(context, &argc, &argv, error);
}

/* A bare word that names nothing is more likely a mistyped command than a missing trace. */
static bool check_first_word(const char *word, GError **error)
{
    if (!word || word[strspn(word, "abcdefghijklmnopqrstuvwxyz")] ||
        g_file_test(word, G_FILE_TEST_EXISTS))
        return true;
    const char *names[G_N_ELEMENTS(commands) + 1] = { 0 };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        names[i] = commands[i]->name;
    const char *meant = word_suggest(names, word);
    return meant ? fail_usage(error, "%s is neither a trace nor a command. Did you mean %s?", word,
                              meant)
                 : fail(error, "%s is neither a trace nor a command; see trace-view --help", word);
}

int main(int argc, char **argv)
{
    /* The runtime starts us with every signal blocked. */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGXFSZ, SIG_IGN);
    /* A reader that has seen enough ends us quietly, whatever our parent did with the signal. */
    signal(SIGPIPE, SIG_DFL);
    setlocale(LC_CTYPE, "");

    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("trace-view " FNTRACE_VERSION) < 0;
    if (argc == 2 && g_strv_contains((const char *[]){ "--help", "-h", "help", NULL }, argv[1])) {
        print_help();
        return 0;
    }

    g_autoptr(GError) error = NULL;
    struct invocation invocation = { 0 };
    const struct command *command = take_command(&argc, &argv);
    if (command || check_first_word(argv[1], &error)) {
        command = command ? command : &convert_command;
        if (parse(command, &invocation, argc, argv, &error) && command->run(&invocation, &error) &&
            (fflush(stdout) != 0 || ferror(stdout)))
            (void)fail_errno(&error, "cannot write to %s", "stdout");
    }
    if (error)
        say("%s", error->message);
    int status = error                                                      ? error_status(error)
                 : invocation.run.traces && run_is_damaged(&invocation.run) ? ERROR_FAILED
                                                                            : 0;
    invocation_deinit(&invocation);
    return status;
}
