/* Shields, messages and the few facts that the runtime reads from the system. */
#include "runtime/guest.h"

#include "runtime/ticker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define SHIELD_STACK_BYTES 2048
#define MESSAGE_PARTS 16

THREAD_LOCAL bool guest_shielded;

static struct stat first_stderr;

/* A stack overflow with SIGSEGV blocked would bypass the program's handler, so overflow first. */
__attribute__((noinline)) static void touch_stack(void)
{
    volatile char room[SHIELD_STACK_BYTES];
    room[0] = 0;
    (void)room[0];
}

static bool counts_shields;

void shield_begin_counting(void)
{
    STORE(counts_shields, true);
}

struct shield shield_raise(void)
{
    static const uint64_t all = UINT64_MAX;
    struct shield shield = { .nested = guest_shielded, .saved_errno = errno };
    if (!shield.nested) {
        touch_stack();
        SYS(rt_sigprocmask, SIG_SETMASK, &all, &shield.signals, sizeof all);
        guest_shielded = true;
        shield.is_counted = LOAD(counts_shields);
        ADD(fntrace_tick_page.shields, shield.is_counted);
        while (shield.is_counted && unlikely(LOAD(fntrace_tick_page.excluded))) {
            ADD(fntrace_tick_page.shields, -1);
            while (LOAD(fntrace_tick_page.excluded))
                SYS(sched_yield);
            ADD(fntrace_tick_page.shields, 1);
        }
    }
    return shield;
}

void shield_exclude_others(void)
{
    ADD(fntrace_tick_page.excluded, 1);
    while (LOAD(fntrace_tick_page.shields) > 1)
        SYS(sched_yield);
}

void shield_admit_others(void)
{
    STORE(fntrace_tick_page.excluded, 0);
}

void shield_lower(const struct shield *shield)
{
    errno = shield->saved_errno;
    if (!shield->nested) {
        ADD(fntrace_tick_page.shields, -shield->is_counted);
        guest_shielded = false;
        SYS(rt_sigprocmask, SIG_SETMASK, &shield->signals, NULL, sizeof shield->signals);
    }
}

int guest_libc_result(long result)
{
    if (result >= 0)
        return (int)result;
    errno = (int)-result;
    return -1;
}

bool guest_same_file(int fd, const struct stat *known)
{
    struct stat now = { 0 };
    return SYS(fstat, fd, &now) == 0 && now.st_dev == known->st_dev && now.st_ino == known->st_ino;
}

void guest_init(void)
{
    SYS(fstat, STDERR_FILENO, &first_stderr);
}

bool guest_has_stderr(void)
{
    return guest_same_file(STDERR_FILENO, &first_stderr);
}

void guest_say_all(const char *const *parts)
{
    SHIELDED;
    if (!guest_has_stderr())
        return;

    struct iovec line[MESSAGE_PARTS] = { { "fntrace: ", strlen("fntrace: ") } };
    size_t count = 1;
    for (; *parts && count < MESSAGE_PARTS - 1; parts++)
        line[count++] = (struct iovec){ (void *)*parts, strlen(*parts) };
    line[count++] = (struct iovec){ "\n", 1 };

    long result = SYS(writev, STDERR_FILENO, line, count);
    if (result == -EPIPE || result == -EFBIG) {
        /* Take back the signal that the write raised: the program did nothing to earn it. */
        uint64_t raised = 1ULL << ((result == -EPIPE ? SIGPIPE : SIGXFSZ) - 1);
        SYS(rt_sigtimedwait, &raised, NULL, &(struct timespec){ 0 }, sizeof raised);
    }
}

const char *guest_strerror(int error)
{
    const char *text = strerrordesc_np(error);
    return text ? text : "unknown error";
}

size_t guest_read(const char *path, char *buffer, size_t capacity)
{
    long length = 0, fd = SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = SYS(read, fd, buffer, capacity - 1);
        SYS(close, fd);
    }
    length = length < 0 ? 0 : length;
    buffer[length] = '\0';
    return (size_t)length;
}

long guest_write_at(int fd, const char *bytes, size_t size_bytes, uint64_t offset)
{
    for (size_t done = 0; done < size_bytes;) {
        long written = SYS(pwrite64, fd, bytes + done, size_bytes - done, offset + done);
        if (written <= 0)
            return written ? written : -EIO;
        done += (size_t)written;
    }
    return 0;
}

bool guest_mapped_path(struct text *path, uintptr_t start, uintptr_t end)
{
    static const char deleted[] = " (deleted)";
    char buffer[64];
    struct text link = TEXT_IN(buffer);
    text_add(&link, "/proc/self/map_files/");
    text_add_number(&link, start, 16, 1);
    text_add(&link, "-");
    text_add_number(&link, end, 16, 1);

    char *target = path->data + path->length;
    long length = SYS(readlinkat, AT_FDCWD, buffer, target, path->capacity - path->length - 1);
    if (length <= 0)
        return false;
    size_t kept = (size_t)length, suffix = sizeof deleted - 1;
    if (kept > suffix && memcmp(target + kept - suffix, deleted, suffix) == 0)
        kept -= suffix;
    text_cut(path, path->length + kept);
    return true;
}

void guest_absolute_path(struct text *text, const char *path)
{
    if (path[0] != '/') {
        long size = SYS(getcwd, text->data + text->length, text->capacity - text->length);
        if (size > 0) {
            text->length += (size_t)size - 1;
            text_add(text, "/");
        }
    }
    text_add(text, path);
}
