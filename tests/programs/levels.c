/* Programs with known counts and times, for the promises about quiet functions. Each mode prints
 * what it measured itself. Usage: levels MODE */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noinline))
#define HIDDEN __attribute__((no_instrument_function))

static volatile long total;

HIDDEN static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

HIDDEN static void spin(long ns)
{
    for (long end = now_ns() + ns; now_ns() < end;)
        continue;
}

KEEP void tiny(void) { total += 1; }
KEEP void rare(void) { total += 2; }
KEEP void inner(int odd)
{
    if (odd)
        rare();
    total += 3;
}
KEEP void outer(int odd)
{
    inner(odd);
    total += 4;
}
KEEP void left(void)
{
    for (int i = 0; i < 3000000; i++)
        tiny();
}
KEEP void right(void)
{
    for (int i = 0; i < 1000000; i++)
        tiny();
}
KEEP void cache(long miss_ns)
{
    if (miss_ns)
        spin(miss_ns);
    total += 5;
}
KEEP void light(void) { spin(100); }
KEEP void heavy(void) { spin(500); }
KEEP void nap(long us) { usleep(us); }

KEEP void usually_quick(int how, long ns)
{
    if (how == 1)
        spin(ns);
    else if (how == 2)
        usleep(ns / 1000);
}

static void counts(void)
{
    for (int i = 0; i < 10; i++) {
        left();
        right();
    }
    for (int i = 1; i <= 1000000; i++)
        outer(i % 100000 == 0);
}

/* Prints the start and end of each slow call; the last follows a sleep that parks the tick. */
static void slow(void)
{
    for (int round = 0; round < 21; round++) {
        for (int i = 0; i < 200000; i++)
            usually_quick(0, 0);
        if (round == 20)
            usleep(1300000);
        long start = now_ns();
        usually_quick(1 + round % 2, round == 10 ? 700000000 : 1200000);
        printf("%ld %ld\n", start, now_ns());
    }
}

static void degrade(void)
{
    for (int i = 0; i < 1000000; i++)
        cache(0);
    for (int i = 0; i < 20000; i++)
        cache(10000);
}

static void shares(void)
{
    long ns[2] = { 0 };
    for (int round = 0; round < 600; round++) {
        long start = now_ns();
        for (int i = 0; i < 1000; i++)
            light();
        long middle = now_ns();
        for (int i = 0; i < 1000; i++)
            heavy();
        ns[0] += middle - start;
        ns[1] += now_ns() - middle;
    }
    printf("%ld %ld\n", ns[0], ns[1]);
}

static void naps(void)
{
    for (long us = 1000; us <= 1000000; us *= 10) {
        long start = now_ns();
        nap(us);
        printf("%ld %ld\n", start, now_ns());
    }
}

static void *named(void *how)
{
    if (how == (void *)1)
        pthread_setname_np(pthread_self(), "by-itself");
    if (how == (void *)2)
        prctl(PR_SET_NAME, "by-prctl");
    for (int i = 0; i < 100000; i++)
        tiny();
    for (int i = 0; i < 5000; i++)
        usually_quick(0, 0);
    usually_quick(2, how == (void *)3 ? 9000000000 : 0);
    return NULL;
}

/* The last thread is still in a quiet call at exit. */
static void threads(void)
{
    pthread_t thread;
    for (long how = 1; how <= 3; how++) {
        pthread_create(&thread, NULL, named, (void *)how);
        if (how < 3)
            pthread_join(thread, NULL);
    }
    usleep(200000);
    pthread_setname_np(thread, "by-another");
}

/* Prints the user of each thread, after giving up root. */
static void drops_root(void)
{
    right();
    if (setuid(65534) != 0)
        exit(1);
    for (long end = now_ns() + 300000000; now_ns() < end;)
        tiny();
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        continue;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        { "counts", counts },         { "slow", slow }, { "degrade", degrade },
        { "shares", shares },         { "naps", naps }, { "threads", threads },
        { "drops-root", drops_root },
    };
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[argc - 1], modes[i].name) == 0)
            modes[i].run();
    }
    return 0;
}
