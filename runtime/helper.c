/* Starts trace-view through a go-between. A process that execs always signals its parent; the
 * go-between never execs, so it can end without a signal, unseen by the program's wait(). */
#include "runtime/helper.h"

#include "runtime/guest.h"
#include "runtime/pool.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES 8192
#define KEPT_VARIABLES 8

struct launch {
    char stacks[2][STACK_BYTES];
    const struct helper_job *job;
    bool keep_stderr, failed;
    char path[PATH_MAX];
    const char *environment[KEPT_VARIABLES + 1];
};

static bool try_folder(char *buffer, const char *folder, size_t length, const char *rest)
{
    struct text path = text_in(buffer, PATH_MAX);
    text_add_bytes(&path, folder, length);
    text_add(&path, rest);
    return SYS(faccessat, AT_FDCWD, buffer, X_OK) == 0;
}

const char *helper_own_library(void)
{
    struct dl_find_object found;
    return _dl_find_object((void *)helper_run, &found) == 0 ? found.dlfo_link_map->l_name : "";
}

/* Beside this library, where it was installed, or on the PATH. */
static bool find_helper(char *buffer)
{
    const char *own = helper_own_library();
    const char *slash = strrchr(own, '/');
    if (slash && try_folder(buffer, own, (size_t)(slash - own), "/" LIB_TO_BIN "/trace-view"))
        return true;
    for (const char *at = getenv("PATH"); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (*at == '/' && try_folder(buffer, at, length, "/trace-view"))
            return true;
        at += length;
    }
    return try_folder(buffer, "", 0, INSTALL_BINDIR "/trace-view");
}

/* Leaves out the settings and LD_PRELOAD, so that the helper is not traced itself. */
static void choose_environment(const char **kept)
{
    static const char *const names[] = { "HOME=", "XDG_CACHE_HOME=", "LD_LIBRARY_PATH=",
                                         "TRACE_DEBUG_DIR=" };
    size_t count = 0;
    for (char **variable = environ; variable && *variable; variable++) {
        for (size_t i = 0; i < LENGTH(names) && count < KEPT_VARIABLES; i++) {
            if (strncmp(*variable, names[i], strlen(names[i])) == 0)
                kept[count++] = *variable;
        }
    }
}

static int execute(void *argument)
{
    struct launch *launch = argument;
    SYS(execve, launch->path, launch->job->arguments, launch->environment);
    launch->failed = true;
    return 1;
}

static int go_between(void *argument)
{
    struct launch *launch = argument;
    long input = launch->job->input_fd < 0 ? -1 : SYS(fcntl, launch->job->input_fd, F_DUPFD, 3);
    long output = launch->job->output_fd < 0 ? -1 : SYS(fcntl, launch->job->output_fd, F_DUPFD, 3);
    long null = SYS(openat, AT_FDCWD, "/dev/null", O_RDWR);
    SYS(dup3, input < 0 ? null : input, STDIN_FILENO, 0);
    if (!launch->keep_stderr)
        SYS(dup3, null, STDERR_FILENO, 0);
    SYS(dup3, output < 0 ? null : output, STDOUT_FILENO, 0);
    SYS(close_range, 3, ~0U, 0);
    static const uint64_t default_action[4];
    SYS(rt_sigaction, SIGCHLD, default_action, NULL, sizeof(uint64_t));

    int status = 0;
    long pid = arch_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, launch->stacks[1] + STACK_BYTES, NULL,
                          execute, launch);
    if (pid < 0 || ((launch->job->wait || launch->failed) &&
                    (SYS(wait4, pid, &status, 0, NULL) < 0 || status != 0)))
        launch->failed = true;
    return 0;
}

bool helper_run(const struct helper_job *job)
{
    struct launch *launch = memory_take(sizeof *launch);
    if (!launch)
        return false;
    launch->job = job;
    launch->keep_stderr = guest_has_stderr();
    choose_environment(launch->environment);
    long pid = find_helper(launch->path)
                   ? arch_clone(CLONE_VM | CLONE_VFORK, launch->stacks[0] + STACK_BYTES, NULL,
                                go_between, launch)
                   : -1;
    if (pid > 0)
        SYS(wait4, pid, NULL, __WCLONE, NULL);
    bool done = pid > 0 && !launch->failed;
    memory_give(launch, sizeof *launch);
    return done;
}
