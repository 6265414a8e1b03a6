/* A handler forks, mostly from inside a hook, and the child returns into that hook. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, used))

static const struct itimerval soon = { .it_value = { .tv_usec = 300 } };
static volatile int total, forks, is_child;

KEEP void step(void) { total += 1; }
KEEP void child_done(void) { total += 2; }
KEEP void parent_done(void) { total += 3; }

KEEP void on_tick(int sig)
{
    if (fork() == 0) {
        usleep(200);
        is_child = sig;
    } else if (++forks < 60) {
        setitimer(ITIMER_REAL, &soon, NULL);
    }
}

int main(void)
{
    int status, failures = 0;
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &soon, NULL);
    while (forks < 60 && !is_child)
        step();
    if (is_child) {
        child_done();
        return 0;
    }
    while (wait(&status) > 0)
        failures += status != 0;
    parent_done();
    printf("%d\n", failures);
}
