/* The run's identity, passed to children in the environment. */
#include "runtime/run.h"

#include "runtime/guest.h"
#include "runtime/host.h"
#include "runtime/job.h"
#include "runtime/pool.h"
#include "runtime/settings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct run run;

static char list_path[PATH_MAX];

/* setenv would call malloc, which may be the very function whose hook brought us here. */
void run_export(char *assignment)
{
    size_t count = 0, name_bytes = strcspn(assignment, "=") + 1;
    while (environ[count])
        count++;
    char **grown = memory_take((count + 2) * sizeof *grown);
    if (!grown)
        return;
    char **next = grown;
    for (size_t i = 0; i < count; i++) {
        if (strncmp(environ[i], assignment, name_bytes) != 0)
            *next++ = environ[i];
    }
    *next = assignment;
    STORE(environ, grown);
}

static bool join(const char *value)
{
    const char *colon = value ? strchr(value, ':') : NULL;
    if (!colon)
        return false;
    char *after;
    long launcher = strtol(colon + 1, &after, 10);
    if (*after != ':')
        return false;
    struct text id = TEXT_IN(run.id), directory = TEXT_IN(run.directory);
    /* Each rank may have a trace-run of its own, and they know nothing of each other. */
    run.is_job = job_add_id(&id);
    if (!run.is_job)
        text_add_bytes(&id, value, (size_t)(colon - value));
    text_add(&directory, after + 1);
    run.launcher = launcher;
    return true;
}

void run_init(void)
{
    static char assignment[sizeof run + 32];
    const char *list = getenv(RUN_LIST_VARIABLE);
    struct text text = TEXT_IN(list_path);
    text_add(&text, list ? list : "");
    if (join(getenv(RUN_VARIABLE)))
        return;

    text = TEXT_IN(assignment);
    text_add(&text, RUN_VARIABLE "=");
    host_add_id(&text);
    text_add(&text, ":0:");
    guest_absolute_path(&text, "");
    join(assignment + sizeof RUN_VARIABLE);
    run_export(assignment);
    run.founder = SYS(getpid);
}

bool run_enlist(const char *path)
{
    /* Where each rank begins the run for itself, rank 0 speaks for all. */
    bool may_be_first = !path || !run.is_job || !run_is_root() || job_rank() == 0;
    long fd = SYS(openat, AT_FDCWD, list_path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return may_be_first && run.founder == SYS(getpid);
    bool first = SYS(lseek, fd, 0, SEEK_END) == 0;
    if (path)
        SYS(write, fd, path, strlen(path) + 1);
    SYS(close, fd);
    return may_be_first && first;
}

bool run_is_root(void)
{
    return run.founder == SYS(getpid) || (run.launcher && run.launcher == SYS(getppid));
}
