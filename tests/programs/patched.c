/* Runs hot loops, and says which of its code has changed since it began. The argument picks what
 * else happens. Built with -DSTARTS, it can start a recording. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef STARTS
#include <fntrace.h>
#endif

#define TRACED __attribute__((noinline))
#define PLAIN __attribute__((no_instrument_function, noinline))
#define HOT 2000000L
#define THREADS 4

extern char etext[];
static char *original;
static __thread long total;
static volatile int done;

TRACED static long leaf(long value) { return value * 3 + 1; }

/* Ends in a jump to the exit hook. */
TRACED static void step(long value) { total += leaf(value); }

TRACED static void rare(void) { usleep(1); }

TRACED static void loop(long count)
{
    total = 0;
    errno = EDOM;
    for (long i = 0; i < count; i++)
        step(i);
    if (total != 3 * (count * (count - 1) / 2) + count || errno != EDOM)
        abort();
}

PLAIN static char *text_start(void) { return (char *)((size_t)leaf & -4096UL); }

PLAIN static void report(const char *when)
{
    size_t changed = 0;
    for (char *at = text_start(); at < etext; at++)
        changed += *at != original[at - text_start()];
    printf("%s %zu\n", when, changed);
    fflush(stdout);
}

PLAIN static void *spin(void *unused)
{
    while (!done)
        loop(1000);
    return unused;
}

/* Kills for an mprotect of code, or makes it fail. */
PLAIN static void put_up_filter(unsigned action)
{
    struct sock_filter steps[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
                                   BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 32),
                                   BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, action),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 6, steps }) != 0)
        abort();
}

PLAIN static void run_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);
    ((void (*)(long))dlsym(plugin, "plugin_loop"))(HOT);
    dlclose(plugin);
}

#ifdef STARTS
TRACED static void record(const char *how, int rounds)
{
    pthread_t threads[THREADS];
    int count = strcmp(how, "starts-threaded") == 0 ? THREADS : 0;
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, spin, NULL);
    for (int round = 0; round < rounds; round++) {
        loop(HOT);
        report("off");
        if (strcmp(how, "starts-forbidden") == 0)
            put_up_filter(SECCOMP_RET_ERRNO | EPERM);
        fntrace_start(NULL);
        report("on");
        loop(5000);
        fntrace_stop();
    }
    for (int told = 0; strcmp(how, "starts-and-stays") == 0; rare())
        told = told || dprintf(1, "stopped\n");
    done = 1;
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
#endif

int main(int argc, char **argv)
{
    const char *how = argv[1];
    size_t text_bytes = (size_t)(etext - text_start());
    original = memcpy(malloc(text_bytes), text_start(), text_bytes);
    if (strcmp(how, "kills") == 0 || strcmp(how, "refuses") == 0) {
        put_up_filter(*how == 'k' ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM);
        if (argc > 2)
            execv(argv[0], (char *[]){ argv[0], argv[2], NULL });
    } else if (strcmp(how, "strict") == 0) {
        loop(HOT / 20);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
        loop(HOT);
        syscall(SYS_exit, 0);
    } else if (strcmp(how, "writable") == 0) {
        mprotect(text_start(), text_bytes, PROT_READ | PROT_WRITE | PROT_EXEC);
        loop(HOT);
        *(volatile char *)step = *(volatile char *)step;
    } else if (strcmp(how, "plugins") == 0) {
        for (int i = 2; i < argc; i++)
            run_plugin(argv[i]);
    } else if (strcmp(how, "forks") == 0) {
        loop(HOT);
        if (fork())
            return wait(NULL) < 0;
    }
#ifdef STARTS
    record(how, strcmp(how, "starts-threaded") == 0 ? 20 : 2);
#else
    for (int i = 0; i < 10; i++) {
        loop(strcmp(how, "short") == 0 ? 1000 : HOT / 10);
        rare();
    }
    report("end");
#endif
    return 0;
}
