/* Functions that are chosen as the program loads: by a resolver of its own, and by the compiler's.
 */
#include <stdio.h>

static volatile int total;

__attribute__((noinline)) static int prefers_fast(void) { return total == 0; }

static void add_fast(void) { total += 1; }

static void add_slow(void) { total += 100; }

__attribute__((used)) static void (*choose_add(void))(void)
{
    return prefers_fast() ? add_fast : add_slow;
}

void add(void) __attribute__((ifunc("choose_add")));

__attribute__((target_clones("avx2", "default"))) void cloned(void) { add(); }

int main(void)
{
    for (int i = 0; i < 3; i++)
        cloned();
    printf("%d\n", total);
}
