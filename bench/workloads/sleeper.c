/* Prints the share of a core, in percent, that the process uses while all its threads sleep.
 * Usage: sleeper THREADS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

__attribute__((noinline)) static void nap(void)
{
    usleep(100000);
}

__attribute__((no_instrument_function)) static double cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    int count = argc > 1 ? atoi(argv[1]) : 1;
    for (int i = 1; i < count; i++)
        pthread_create(&thread, NULL, wait_for_ever, NULL);
    /* The sampler starts, and takes on the threads a few at a time. */
    for (int i = 0; i < 5 + count / 50; i++)
        nap();
    /* Long enough for several samples, which are rarer with more threads. */
    unsigned seconds = 5 + (unsigned)count / 100;
    double start = cpu_seconds();
    sleep(seconds);
    printf("%f\n", (cpu_seconds() - start) * 100 / seconds);
    return 0;
}
