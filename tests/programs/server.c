/* Long-running programs, for tests that watch, kill or snapshot one. Usage: server MODE [N] */
#define _GNU_SOURCE
#include <fcntl.h>
#include <fntrace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define KEEP __attribute__((noinline))
#define THREADS 4

static volatile long total;
static volatile long *done;
static long argument;
static _Atomic long idling;

KEEP void leaf(void) { total += 1; }
KEEP void step(void)
{
    leaf();
    total += 2;
}
KEEP void last_thing(void) { total += 3; }
KEEP void parse(void) { total += 4; }
KEEP void wait_for_work(int really)
{
    if (really)
        pause();
    total += 5;
}
KEEP void poll_queue(int really)
{
    wait_for_work(really);
    total += 6;
}
KEEP void query_database(void) { usleep(30000); }
KEEP void handle_request(long id)
{
    parse();
    if (id == argument)
        query_database();
    total += 7;
}
KEEP void dive(long left)
{
    if (left)
        dive(left - 1);
    else
        for (long i = 0; i < argument; i++)
            step();
    total += 8;
}

/* Its calls are quiet by the time it blocks. */
KEEP void *idler(void *unused)
{
    pthread_setname_np(pthread_self(), "idler");
    for (int i = 0; i < 5000; i++)
        poll_queue(0);
    last_thing();
    idling++;
    poll_queue(1);
    return unused;
}

static void start(void *(*body)(void *), long count)
{
    pthread_t thread;
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 1 << 17);
    for (long i = 0; i < count; i++)
        pthread_create(&thread, &attr, body, (void *)i);
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static void hang(void)
{
    start(idler, 1);
    usleep(200000);
    say_ready();
    poll_queue(1);
}

/* Idle workers, and then as many steps as asked for; with none asked for, steps for ever. */
static void busy(void)
{
    start(idler, 3);
    usleep(200000);
    say_ready();
    for (long i = 0; !argument || i < argument; i++)
        step();
}

static void serve(void)
{
    start(idler, 3);
    usleep(200000);
    for (long id = 1; id <= 1000000; id++)
        handle_request(id);
    for (long i = 0; i < 3000000; i++)
        step();
}

/* Takes a snapshot for each line of input, and prints the result. */
static void on_request(void)
{
    for (say_ready(); getchar() == '\n'; fflush(stdout)) {
        for (int i = 0; i < 100000; i++)
            step();
        printf("%s\n", strerror(fntrace_snapshot()));
    }
}

KEEP void *brief(void *unused)
{
    step();
    return unused;
}

static void short_threads(void)
{
    for (long i = 0; i < argument; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, NULL);
        pthread_join(thread, NULL);
    }
}

static void idle_threads(void)
{
    start(idler, argument);
    while (idling < argument)
        usleep(1000);
}

KEEP void *counted(void *id)
{
    for (;; done[(long)id * 8]++) {
        step();
        if (done[(long)id * 8] % 20000 == 0) {
            pthread_t thread;
            pthread_create(&thread, NULL, brief, NULL);
            pthread_join(thread, NULL);
        }
    }
}

/* Each thread counts its finished steps in the file `done`, which outlives a kill. */
static void count(void)
{
    done = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open("done", O_RDWR), 0);
    start(counted, THREADS);
    pause();
}

static void deep(void) { dive(100000); }

static void too_deep(void)
{
    long depth = argument;
    argument = 1;
    dive(depth);
    puts("surfaced");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        { "hang", hang },
        { "busy", busy },
        { "serve", serve },
        { "on-request", on_request },
        { "short-threads", short_threads },
        { "idle-threads", idle_threads },
        { "count", count },
        { "deep", deep },
        { "too-deep", too_deep },
    };
    argument = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
    }
    return 0;
}
