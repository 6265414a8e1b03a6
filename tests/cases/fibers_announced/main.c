/* A fiber library of its own, which switches stacks in assembly and announces each switch. */
#include <fntrace.h>
#include <stdio.h>
#define KEEP __attribute__((noinline, used))
#pragma weak fntrace_fiber_switch
#pragma weak fntrace_fiber_end

void swap(void **save, void *load);
#ifdef __aarch64__
enum { SAVED_WORDS = 12, RETURN_WORD = 11 };
__asm__(".text\nswap: stp x19, x20, [sp, -96]!; stp x21, x22, [sp, 16]; stp x23, x24, [sp, 32]\n"
        "stp x25, x26, [sp, 48]; stp x27, x28, [sp, 64]; stp x29, x30, [sp, 80]\n"
        "mov x2, sp; str x2, [x0]; mov sp, x1\n"
        "ldp x21, x22, [sp, 16]; ldp x23, x24, [sp, 32]; ldp x25, x26, [sp, 48]\n"
        "ldp x27, x28, [sp, 64]; ldp x29, x30, [sp, 80]; ldp x19, x20, [sp], 96; ret");
#else
enum { SAVED_WORDS = 8, RETURN_WORD = 6 };
__asm__(".text\nswap: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret");
#endif

static struct {
    _Alignas(16) void *stack[4096];
    void *sp;
    struct fntrace_fiber trace;
} fibers[2];
static void *home;
static volatile int total, current;

KEEP void woke(void) { total += 1; }
KEEP void back(void) { total += 2; }

KEEP void yield(void)
{
    if (fntrace_fiber_switch)
        fntrace_fiber_switch(NULL);
    swap(&fibers[current].sp, home);
    total += 3;
}

KEEP void turn(void)
{
    yield();
    woke();
    total += 4;
}
KEEP void body(void)
{
    for (;;)
        turn();
}

KEEP void resume(int id)
{
    current = id;
    if (fntrace_fiber_switch)
        fntrace_fiber_switch(&fibers[id].trace);
    swap(&home, fibers[id].sp);
    back();
    total += 5;
}

int main(void)
{
    for (int id = 0; id < 2; id++) {
        fibers[id].stack[4096 - SAVED_WORDS + RETURN_WORD] = (void *)body;
        fibers[id].sp = &fibers[id].stack[4096 - SAVED_WORDS];
    }
    for (int i = 0; i < 10; i++)
        resume(i % 2);
    for (int id = 0; fntrace_fiber_end && id < 2; id++)
        fntrace_fiber_end(&fibers[id].trace);
    printf("%d\n", total);
}
