/* Makes COUNT annotations or calls of one sort, and prints the nanoseconds that each took.
 * Usage: annotations SORT COUNT [FILE], where some sorts replace FILE. */
#include <fcntl.h>
#include <fntrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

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

#define CHECK(error) ((error) ? abort() : (void)0)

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
    char path[4096];
    const char *file = argc > 3 ? argv[3] : "";
    struct timespec now;
    struct fntrace_fiber fiber = { 0 };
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
    TIME("begin", struct fntrace_scope scope = FNTRACE_BEGIN("literal"); fntrace_end(&scope))
    TIME("span", FNTRACE_SPAN("track", start_ns + i, start_ns + i + 1, "span"))
    TIME("flow", FNTRACE_FLOW_OUT(i, "flow"); FNTRACE_FLOW_IN(i, "flow"))
    TIME("pool", FNTRACE_ALLOC("pool", built, 8); FNTRACE_FREE("pool", built))
    TIME("figure", FNTRACE_FIGURE(FNTRACE_QUEUE_SIZE, i))
    TIME("new_id", KEEP(fntrace_new_id()))
    TIME("now_ns", KEEP(fntrace_now_ns()))
    TIME("step", FNTRACE_STEP())
    TIME("epoch", FNTRACE_EPOCH())
    TIME("name_thread", fntrace_name_thread(built))
    TIME("name_bit", CHECK(fntrace_name_bit(16, "bit")))
    TIME("stage", fntrace_join_stage("stage"); fntrace_join_stage(NULL))
    TIME("gauge", CHECK(FNTRACE_GAUGE("gauge", &count)); fntrace_gauge_remove(&count))
    TIME("set_mask", CHECK(fntrace_set_mask(FNTRACE_ALL - i % 2 * 2)))
    TIME("set_level", CHECK(fntrace_set_level(2 + i % 2)))
    TIME("stop_start", CHECK(fntrace_stop()); CHECK(fntrace_start_(NULL)))
    TIME("trace_path", CHECK(fntrace_trace_path(path, sizeof path)))
    TIME("fiber", fntrace_fiber_switch(&fiber); fntrace_fiber_switch(NULL))
    TIME("reset", CHECK(fntrace_reset()))
    TIME("save", unlink(file); CHECK(fntrace_save(file)))
    TIME("snapshot", CHECK(fntrace_snapshot()))
    /* The limits that those are held against. */
    TIME("clock read", clock_gettime(CLOCK_MONOTONIC, &now))
    TIME("system call", KEEP(getppid()))
    TIME("new file", unlink(file); CHECK(close(creat(file, 0600))))
    TIME("new process", CHECK(system("exec true"))) /* NOLINT(cert-env33-c) */
    printf("%.2f\n", (double)(fntrace_now_ns() - start_ns) / (double)count);
    return 0;
}
