/* A few calls: main calls step as often as its argument says (3), and step calls leaf. */
#include <stdio.h>
#include <stdlib.h>

#ifndef STEP_NAME
#define STEP_NAME step
#endif

static volatile int total;

__attribute__((noinline)) static void leaf(void) { total += 1; }

__attribute__((noinline)) void STEP_NAME(void)
{
    leaf();
    total += 2;
}

int main(int argc, char **argv)
{
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 3; i > 0; i--)
        STEP_NAME();
    puts("done");
    return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
