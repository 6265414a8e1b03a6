/* Busy threads that each print their own CPU-bound time in ns, or many that make a single call.
 * Usage: threads busy COUNT DEPTH | threads short COUNT | threads idle COUNT */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int depth;
static pthread_barrier_t all_started;

__attribute__((noinline)) static long fib(int n)
{
    if (n < 2)
        return n;
    long sum = fib(n - 1) + fib(n - 2);
    __asm__ volatile("" : "+r"(sum));
    return sum;
}

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static void *busy(void *unused)
{
    long start = now_ns();
    fib(depth);
    printf("%ld\n", now_ns() - start);
    return unused;
}

static void *brief(void *waits)
{
    fib(1);
    if (waits)
        pthread_barrier_wait(&all_started);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    int count = atoi(argv[2]), together = strcmp(argv[1], "short") != 0;
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    depth = argc > 3 ? atoi(argv[3]) : 0;
    pthread_barrier_init(&all_started, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        pthread_create(&threads[i], NULL, depth ? busy : brief, together ? threads : NULL);
        if (!together)
            pthread_join(threads[i], NULL);
    }
    for (int i = 0; together && i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    return 0;
}
