/* Writes to a hidden file beside the target, and renames it when it is whole. */
#include "tools/view/destination.h"

#include "format/trace.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *volatile unfinished;

static void remove_and_die(int number)
{
    if (unfinished)
        unlink(unfinished);
    signal(number, SIG_DFL);
    raise(number);
}

static bool is_trace(const char *path)
{
    struct trace *trace;
    enum trace_opening opening = trace_open(&trace, path, NULL);
    if (opening == TRACE_OPENED)
        trace_destroy(trace);
    return opening == TRACE_OPENED || opening == TRACE_UNREADABLE ||
           g_str_has_suffix(path, TRACE_SUFFIX);
}

static bool open_temporary(struct destination *destination, GError **error)
{
    static const int fatal[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE };
    for (size_t i = 0; i < G_N_ELEMENTS(fatal); i++) {
        if (signal(fatal[i], remove_and_die) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    }
    g_autofree char *folder = g_path_get_dirname(destination->path);
    unfinished = destination->temporary = g_build_filename(folder, ".fntrace-XXXXXX", NULL);
    int fd = mkostemp(destination->temporary, O_CLOEXEC);
    destination->file = fd < 0 ? NULL : fdopen(fd, "w");
    return destination->file || fail_errno(error, "cannot write %s", destination->path);
}

bool destination_open(struct destination *destination, const char *path, bool replaces_trace,
                      GError **error)
{
    struct stat status;
    bool is_stdout = strcmp(path, "-") == 0, exists = !is_stdout && stat(path, &status) == 0;
    if (is_stdout || (exists && !S_ISREG(status.st_mode))) {
        destination->path = g_strdup(is_stdout ? "stdout" : path);
        destination->file = is_stdout ? fdopen(dup(STDOUT_FILENO), "w") : fopen(path, "we");
        return destination->file || fail_errno(error, "cannot write %s", path);
    }
    if (exists && !replaces_trace && is_trace(path))
        return fail(error, "will not write over %s, which is a trace or cannot be read", path);
    /* Through a symbolic link, not over it. */
    destination->path = exists ? realpath(path, NULL) : NULL;
    destination->path = destination->path ? destination->path : g_strdup(path);
    return open_temporary(destination, error);
}

bool destination_check_binary(const struct destination *destination, GError **error)
{
    return !isatty(fileno(destination->file)) ||
           fail_usage(error, "will not write binary data to a terminal; use -o FILE");
}

bool destination_commit(struct destination *destination, bool durably, GError **error)
{
    FILE *file = g_steal_pointer(&destination->file);
    bool written = fflush(file) == 0 && !ferror(file) && (!durably || fsync(fileno(file)) == 0);
    if (fclose(file) != 0 || !written ||
        (destination->temporary && rename(destination->temporary, destination->path) != 0))
        return fail_errno(error, "cannot write %s", destination->path);
    unfinished = NULL;
    return true;
}

void destination_deinit(struct destination *destination)
{
    if (destination->file)
        fclose(destination->file);
    if (unfinished)
        unlink(unfinished);
    unfinished = NULL;
    g_free(destination->temporary);
    g_free(destination->path);
}
