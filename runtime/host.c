/* Names a run after the oldest ancestor that is the same program and was started to be traced. */
#include "runtime/host.h"

#include "format/checksum.h"
#include "runtime/clock.h"
#include "runtime/pool.h"
#include "runtime/settings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define PATH_BYTES 48
#define ENVIRONMENT_LIMIT_BYTES (1U << 20)
/* In /proc/PID/stat, counted from the end of the name. */
enum { PARENT_FIELD = 2, START_FIELD = 20 };

static const char *process_file(char *buffer, long pid, const char *name)
{
    struct text path = text_in(buffer, PATH_BYTES);
    text_add(&path, "/proc/");
    /* /proc may be that of another pid namespace. */
    if (pid == SYS(getpid))
        text_add(&path, "self");
    else
        text_add_number(&path, (uint64_t)pid, 10, 1);
    text_add(&path, name);
    return buffer;
}

/* 0 if it cannot be read. */
static long status_field(long pid, int field)
{
    static char status[1024];
    char path[PATH_BYTES];
    guest_read(process_file(path, pid, "/stat"), status, sizeof status);
    const char *at = strrchr(status, ')');
    for (; at && field; field--)
        at = strchr(at + 1, ' ');
    return at ? strtol(at, NULL, 10) : 0;
}

static bool is_same_program(long pid)
{
    char path[PATH_BYTES];
    struct stat own = { 0 }, other = { 0 };
    return SYS(newfstatat, AT_FDCWD, process_file(path, pid, "/exe"), &other, 0) == 0 &&
           SYS(newfstatat, AT_FDCWD, "/proc/self/exe", &own, 0) == 0 &&
           own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

/* A script that sets the switch for its children is starting runs, and is not part of them. */
static bool started_switched_on(long pid)
{
    char path[PATH_BYTES], *all = memory_take(ENVIRONMENT_LIMIT_BYTES);
    if (!all)
        return false;
    size_t size_bytes =
        guest_read(process_file(path, pid, "/environ"), all, ENVIRONMENT_LIMIT_BYTES);
    size_t length = strlen(setting_table->variable);
    bool found = false;
    for (const char *at = all; at < all + size_bytes && !found; at += strlen(at) + 1)
        found = strncmp(at, setting_table->variable, length) == 0 && at[length] == '=' &&
                !setting_is_blank(at + length + 1);
    memory_give(all, ENVIRONMENT_LIMIT_BYTES);
    return found;
}

void host_add_id(struct text *id)
{
    long pid = SYS(getpid);
    for (long parent = SYS(getppid); is_same_program(parent) && started_switched_on(parent);
         parent = status_field(pid, PARENT_FIELD))
        pid = parent;

    /* Without /proc there is only this process to go by. */
    char boot[40];
    size_t boot_bytes = guest_read("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    uint64_t start = boot_bytes ? (uint64_t)status_field(pid, START_FIELD) : 0;
    start = start ? start : clock_system_ns(CLOCK_REALTIME);
    text_add_number(id, XXH64(boot, boot_bytes, start), 16, 1);
    text_add(id, "-");
    text_add_number(id, (uint64_t)pid, 16, 1);
}
