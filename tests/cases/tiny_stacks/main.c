/* Threads with the least stack there is make their calls with most of it used. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#define KEEP __attribute__((noinline, used))

static _Atomic int total;

KEEP void step(void) { total += 1; }

KEEP void nearly_full(void)
{
    volatile char pad[7000];
    pad[0] = 1;
    for (int i = 0; i < 10000; i++)
        step();
    total += pad[0];
}

KEEP void *worker(void *unused)
{
    nearly_full();
    total += 2;
    return unused;
}

int main(void)
{
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 16384);
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        pthread_create(&thread, &attr, worker, NULL);
        pthread_join(thread, NULL);
    }
    printf("%d\n", total);
}
