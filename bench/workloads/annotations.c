/* Makes COUNT annotations or calls of one sort, and prints the nanoseconds that each took. */
#include <fntrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNTRACED __attribute__((no_instrument_function))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

__attribute__((noinline)) void part(long i)
{
    KEEP(i);
}

__attribute__((noinline)) void whole(long i)
{
    part(i);
    KEEP(i);
}

__attribute__((noinline)) UNTRACED void untraced(long i)
{
    KEEP(i);
}

#define TIME(sort, statement) \
    if (strcmp(argv[1], sort) == 0) { \
        for (long i = 0; i < count; i++) { \
            statement; \
            KEEP(i); \
        } \
    }

int main(int argc, char **argv)
{
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    char built[] = "request 12345";
    void *blocks[64] = { 0 };
    KEEP(built);
    uint64_t start_ns = fntrace_now_ns();
    TIME("nothing", (void)0)
    TIME("untraced", untraced(i))
    TIME("call", part(i))
    TIME("two calls", whole(i))
    TIME("literal", FNTRACE_SCOPE("literal"))
    TIME("filtered", FNTRACE_SCOPE_AT(9, FNTRACE_ALL, "literal"))
    TIME("built", FNTRACE_SCOPE(built))
    TIME("arguments", FNTRACE_SCOPE("literal", FNTRACE_INT("index", i), FNTRACE_REAL("rate", 0.5)))
    TIME("mark", FNTRACE_MARK("mark"))
    TIME("counter", FNTRACE_COUNTER("counter", i))
    TIME("activity", FNTRACE_ACTIVITY_BEGIN(1, "job"); FNTRACE_ACTIVITY_END(1))
    TIME("malloc", free(blocks[i % 64]); blocks[i % 64] = malloc(16 + i % 200); KEEP(blocks))
    printf("%.2f\n", (double)(fntrace_now_ns() - start_ns) / (double)count);
    return 0;
}
