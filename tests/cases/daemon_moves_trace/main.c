/* A double fork and setsid; the daemon closes every descriptor, and its trace folder moves. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, used))

static volatile int total;
static int done[2];

KEEP void step(void) { total += 1; }

KEEP void detach(void)
{
    char byte;
    if (pipe(done) != 0 || fork() != 0) {
        close(done[1]);
        exit((int)read(done[0], &byte, 1));
    }
    setsid();
    if (fork() != 0)
        _exit(0);
    dup2(done[1], 0);
}

int main(void)
{
    detach();
    closefrom(3);
    rename("traces", "moved");
    for (int i = 0; i < 400000; i++)
        step();
    rename("moved", "traces");
    printf("%d\n", total);
    fflush(stdout);
}
