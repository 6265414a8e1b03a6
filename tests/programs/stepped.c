/* Interrupts a call after each instruction of its hooks, with x86-64's single-step trap. The
 * handler forks a child, which returns into the hook, or it jumps out.
 * Usage: stepped fork|jump WARM-UP-CALLS PAUSE-US. Prints the interruptions and the failures. */
#define _GNU_SOURCE
#include <fntrace.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, used))
#define UNTRACED __attribute__((no_instrument_function))

#define TRAP_FLAG 0x100
/* The vDSO's clock would try again for ever. */
#define STEP_LIMIT 400
#ifdef TRACED_HANDLER
#define HANDLER KEEP
#else
#define HANDLER UNTRACED
#endif

static volatile int total, steps, interruptions, failures, jumps, is_child, is_stepping;
static sigjmp_buf out;

KEEP void step(void)
{
#ifdef ANNOTATED
    FNTRACE_SCOPE("scope");
#endif
    total += 1;
}

KEEP void went_on(void) { total += 2; }

UNTRACED static void fork_here(void)
{
    int status = 0;
    if (fork() == 0) {
        is_stepping = 0;
        is_child = 1;
        return;
    }
    wait(&status);
    failures += status != 0;
    interruptions += 1;
}

HANDLER void on_trap(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *next = (const unsigned char *)registers[REG_RIP];
    /* A system call may block signals, and a trap that is blocked kills. */
    if ((next[0] == 0x0f && next[1] == 0x05) || steps++ == STEP_LIMIT)
        is_stepping = 0;
    if (is_stepping && !jumps)
        fork_here();
    else if (is_stepping && steps == jumps)
        siglongjmp(out, ++interruptions);
    registers[REG_EFL] = (registers[REG_EFL] & ~TRAP_FLAG) | (is_stepping ? TRAP_FLAG : 0);
}

UNTRACED static void step_slowly(useconds_t pause_us)
{
    usleep(pause_us);
    steps = 0;
    is_stepping = 1;
    __asm__ volatile("int3" ::: "memory");
    step();
    is_stepping = 0;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const useconds_t pause_us = (useconds_t)strtol(argv[3], NULL, 10);
    sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO },
              NULL);
    for (long left = strtol(argv[2], NULL, 10); left; left--)
        step();
    if (argv[1][0] == 'f')
        step_slowly(pause_us);
    while (argv[1][0] == 'j' && ++jumps < STEP_LIMIT) {
        if (sigsetjmp(out, 1))
            went_on();
        else
            step_slowly(pause_us);
    }
    if (is_child) {
        went_on();
        return 0;
    }
    step();
    printf("%d %d\n", interruptions, failures);
}
