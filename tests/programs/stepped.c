/* Forks after each instruction of a call's hooks, from the handler of x86-64's single-step trap.
 * Each child returns into the hook. Usage: stepped WARM-UP-CALLS PAUSE-US. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, used))
#define UNTRACED __attribute__((no_instrument_function))

#define TRAP_FLAG 0x100
#define STEP_LIMIT 500
#ifdef TRACED_HANDLER
#define HANDLER KEEP
#else
#define HANDLER UNTRACED
#endif

static volatile int total, children, failures, is_child, is_stepping;

KEEP void step(void) { total += 1; }

KEEP void child_done(void) { total += 2; }

HANDLER void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *next = (const unsigned char *)registers[REG_RIP];
    int status = 0;
    /* A system call may block signals, and a trap that is blocked kills. The vDSO's clock would try
     * again for ever. */
    if ((next[0] == 0x0f && next[1] == 0x05) || children == STEP_LIMIT)
        is_stepping = 0;
    if (is_stepping && fork() == 0) {
        is_stepping = 0;
        is_child = 1;
    } else if (is_stepping) {
        wait(&status);
        failures += status != 0;
        children += 1;
    }
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
              NULL);
    for (long left = strtol(argv[1], NULL, 10); left; left--)
        step();
    usleep((useconds_t)strtol(argv[2], NULL, 10));
    is_stepping = 1;
    __asm__ volatile("int3" ::: "memory");
    step();
    is_stepping = 0;
    if (is_child) {
        child_done();
        return 0;
    }
    step();
    printf("%d %d\n", children, failures);
}
