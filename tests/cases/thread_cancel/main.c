/* Cancellation acts at the program's own cancellation point, and never in a hook before it. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, used))

static _Atomic int total;

KEEP void tidy(void *unused) { total += 1; }
KEEP void tiny(void) { total += 2; }
KEEP void step(void)
{
    for (int i = 0; i < 30000; i++)
        tiny();
    total += 3;
}
KEEP void block(void)
{
    pause();
    total += 4;
}
KEEP void job(void)
{
    step();
    block();
    total += 5;
}
KEEP void finish(void) { total += 6; }

KEEP void *worker(void *unused)
{
    pthread_cleanup_push(tidy, NULL);
    job();
    pthread_cleanup_pop(0);
    return unused;
}

int main(void)
{
    for (int i = 0; i < 6; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, worker, NULL);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    finish();
    printf("%d\n", total);
}
