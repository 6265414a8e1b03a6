/* Spends the first quarter of every period in one cheap function and the rest in another, and
 * prints the nanoseconds of each. The argument is the period, in microseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((no_instrument_function)) static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Nearly all the time passes in here, where the program can tell whose it is. */
__attribute__((no_instrument_function)) static long dwell(long *spent_ns)
{
    long start_ns = now_ns(), end_ns = start_ns;
    while (end_ns - start_ns < 500)
        end_ns = now_ns();
    *spent_ns += end_ns - start_ns;
    return end_ns;
}

static long early_ns, late_ns;

__attribute__((noinline)) static long early(void) { return dwell(&early_ns); }

__attribute__((noinline)) static long late(void) { return dwell(&late_ns); }

int main(int argc, char **argv)
{
    long period_ns = 1000 * strtol(argv[argc - 1], NULL, 10);
    for (long at_ns = now_ns(), calls = 0; calls < 1000000; calls++)
        at_ns = at_ns % period_ns < period_ns / 4 ? early() : late();
    printf("%ld %ld\n", early_ns, late_ns);
    return 0;
}
