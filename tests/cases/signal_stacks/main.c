/* Nested handlers on a signal stack above the interrupted frames, then on one below them. Half of
 * them return, and half leave by siglongjmp. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#define KEEP __attribute__((noinline, used))

static sigjmp_buf out;
static char low_stack[1 << 16];
static volatile int total, jumps;

KEEP void leaf(void) { total += 1; }
KEEP void after(void) { total += 2; }
KEEP void landed(void) { total += 3; }
KEEP void finish(void) { total += 4; }
KEEP void poke(int sig)
{
    raise(sig);
    total += 5;
}
KEEP void on_second(int sig)
{
    leaf();
    if (jumps)
        siglongjmp(out, sig);
}
KEEP void on_first(int sig)
{
    poke(SIGUSR2);
    total += sig;
}

KEEP void work(void)
{
    if (sigsetjmp(out, 1)) {
        landed();
    } else {
        poke(SIGUSR1);
        after();
    }
    total += 6;
}

int main(void)
{
    char high_stack[1 << 16];
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_first, .sa_flags = SA_ONSTACK }, NULL);
    sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_second, .sa_flags = SA_ONSTACK },
              NULL);
    for (int i = 0; i < 8; i++) {
        sigaltstack(&(stack_t){ .ss_sp = i < 4 ? high_stack : low_stack, .ss_size = 1 << 16 },
                    NULL);
        jumps = i % 2;
        work();
    }
    finish();
    printf("%d\n", total);
}
