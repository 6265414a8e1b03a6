/* Leaves the CPU in known ways, and prints what the kernel's own accounts say of them. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))
#define UNTRACED __attribute__((no_instrument_function))

static volatile int done;

UNTRACED static long read_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

UNTRACED static long blocks_so_far(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

#define MEASURED(...) \
    long blocks = blocks_so_far(); \
    long off_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) - read_ns(CLOCK_MONOTONIC); \
    __VA_ARGS__; \
    off_ns += read_ns(CLOCK_MONOTONIC) - read_ns(CLOCK_THREAD_CPUTIME_ID); \
    printf("%s %ld %ld\n", __func__, off_ns, blocks_so_far() - blocks)

TRACED static void early(void) { usleep(1000); }
TRACED static void idle(void) { usleep(5000); }

TRACED static void naps(void) { MEASURED(for (int i = 0; i < 20; i++) usleep(5000)); }

TRACED static void computes(void)
{
    long end_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) + 60000000;
    MEASURED(while (read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns));
}

TRACED static void flutters(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    MEASURED(for (int i = 0; i < 10000; i++) usleep(10));
}

TRACED static void slumbers(void) { MEASURED(usleep(1010000)); }

TRACED static void stirs(void) { MEASURED(for (int i = 0; i < 3000; i++) usleep(10)); }

TRACED static void *stuck(void *unused)
{
    pause();
    return unused;
}

UNTRACED static void *rival(void *unused)
{
    while (!done) {
    }
    return unused;
}

UNTRACED static void *echo(void *pipes)
{
    int *ends = pipes;
    for (char byte; read(ends[0], &byte, 1) == 1 && write(ends[3], &byte, 1) == 1;) {
    }
    return NULL;
}

TRACED static void volleys(void)
{
    static int ends[4];
    pthread_t thread;
    char byte = 0;
    if (pipe(ends) || pipe(ends + 2) || pthread_create(&thread, NULL, echo, ends))
        exit(1);
    for (int i = 0; i < 80000 && write(ends[1], &byte, 1) == 1 && read(ends[2], &byte, 1) == 1;)
        i++;
    exit(0);
}

UNTRACED static int rings(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "[perf_event]") != NULL;
    fclose(maps);
    return count;
}

UNTRACED static void await_rings(int count)
{
    while (rings() < count)
        idle();
    idle();
}

UNTRACED static int filter_and_run(unsigned action, char **argv)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }) == 0)
        execv(argv[0], argv);
    return 1;
}

UNTRACED static int kernel_allows(void)
{
    struct perf_event_attr attributes = { PERF_TYPE_SOFTWARE, sizeof attributes,
                                          PERF_COUNT_SW_DUMMY, .exclude_kernel = 1 };
    return !prctl(PR_GET_SECCOMP) && syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0) >= 0;
}

UNTRACED static void keep_to_one_core(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

UNTRACED static void share_a_core(void)
{
    pthread_t thread;
    keep_to_one_core();
    pthread_create(&thread, NULL, rival, NULL);
    computes();
    done = 1;
    pthread_join(thread, NULL);
}

UNTRACED int main(int argc, char **argv)
{
    const char *mode = argv[1];
    if (!strcmp(mode, "refuse"))
        return filter_and_run(SECCOMP_RET_ERRNO | EPERM, argv + 2);
    if (!strcmp(mode, "punish"))
        return filter_and_run(SECCOMP_RET_KILL_PROCESS, argv + 2);
    if (strcmp(mode, "fork") != 0 && getuid() == 0 && setuid(65534) != 0)
        return 1;
    if (!strcmp(mode, "probe"))
        return !kernel_allows();

    alarm(60);
    int free_fd = dup(0);
    close(free_fd);
    early();
    pthread_t thread;
    for (int i = argc > 2 ? atoi(argv[2]) : 0; i > 0; i--)
        pthread_create(&thread, NULL, stuck, NULL);
    if (!strcmp(mode, "plain")) {
        for (int i = 0; i < 60; i++)
            idle();
    } else if (!strcmp(mode, "known")) {
        await_rings(2);
        naps();
        share_a_core();
    } else if (!strcmp(mode, "wakes")) {
        await_rings(1);
        struct rusage before, after;
        getrusage(RUSAGE_SELF, &before);
        slumbers();
        getrusage(RUSAGE_SELF, &after);
        printf("process 0 %ld\n", after.ru_nvcsw - before.ru_nvcsw);
        stirs();
    } else if (!strcmp(mode, "volley")) {
        await_rings(1);
        keep_to_one_core();
        volleys();
    } else if (!strcmp(mode, "fork")) {
        await_rings(1);
        if (fork() == 0)
            await_rings(1);
        naps();
        wait(NULL);
    } else {
        await_rings(atoi(argv[3]));
        flutters();
        printf("rings %d 0\n", rings());
    }
    return dup(0) != free_fd;
}
