/* trace-run: runs a program with the runtime preloaded, and seals the traces that it leaves. */
#include "format/error.h"
#include "runtime/settings.h"
#include "tools/installation.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SETTING_LIMIT 32
#define STATUS_NOT_RUNNABLE 126
#define STATUS_NOT_FOUND 127

static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM };

static struct settings settings;
static gboolean heap, waits;
static volatile sig_atomic_t child;

static gboolean take_setting(const char *option, const char *value, void *unused, GError **error)
{
    (void)unused, (void)error;
    const char *name = strcmp(option, "-o") == 0 ? "output" : option + strlen("--");
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        if (strcmp(setting->option, name) == 0)
            g_setenv(setting->variable, value ? value : "1", true);
    }
    return true;
}

/* Leaves the program and its arguments in `argv`. */
static bool parse_options(int *argc, char ***argv, bool *version, GError **error)
{
    gboolean wants_version = false;
    GOptionEntry entries[SETTING_LIMIT] = {
        { "version", 0, 0, G_OPTION_ARG_NONE, &wants_version, "print the version", NULL },
        { "heap", 0, 0, G_OPTION_ARG_NONE, &heap, "record malloc, new and their kin", NULL },
        { "waits", 0, 0, G_OPTION_ARG_NONE, &waits, "record the libc calls that block", NULL },
    };
    GOptionEntry *entry = entries + 3;
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        bool is_flag = setting->is_flag;
        *entry++ = (GOptionEntry){
            setting->option,
            strcmp(setting->option, "output") == 0 ? 'o' : 0,
            is_flag ? G_OPTION_FLAG_NO_ARG : G_OPTION_FLAG_FILENAME,
            G_OPTION_ARG_CALLBACK,
            (void *)take_setting,
            setting->meaning,
            is_flag ? NULL : "VALUE",
        };
    }
    g_autoptr(GOptionContext) context = g_option_context_new("-- PROGRAM [ARGUMENT...]");
    g_option_context_set_summary(
        context, "Traces a program and its children, then seals the traces. Each option sets the\n"
                 "TRACE_* variable of its name. The exit status is the program's.");
    g_option_context_set_description(context,
                                     "Example:\n  trace-run -o traces/ --level 3 -- ./prog 10\n");
    g_option_context_set_strict_posix(context, true);
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, argc, argv, error))
        return false;
    *version = wants_version;
    *argv += *argc > 1 && strcmp((*argv)[1], "--") == 0 ? 2 : 1;
    return **argv || *version || fail_usage(error, "no program to run; see trace-run --help");
}

static bool check_settings(GError **error)
{
    if (setting_is_blank(g_getenv(setting_table->variable)))
        g_setenv(setting_table->variable, "all", true);
    settings_init(&settings);
    char buffer[512];
    struct text problem = TEXT_IN(buffer);
    for (const struct setting *setting = setting_table; setting->variable; setting++) {
        if (!setting_apply(setting, &settings, g_getenv(setting->variable), &problem))
            return fail_usage(error, "%s", buffer);
    }
    return true;
}

/* trace-view has named the bad rule by then. */
static bool check_rules(GError **error)
{
    const char *rules = g_getenv("TRACE_RULES");
    if (setting_is_blank(rules))
        return true;
    g_autofree char *viewer = installation_path("trace-view"), *folder = g_get_current_dir();
    const char *arguments[] = {
        viewer ? viewer : "trace-view", "rules", "--folder", folder, "--check", rules, NULL
    };
    int status = 0;
    return g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
                        &status, error) &&
           (status == 0 || fail_usage(error, "TRACE_RULES is not valid"));
}

static char **append_variable(char **environment, const char *name, const char *addition)
{
    const char *old = g_environ_getenv(environment, name);
    g_autofree char *value =
        g_strjoin(":", old && *old ? old : addition, old && *old ? addition : NULL, NULL);
    return g_environ_setenv(environment, name, value, true);
}

/* What takes the place of malloc must come before an allocator that the user preloads. */
static char **preload(char **environment, const char *libraries, const char *name, bool first)
{
    g_autofree char *path =
        strchr(libraries, ' ') ? g_strdup(name) : g_build_filename(libraries, name, NULL);
    if (!first)
        return append_variable(environment, "LD_PRELOAD", path);
    g_autofree char *value =
        g_strjoin(":", path, g_environ_getenv(environment, "LD_PRELOAD"), NULL);
    return g_environ_setenv(environment, "LD_PRELOAD", value, true);
}

static char **program_environment(const char *libraries, const char *list_path)
{
    g_autofree char *id = g_uuid_string_random(), *folder = g_get_current_dir();
    g_autofree char *run = g_strdup_printf("%.18s:%d:%s/", id, getpid(), folder);
    char **environment = g_environ_setenv(g_get_environ(), RUN_VARIABLE, run, true);
    environment = g_environ_setenv(environment, RUN_LIST_VARIABLE, list_path, true);
    /* The loader splits LD_PRELOAD at spaces, but not its search path. */
    if (strchr(libraries, ' '))
        environment = append_variable(environment, "LD_LIBRARY_PATH", libraries);
    if (heap)
        environment = preload(environment, libraries, HEAP_NAME, true);
    if (waits)
        environment = preload(environment, libraries, WAITS_NAME, true);
    environment = preload(environment, libraries, RUNTIME_NAME, false);
    /* Without this, gcc's ASan ends the program because a preloaded library comes before it. */
    return append_variable(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

/* What the terminal sends has reached the program already. */
static void pass_on(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (child && info->si_code <= 0 && info->si_pid != child)
        kill(child, number);
}

static int run_program(char **argv, char **environment, pid_t *pid)
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        sigaddset(&held, passed_on[i]);
    sigprocmask(SIG_BLOCK, &held, &before);
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    child = *pid = fork();
    if (child == 0) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvpe(argv[0], argv, environment);
    }
    if (child <= 0) {
        int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
        fprintf(stderr, "trace-run: cannot run %s: %s\n", argv[0], g_strerror(errno));
        if (child == 0)
            _exit(status);
        return W_EXITCODE(status, 0);
    }

    struct sigaction action = { .sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART };
    for (size_t i = 0; i < G_N_ELEMENTS(passed_on); i++)
        sigaction(passed_on[i], &action, NULL);
    sigprocmask(SIG_SETMASK, &before, NULL);
    int status = 0;
    waitpid(*pid, &status, 0);
    child = 0;
    return status;
}

static void seal(const char *list_path, pid_t pid, int status)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *ended =
        g_strdup_printf("%d:%d:%" G_GINT64_FORMAT, pid, status, g_get_monotonic_time() * 1000);
    g_autofree char *viewer = installation_path("trace-view");
    const char *arguments[] = {
        viewer ? viewer : "trace-view",      "seal", "--list", list_path, "--ended", ended,
        settings.silent ? "--silent" : NULL, NULL
    };
    if (!g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
                      NULL, &error))
        fprintf(stderr, "trace-run: the trace is not sealed: %s\n", error->message);
}

static bool trace_program(char **argv, int *status, GError **error)
{
    g_autofree char *libraries = installation_path(BIN_TO_LIB), *list_path = NULL;
    if (!libraries)
        return fail_errno(error, "cannot find fntrace's %s folder", "lib");
    int list = g_file_open_tmp("fntrace-run-XXXXXX", &list_path, error);
    if (list < 0)
        return false;
    fcntl(list, F_SETFD, FD_CLOEXEC);

    g_auto(GStrv) environment = program_environment(libraries, list_path);
    pid_t pid;
    *status = run_program(argv, environment, &pid);
    bool never_ran = WIFEXITED(*status) && (WEXITSTATUS(*status) == STATUS_NOT_FOUND ||
                                            WEXITSTATUS(*status) == STATUS_NOT_RUNNABLE);
    if (lseek(list, 0, SEEK_END) > 0)
        seal(list_path, pid, *status);
    else if (!never_ran && settings.filter)
        fprintf(stderr, "trace-run: no trace was written. Unless a cause is given above, nothing "
                        "that ran was built with trace-cc or -finstrument-functions\n");
    unlink(list_path);
    return true;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    g_autoptr(GError) error = NULL;
    bool version = false;
    int status = 0;
    if (!parse_options(&argc, &argv, &version, &error) ||
        (!version && (!check_settings(&error) || !check_rules(&error) ||
                      !trace_program(argv, &status, &error)))) {
        fprintf(stderr, "trace-run: %s\n", error->message);
        return error_status(error);
    }
    if (version)
        puts("trace-run " FNTRACE_VERSION);
    if (WIFSIGNALED(status)) {
        /* End as the program did, without a core file in place of its own. */
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
        return 128 + WTERMSIG(status);
    }
    return WEXITSTATUS(status);
}
