/* Forks while two threads are in their hooks. The parent leaves the shared frames at once, and each
 * child starts a thread. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, used))

static _Atomic int stop, started;
static volatile int total;

KEEP void spin(void) { total += 1; }
KEEP void leaf(void) { total += 2; }
KEEP void child_step(void) { total += 3; }
KEEP void *child_thread(void *unused)
{
    leaf();
    total += 4;
    return unused;
}
KEEP void *busy(void *unused)
{
    for (started++; !stop;)
        spin();
    return unused;
}

KEEP void split(void)
{
    pthread_t thread;
    if (fork() != 0)
        return;
    usleep(1000);
    for (int i = 0; i < 3000; i++)
        child_step();
    pthread_create(&thread, NULL, child_thread, NULL);
    pthread_join(thread, NULL);
    exit(0);
}

int main(void)
{
    pthread_t threads[2];
    int status, failures = 0;
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, busy, NULL);
    while (started < 2)
        continue;
    for (int i = 0; i < 20; i++)
        split();
    stop = 1;
    while (wait(&status) > 0)
        failures += status != 0;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", failures);
}
