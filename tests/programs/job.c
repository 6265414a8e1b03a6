/* Two epochs of three steps. Step n calls `tiny` 100,000 * n times, and `between` follows each. */
#include <fntrace.h>
#include <stdio.h>
#include <unistd.h>

static volatile int total;
static struct fntrace_scope early;

__attribute__((noinline)) static void tiny(void) { total++; }

__attribute__((noinline)) static void between(void)
{
    for (int i = 0; i < 777; i++)
        tiny();
}

/* Ends its caller's scope, and so comes in two pieces. */
__attribute__((noinline)) static void straddle(void)
{
    usleep(1000);
    fntrace_end(&early);
    usleep(1000);
}

__attribute__((noinline)) static void train(int step)
{
    char name[32];
    snprintf(name, sizeof name, "batch %d", step);
    FNTRACE_SCOPE(name, FNTRACE_FORWARD, FNTRACE_INT("step", step),
                  FNTRACE_STRING("mode", step % 2 ? "odd" : "even"));
    FNTRACE_COUNTER("loss", 1.0 / step);
    for (int i = 0; i < 100000 * step; i++)
        tiny();
    early = FNTRACE_BEGIN("early", FNTRACE_DATA_LOADING);
    straddle();
}

int main(int argc, char **argv)
{
    (void)argv;
    for (int step = 1; step <= 6; step++) {
        if (argc > 1)
            FNTRACE_ACTIVITY_BEGIN(step, "request", FNTRACE_INT("id", step));
        train(step);
        if (argc > 1)
            FNTRACE_ACTIVITY_END(step);
        between();
        FNTRACE_STEP();
        if (step % 3 == 0)
            FNTRACE_EPOCH();
    }
    return 0;
}
