/* A timer's handler leaves by siglongjmp, mostly from inside a hook; at first on the same stack,
 * then on a signal stack. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#define KEEP __attribute__((noinline, used))

static sigjmp_buf out;
static volatile int total, rounds;

KEEP void leaf(void) { total += 1; }
KEEP void step(void)
{
    leaf();
    total += 2;
}
KEEP void landed(void)
{
    volatile char pad[6000];
    pad[rounds] = 0;
    leaf();
    total += pad[rounds];
}
KEEP void finish(void) { total += 3; }
KEEP void on_tick(int sig) { siglongjmp(out, sig); }

KEEP void spin(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { .tv_usec = 30 } }, NULL);
    for (;;)
        step();
}

int main(void)
{
    char stack[1 << 16];
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_ONSTACK }, NULL);
    if (sigsetjmp(out, 1))
        landed();
    if (rounds == 750)
        sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
    if (rounds++ < 1500)
        spin();
    finish();
    printf("%d\n", rounds);
}
