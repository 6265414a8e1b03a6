/* Expands TRACE_OUTPUT and finds a name that is not taken. */
#include "runtime/output.h"

#include "format/layout.h"
#include "runtime/clock.h"
#include "runtime/job.h"
#include "runtime/run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define DAY_SECONDS 86400
#define PROGRAM_NAME_LIMIT 128
#define SUFFIX_TRIES 100000

static unsigned days_in_month(unsigned year, unsigned month)
{
    static const unsigned char days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
    return days[month] + (month == 1 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

/* In UTC and by hand: even gmtime_r locks, allocates and fixes the program's time zone. */
static void add_time(struct text *path)
{
    uint64_t seconds = clock_system_ns(CLOCK_REALTIME) / 1000000000;
    uint64_t day = seconds / DAY_SECONDS, second = seconds % DAY_SECONDS;
    unsigned months = 1970 * 12;
    for (; day >= days_in_month(months / 12, months % 12); months++)
        day -= days_in_month(months / 12, months % 12);
    text_add_number(path, months / 12 * 10000ULL + (months % 12 + 1) * 100ULL + day + 1, 10, 8);
    text_add(path, "-");
    text_add_number(path, second / 3600 * 10000 + second / 60 % 60 * 100 + second % 60, 10, 6);
}

static void add_field(struct text *path, char letter)
{
    static struct utsname system;
    const char *program = program_invocation_short_name;
    switch (letter) {
    case 'p':
        text_add_number(path, (uint64_t)SYS(getpid), 10, 1);
        break;
    case 'r':
        text_add_number(path, job_rank() < 0 ? 0 : (uint64_t)job_rank(), 10, 1);
        break;
    case 'h':
        SYS(uname, &system);
        text_add(path, system.nodename);
        break;
    case 'n':
        program = *program ? program : "program";
        text_add_bytes(path, program, strnlen(program, PROGRAM_NAME_LIMIT));
        break;
    case 't':
        add_time(path);
        break;
    default:
        text_add(path, "%");
    }
}

static void expand(struct text *path, const char *pattern)
{
    for (const char *at = pattern; *at; at++) {
        if (*at == '%')
            add_field(path, *++at);
        else
            text_add_bytes(path, at, 1);
    }
}

/* 0 if there is no such file. */
static mode_t type_of(const char *path)
{
    struct stat status = { 0 };
    SYS(newfstatat, AT_FDCWD, path, &status, 0);
    return status.st_mode & S_IFMT;
}

/* Returns 0, or the first error other than that a folder exists. */
static long make_folders(char *path)
{
    long result = 0;
    for (char *slash = strchr(path + 1, '/'); slash && !result; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (type_of(path) != S_IFDIR)
            result = SYS(mkdirat, AT_FDCWD, path, 0777);
        *slash = '/';
        result = result == -EEXIST ? 0 : result;
    }
    return result;
}

static long create(const struct text *path)
{
    if (path->overflowed)
        return -ENAMETOOLONG;
    return SYS(openat, AT_FDCWD, path->data, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int output_create(const char *pattern, struct text *path)
{
    if (pattern[0] != '/')
        text_add(path, run.directory);
    expand(path, strncmp(pattern, "./", 2) == 0 ? pattern + 2 : pattern);
    if (path->length && path->data[path->length - 1] != '/' && type_of(path->data) == S_IFDIR)
        text_add(path, "/");
    if (!path->length || path->data[path->length - 1] == '/')
        expand(path, job_rank() < 0 ? "%n-%t-%p" TRACE_SUFFIX : "%n-%t-rank%r-%p" TRACE_SUFFIX);

    long fd = create(path);
    if (fd == -ENOENT) {
        fd = make_folders(path->data);
        fd = fd ? fd : create(path);
    }

    /* Nobody who names /dev/null or a pipe wants a file beside it. */
    if (fd == -EEXIST && type_of(path->data) && type_of(path->data) != S_IFREG)
        return -ESPIPE;

    size_t stem = path->length, suffix = strlen(TRACE_SUFFIX);
    if (stem > suffix && strcmp(path->data + stem - suffix, TRACE_SUFFIX) == 0)
        stem -= suffix;
    for (uint64_t attempt = 1; fd == -EEXIST && attempt < SUFFIX_TRIES; attempt++) {
        text_cut(path, stem);
        expand(path, "-%p");
        if (attempt > 1) {
            text_add(path, "-");
            text_add_number(path, attempt, 10, 1);
        }
        text_add(path, TRACE_SUFFIX);
        fd = create(path);
    }
    return (int)fd;
}
