/* Replaces, with instrumented versions, functions that the runtime itself may call. */
#include <stddef.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noinline, used))

static volatile int total;

KEEP size_t strlen(const char *text)
{
    const volatile char *end = text;
    while (*end)
        end++;
    return (size_t)(end - text);
}
KEEP void *memset(void *to, int byte, size_t size)
{
    for (volatile char *at = to; size--;)
        *at++ = (char)byte;
    return to;
}
KEEP void *memcpy(void *to, const void *from, size_t size)
{
    while (size--)
        ((volatile char *)to)[size] = ((const char *)from)[size];
    return to;
}
KEEP int clock_gettime(clockid_t clock, struct timespec *time)
{
    return (int)syscall(SYS_clock_gettime, clock, time);
}
KEEP void step(void) { total += 1; }

int main(int argc, char **argv)
{
    for (int i = 0; i < 5000; i++)
        step();
    printf("%d %zu\n", total, strlen(argv[argc - 1]));
}
