/* Fibers that finish or are abandoned, on stacks that are unmapped, or reused by plain frames. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#define KEEP __attribute__((noinline, used))
#define STACK (32 << 10)

static ucontext_t home, own;
static volatile int total;

KEEP void leaf(void) { total += 1; }
KEEP void back(void) { total += 2; }
KEEP void yield(void)
{
    swapcontext(&own, &home);
    total += 3;
}
KEEP void body(int abandoned)
{
    leaf();
    if (abandoned)
        yield();
    total += 4;
}
KEEP void brief(void) { total += 5; }
KEEP int compare(const void *a, const void *b)
{
    total += 6;
    return a > b;
}

KEEP __attribute__((no_instrument_function)) void start(void *stack, void (*entry)(void), int value)
{
    getcontext(&own);
    own.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK };
    own.uc_link = &home;
    makecontext(&own, entry, 1, value);
    swapcontext(&home, &own);
}

KEEP void run(int i)
{
    size_t size = STACK + (size_t)(i % 5) * 4096;
    char *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start(stack, (void (*)(void))body, i % 2);
    munmap(stack, size);
    back();
    total += 7;
}

KEEP void nested(void)
{
    char stack[STACK];
    start(stack, brief, 0);
    total += 8;
}
KEEP void deep(void)
{
    int items[STACK / 8] = { 0 };
    qsort(items, 2, sizeof *items, compare);
    total += 9;
}

int main(void)
{
    for (int i = 0; i < 20000; i++)
        run(i);
    nested();
    deep();
    printf("%d\n", total);
}
