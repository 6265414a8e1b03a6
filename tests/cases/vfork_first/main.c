/* A thread's very first hook runs in its vfork child. The thread goes on while others come and go.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, used))
#define HIDDEN __attribute__((no_instrument_function))

static _Atomic int total;

KEEP void step(void) { total += 1; }
KEEP void in_child(void) { total += 2; }
KEEP void after(void)
{
    for (int i = 0; i < 1000; i++)
        step();
    total += 3;
}
KEEP void *worker(void *unused)
{
    for (int i = 0; i < 1000; i++)
        step();
    return unused;
}

HIDDEN static void *first(void *unused)
{
    if (vfork() == 0) {
        in_child();
        _exit(0);
    }
    wait(NULL);
    for (int i = 0; i < 400; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, worker, NULL);
        after();
        pthread_join(thread, NULL);
    }
    return unused;
}

HIDDEN int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, first, NULL);
    pthread_join(thread, NULL);
    printf("%d\n", total);
}
