/* Reads CPU times and memory. proc(5) gives the layout of the files. */
#include "runtime/usage.h"

#include "runtime/gauges.h"
#include "runtime/samples.h"
#include "runtime/session.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>

/* The unit of /proc/stat: USER_HZ is 100. */
#define JIFFY_US 10000
/* The low bits of a thread's CPU clocks, as in the kernel's posix-timers.h. */
enum { CLOCK_TICKS_ALL = 4, CLOCK_TICKS_USER = 5, CLOCK_EXACT = 6 };

static const struct name *resident;

bool usage_prepare(void)
{
    resident = name_find(NAME_LABEL, text_of(RESIDENT_NAME), text_of(NULL), 0);
    gauges_prepare();
    return resident && name_id(resident);
}

static int open_file(const char *path)
{
    return (int)SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

bool usage_open(struct usage *usage)
{
    *usage = (struct usage){ open_file("/proc/stat"), open_file("/proc/self/status"),
                             open_file("/proc/thread-self/statm"), open_file("/proc/self/task") };
    return usage->status >= 0;
}

static const char *read_text(int fd, char *buffer, size_t capacity)
{
    long length = SYS(pread64, fd, buffer, capacity - 1, 0);
    buffer[length > 0 ? length : 0] = '\0';
    return buffer;
}

/* The next number from there on; 0 at the end. */
static uint64_t take_number(const char **at)
{
    uint64_t value = 0;
    while (**at && (**at < '0' || **at > '9'))
        ++*at;
    for (; **at >= '0' && **at <= '9'; ++*at)
        value = value * 10 + (uint64_t)(**at - '0');
    return value;
}

/* Empty if the label is not there. */
static const char *after(const char *text, const char *label)
{
    for (; *text; text++) {
        size_t same = 0;
        while (label[same] && text[same] == label[same])
            same++;
        if (!label[same])
            return text + same;
    }
    return text;
}

static uint64_t effective_id(const char *status, const char *label)
{
    const char *at = after(status, label);
    take_number(&at);
    return take_number(&at);
}

bool usage_program_is_unchanged(const struct usage *usage, uint64_t identity)
{
    char buffer[8192];
    const char *status = read_text(usage->status, buffer, sizeof buffer);
    /* A first thread that has ended is still counted, and keeps the user that it had. */
    const char *threads = after(status, "\nThreads:");
    if (*after(status, "\nState:\t") == 'Z')
        return take_number(&threads) > 2U + (ticker_tid() != 0);
    return (effective_id(status, "\nUid:") << 32 | effective_id(status, "\nGid:")) == identity;
}

static bool read_thread_clock(int tid, unsigned which, uint64_t *us)
{
    struct timespec time = { 0 };
    bool done = SYS(clock_gettime, (int)(~(unsigned)tid << 3 | which), &time) == 0;
    *us = (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
    return done;
}

bool usage_of_thread(int tid, uint64_t *user_us, uint64_t *system_us)
{
    /* The kernel knows the sum exactly, and its parts from where its timer found the thread. */
    uint64_t user, all, exact;
    if (!read_thread_clock(tid, CLOCK_TICKS_USER, &user) ||
        !read_thread_clock(tid, CLOCK_TICKS_ALL, &all) ||
        !read_thread_clock(tid, CLOCK_EXACT, &exact))
        return false;
    *user_us = user < all ? (uint64_t)((double)exact * (double)user / (double)all) : exact;
    *system_us = exact - *user_us;
    return true;
}

static void sample_threads(int tasks)
{
    char buffer[4096] __attribute__((aligned(8)));
    int own = (int)SYS(gettid);
    SYS(lseek, tasks, 0, SEEK_SET);
    for (long size_bytes; (size_bytes = SYS(getdents64, tasks, buffer, sizeof buffer)) > 0;) {
        for (long at = 0; at < size_bytes;) {
            const char *name = buffer + at + offsetof(struct dirent64, d_name);
            int tid = (int)take_number(&name);
            uint64_t user_us, system_us;
            if (tid && tid != own && tid != ticker_tid() &&
                usage_of_thread(tid, &user_us, &system_us))
                samples_put_cpu(gauges_stage_of(tid), CPU_THREAD, tid, user_us, system_us);
            at += *(const unsigned short *)(buffer + at + offsetof(struct dirent64, d_reclen));
        }
    }
}

static uint64_t in_us(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_usec;
}

void usage_sample(const struct usage *usage)
{
    enum { USER, NICE, SYSTEM, IDLE, IO_WAIT, IRQ, SOFT_IRQ, FIELDS };
    char buffer[256];
    uint64_t jiffies[FIELDS];
    const char *at = read_text(usage->machine, buffer, sizeof buffer);
    for (size_t i = 0; i < FIELDS; i++)
        jiffies[i] = take_number(&at);
    if (buffer[0])
        samples_put_cpu(NULL, CPU_MACHINE, 0, (jiffies[USER] + jiffies[NICE]) * JIFFY_US,
                        (jiffies[SYSTEM] + jiffies[IRQ] + jiffies[SOFT_IRQ]) * JIFFY_US);

    struct rusage own;
    own.ru_utime = own.ru_stime = (struct timeval){ 0 };
    if (SYS(getrusage, RUSAGE_SELF, &own) == 0)
        samples_put_cpu(NULL, CPU_PROCESS, 0, in_us(own.ru_utime), in_us(own.ru_stime));
    sample_threads(usage->tasks);

    at = read_text(usage->memory, buffer, sizeof buffer);
    if (take_number(&at))
        samples_put_gauge(resident, (int64_t)(take_number(&at) * arch_page_bytes()));
}
