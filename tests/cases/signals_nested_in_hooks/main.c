/* Two timers whose handlers interrupt each other's hooks, and the program's. */
#include <signal.h>
#include <stdio.h>
#include <time.h>
#define KEEP __attribute__((noinline, used))

static timer_t timers[2];
static volatile int total, fired[2];

KEEP void tiny(void) { total += 1; }
KEEP void step(void) { total += 2; }
KEEP void finish(void) { total += 3; }
KEEP void burst(void)
{
    for (int i = 0; i < 20; i++)
        tiny();
    total += 4;
}
KEEP void arm(int id)
{
    timer_settime(timers[id], 0, &(struct itimerspec){ .it_value.tv_nsec = 9000 + id * 700 }, NULL);
}

KEEP void on_signal(int sig)
{
    int id = sig == SIGUSR2;
    burst();
    if (++fired[id] < 1500)
        arm(id);
}

int main(void)
{
    for (int id = 0; id < 2; id++) {
        struct sigevent event = { .sigev_notify = SIGEV_SIGNAL,
                                  .sigev_signo = id ? SIGUSR2 : SIGUSR1 };
        signal(event.sigev_signo, on_signal);
        timer_create(CLOCK_MONOTONIC, &event, &timers[id]);
        arm(id);
    }
    while (fired[0] < 1500 || fired[1] < 1500)
        step();
    finish();
    printf("%d\n", fired[0] + fired[1]);
}
