/* Tiny calls of each kind: some keep the processor busy, and some make it wait, which hides the
 * hooks. Usage: kinds KIND SIZE CALLS. Prints the nanoseconds that `batch` took. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEPT __attribute__((noinline))
#define CELLS (1U << 24)

static uint32_t *cells;
static int size;

/* Each multiplication waits for the last. */
KEPT static uint64_t chain(uint64_t value)
{
    for (int i = 0; i < size; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15;
    return value;
}

/* The same, but the chain passes through memory. */
KEPT static uint64_t stored(uint64_t value)
{
    static uint64_t state = 1;
    for (int i = 0; i < size; i++)
        state = (state ^ state >> 29) * 0x9e3779b97f4a7c15;
    return value + (state == 0);
}

/* Independent work, as much as the processor can take. */
KEPT static uint64_t busy(uint64_t value)
{
    for (int i = 0; i < size; i++) {
        uint64_t a = 1, b = 2, c = 3, d = 4;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
        a += b, c ^= d, b -= d, d += 5;
        __asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d));
    }
    return value + 1;
}

/* Each load waits for the last, and misses the caches. */
KEPT static uint64_t chase(uint64_t value)
{
    return cells[value];
}

KEPT static uint64_t batch(uint64_t (*call)(uint64_t), long calls)
{
    uint64_t value = 1;
    for (long i = 0; i < calls; i++)
        value = call(value);
    return value;
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    size = (int)strtol(argv[2], NULL, 10);
    bool chases = strcmp(argv[1], "chase") == 0;
    cells = calloc(CELLS, sizeof *cells);
    for (uint32_t i = 0; chases && i < CELLS; i++)
        cells[i] = (i * 1664525 + 1013904223) % CELLS;
    int64_t start_ns = now_ns();
    uint64_t value = batch(chases                           ? chase
                           : strcmp(argv[1], "busy") == 0   ? busy
                           : strcmp(argv[1], "stored") == 0 ? stored
                                                            : chain,
                           strtol(argv[3], NULL, 10));
    printf("%ld %d\n", (long)(now_ns() - start_ns), (int)(value & 1));
    free(cells);
    return 0;
}
