/* An ifunc resolver and a .preinit_array function run before libc is set up. */
#include <stdio.h>
#define KEEP __attribute__((noinline, used))

static volatile int total;

KEEP static void chosen(void) { total += 1; }
KEEP static void (*resolve(void))(void) { return chosen; }
void dispatched(void) __attribute__((ifunc("resolve")));

KEEP static void earliest(void) { total += 2; }
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = earliest;
KEEP __attribute__((constructor)) void early(void)
{
    dispatched();
    total += 3;
}

int main(void)
{
    dispatched();
    printf("%d\n", total);
}
