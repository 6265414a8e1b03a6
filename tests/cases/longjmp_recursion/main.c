/* longjmp into the middle of a recursion, which then returns; alloca; arguments on the stack. */
#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#define KEEP __attribute__((noinline, used))

static jmp_buf out;
static volatile int total;

KEEP void leaf(void) { total += 1; }
KEEP void surfaced(void) { total += 2; }

KEEP void dive(int depth)
{
    if (depth == 6)
        longjmp(out, 1);
    if (depth == 3 && setjmp(out))
        return;
    dive(depth + 1);
    surfaced();
    total += 3;
}

KEEP void many_arguments(int a, int b, int c, int d, int e, int f, int g, int h, int i)
{
    leaf();
    total += a + b + c + d + e + f + g + h + i;
}

KEEP void grow(int size)
{
    volatile char *room = alloca((size_t)size);
    room[0] = 1;
    leaf();
    many_arguments(total, total, total, total, total, total, total, total, room[0]);
    total %= 1000;
}

int main(void)
{
    for (int i = 0; i < 5; i++) {
        dive(1);
        grow(16 << (3 * i));
    }
    printf("%d\n", total);
}
