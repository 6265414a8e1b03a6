/* Programs that start, stop and filter their own recording, one for each first argument. */
#include <errno.h>
#include <fntrace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP __attribute__((noinline))
#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "%s\n", #condition), exit(3)))
#define OPTIONS(...) (&(struct fntrace_options){ sizeof(struct fntrace_options), __VA_ARGS__ })

static volatile long sink;
static volatile int running = 1;

STEP static void leaf(void) { sink++; }

STEP static void work(long calls)
{
    while (calls--)
        leaf();
}

STEP static void starts_inside(void)
{
    work(1);
    REQUIRE(fntrace_start(NULL) == 0);
    work(20000);
}

STEP static void stops_inside(void)
{
    FNTRACE_SCOPE("across the pause");
    work(300);
    REQUIRE(fntrace_stop() == 0 && !fntrace_active(1, FNTRACE_ALL));
    work(4000000);
    usleep(100000);
    REQUIRE(fntrace_start(NULL) == 0);
    work(50);
}

STEP static void windows(void)
{
    errno = EDOM;
    REQUIRE(fntrace_save("early.fntrace") == ENODATA && fntrace_stop() == 0 && errno == EDOM);
    starts_inside();
    stops_inside();
    fntrace_stop();
    if (fork() == 0)
        work(1), exit(0);
    wait(NULL);
}

STEP static void files(void)
{
    REQUIRE(fntrace_start(OPTIONS(.output = "a.fntrace")) == 0);
    FNTRACE_SCOPE("all along");
    work(5000);
    REQUIRE(fntrace_reset() == 0);
    work(7000);
    REQUIRE(fntrace_save("saved.fntrace") == 0);
    work(11);
    REQUIRE(fntrace_start(OPTIONS(.output = "b.fntrace", .level = 3)) == 0);
    work(3000);
    REQUIRE(fntrace_start(OPTIONS(.output = "bad%z")) == EINVAL);
    work(1);
    REQUIRE(fntrace_start(OPTIONS(.output = "/proc/none/")) == EIO);
    work(100);
    REQUIRE(fntrace_start(OPTIONS(.output = FNTRACE_IN_MEMORY)) == 0);
    work(13);
    REQUIRE(fntrace_save("from-memory.fntrace") == 0);
}

STEP static void filters(void)
{
    FNTRACE_SCOPE("whole");
    work(5000);
    fntrace_set_mask(FNTRACE_BIT(16));
    work(1000000);
    FNTRACE_MARK("masked");
    fntrace_set_mask(FNTRACE_ALL);
    fntrace_set_level(3);
    work(7000);
}

STEP static void inner(void)
{
    FNTRACE_SCOPE("scope");
    work(100);
}

STEP static void *spin(void *unused)
{
    while (running)
        inner();
    return unused;
}

/* Other threads are in the middle of hooks throughout. */
STEP static void churn(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, spin, NULL);
    for (int i = 0; i < 300; i++) {
        REQUIRE(fntrace_start(i % 50 ? NULL
                                     : OPTIONS(.level = 2 + i / 50 % 2, .output = "traces/")) == 0);
        usleep(200);
        REQUIRE((i % 3 == 0   ? fntrace_stop()
                 : i % 3 == 1 ? fntrace_reset()
                              : fntrace_set_mask(~(uint64_t)(i & 1))) == 0);
    }
    fntrace_start(OPTIONS(.mask = FNTRACE_ALL));
    usleep(50000);
    running = 0;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* Makes as many calls as each line of input says. */
STEP static void serve(void)
{
    char line[32];
    fntrace_name_bit(17, "io");
    for (puts("ready"); fflush(stdout), fgets(line, sizeof line, stdin); puts("done")) {
        work(strtol(line, NULL, 10));
        FNTRACE_MARK_AT(1, FNTRACE_BIT(17), "served");
    }
}

STEP static void step(int number)
{
    FNTRACE_SCOPE("iteration");
    work(1000L * number);
    usleep(1000);
}

STEP static void steps(void)
{
    for (int number = 1; number <= 9; number++) {
        step(number);
        FNTRACE_STEP();
        if (number % 3 == 0)
            FNTRACE_EPOCH();
    }
}

STEP static void delayed(void)
{
    work(1);
    usleep(1000000);
    work(20);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = { { "windows", windows }, { "files", files }, { "filters", filters },
                  { "churn", churn },     { "serve", serve }, { "steps", steps },
                  { "delayed", delayed } };
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
    }
    return 0;
}
