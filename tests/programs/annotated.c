/* Annotations with known results, one program for each first argument. */
#include <fntrace.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP __attribute__((noinline))

static int evaluated;
static jmp_buf landing;
static volatile long sink;

STEP static void leaf(void) { sink++; }
STEP static int count_evaluation(void) { return ++evaluated; }
STEP static const char *lazy_name(void) { return count_evaluation(), "lazy"; }

STEP static void typed(void)
{
    char name[32] = "built 1", value[32] = "before", long_text[2000];
    memset(long_text, 'x', sizeof long_text - 1);
    long_text[sizeof long_text - 1] = '\0';
    FNTRACE_SCOPE_AS(scope, 1, FNTRACE_ALL, name, FNTRACE_OPERATOR, FNTRACE_INT("low", INT64_MIN),
                     FNTRACE_UINT("high", UINT64_MAX), FNTRACE_REAL("real", -0.25),
                     FNTRACE_BOOL("yes", 7), FNTRACE_STRING("text", value),
                     FNTRACE_INT("later", 1));
    strcpy(name, "built 2");
    strcpy(value, "after");
    {
        FNTRACE_SCOPE(name, FNTRACE_KIND(value));
        FNTRACE_ARGS(scope, FNTRACE_INT("later", 2), FNTRACE_STRING("none", (const char *)NULL));
        leaf();
    }
    FNTRACE_MARK("mark", FNTRACE_STRING("long", long_text), FNTRACE_STRING("odd", "\xff\"\n"));
    FNTRACE_MARK(long_text);
}

STEP static void filtered(void)
{
    fntrace_name_bit(20, "Net");
    {
        FNTRACE_SCOPE("plain");
    }
    {
        FNTRACE_SCOPE_AT(3, FNTRACE_ALL, "level 3");
    }
    {
        FNTRACE_SCOPE_AT(7, FNTRACE_BIT(16), lazy_name(), FNTRACE_INT("n", count_evaluation()));
    }
    FNTRACE_MARK_AT(1, FNTRACE_BIT(20), "net");
    FNTRACE_COUNTER_AT(7, FNTRACE_BIT(16), lazy_name(), count_evaluation());
    FNTRACE_ACTIVITY_BEGIN_AT(7, FNTRACE_BIT(16), (uint64_t)count_evaluation(), lazy_name());
    printf("%d %d\n", evaluated, fntrace_active(3, FNTRACE_BIT(20)));
}

STEP static struct fntrace_scope wrap_begin(const char *name) { return FNTRACE_BEGIN(name); }
STEP static void wrap_end(struct fntrace_scope *scope) { fntrace_end(scope); }

STEP static struct fntrace_scope begin_slowly(void)
{
    struct fntrace_scope scope = FNTRACE_BEGIN("outlives");
    usleep(20000);
    return scope;
}

STEP static void end_slowly(struct fntrace_scope *scope)
{
    usleep(10000);
    fntrace_end(scope);
    usleep(40000);
}

static void *end_elsewhere(void *scope) { return fntrace_end(scope), NULL; }

STEP static void crossing(void)
{
    for (int i = 0; i < 3000; i++) {
        struct fntrace_scope scope = wrap_begin("wrapped");
        leaf();
        wrap_end(&scope);
    }
    struct fntrace_scope scope = begin_slowly();
    end_slowly(&scope);
    struct fntrace_scope first = FNTRACE_BEGIN("first"), second = FNTRACE_BEGIN("second");
    fntrace_end(&first);
    FNTRACE_MARK("in second");
    fntrace_end(&second);
    fntrace_end(&second);

    pthread_t thread;
    struct fntrace_scope moved = FNTRACE_BEGIN("moved");
    pthread_create(&thread, NULL, end_elsewhere, &moved);
    pthread_join(thread, NULL);
    FNTRACE_MARK("after all");
}

STEP static void jump_out(void)
{
    FNTRACE_SCOPE("skipped");
    longjmp(landing, 1);
}

STEP static void jumps(void)
{
    for (volatile int i = 0; i < 100000; i++) {
        if (!setjmp(landing))
            jump_out();
        FNTRACE_SCOPE("landed");
    }
}

static void *end_activities(void *unused)
{
    fntrace_name_thread("a name of well over fifteen bytes");
    for (uint64_t id = 1; id <= 3; id++) {
        FNTRACE_FLOW_IN(id, "item");
        FNTRACE_ACTIVITY_END(id, FNTRACE_UINT("status", 200 + id));
    }
    return unused;
}

STEP static void asynchronous(void)
{
    pthread_t thread;
    for (uint64_t id = 1; id <= 3; id++) {
        FNTRACE_ACTIVITY_BEGIN(id, "request", FNTRACE_UINT("number", id));
        FNTRACE_FLOW_OUT(id, "item");
        FNTRACE_COUNTER("open", id * 1.5);
    }
    usleep(20000);
    pthread_create(&thread, NULL, end_activities, NULL);
    pthread_join(thread, NULL);
    FNTRACE_ACTIVITY_BEGIN(1, "again");
    FNTRACE_ACTIVITY_END(1);
    FNTRACE_ACTIVITY_BEGIN(fntrace_new_id(), "never ends");
    FNTRACE_ACTIVITY_END(99);
    uint64_t now_ns = fntrace_now_ns();
    FNTRACE_SPAN("gpu/1", now_ns - 5000, now_ns - 1000, "later");
    FNTRACE_SPAN("gpu/1", now_ns - 9000, now_ns - 2000, "earlier", FNTRACE_INT("n", -3));
    printf("%llu\n", (unsigned long long)now_ns);
}

STEP static void many(long count)
{
    FNTRACE_SCOPE("outer");
    char name[32];
    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "name %ld", i);
        FNTRACE_SCOPE(name);
        FNTRACE_FLOW_OUT((uint64_t)i, "f");
        FNTRACE_FLOW_IN((uint64_t)i, "f");
        FNTRACE_COUNTER("i", i == count / 3 ? 1e9 : (double)(i % 7));
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

STEP static void deep(int depth)
{
    FNTRACE_SCOPE("level");
    if (depth > 1)
        deep(depth - 1);
}

static void on_alarm(int number)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): that it is safe is what the test shows. */
    FNTRACE_SCOPE("handler", FNTRACE_INT("signal", number));
    evaluated++;
}

STEP static void signals(void)
{
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, NULL);
    for (int i = 0; i < 1000000; i++) {
        FNTRACE_SCOPE("loop");
    }
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", evaluated);
}

STEP static void forked(void)
{
    FNTRACE_SCOPE("both");
    if (fork() == 0) {
        FNTRACE_MARK("child");
        kill(getpid(), SIGKILL);
    }
    wait(NULL);
}

STEP static void slow_ones(void)
{
    for (uint64_t i = 0; i < 1000; i++) {
        FNTRACE_ACTIVITY_BEGIN(i, "job");
        {
            FNTRACE_SCOPE("part");
            if (i == 700)
                usleep(300000);
        }
        FNTRACE_ACTIVITY_END(i);
    }
}

static void *free_all(void *blocks)
{
    for (int i = 0; i < 100; i++)
        free(((void **)blocks)[i]);
    return NULL;
}

STEP static void *leak(void) { return calloc(3, 1000); }

STEP static void grow(void)
{
    void *volatile block = malloc(10);
    block = realloc(block, 100000);
    if (realloc(block, PTRDIFF_MAX) == NULL)
        free(block);
}

STEP static void hand_over(void)
{
    void *blocks[100];
    pthread_t thread;
    for (int i = 0; i < 100; i++)
        blocks[i] = aligned_alloc(64, 640);
    FNTRACE_SCOPE("starting a thread");
    pthread_create(&thread, NULL, free_all, blocks);
    pthread_join(thread, NULL);
}

STEP static void use_pool(void)
{
    static char pool[300];
    FNTRACE_ALLOC("pool", pool, 100);
    FNTRACE_ALLOC("pool", pool + 100, 50);
    FNTRACE_ALLOC("other pool", pool, 7);
    FNTRACE_FREE("pool", pool);
    FNTRACE_ALLOC("pool", pool, 30);
    FNTRACE_ALLOC("pool", pool, 40);
    FNTRACE_FREE("pool", pool + 200);
    FNTRACE_FREE("pool", NULL);
}

STEP static void memory(void)
{
    sink = (long)leak();
    grow();
    hand_over();
    use_pool();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = { { "typed", typed },
                  { "filtered", filtered },
                  { "crossing", crossing },
                  { "jumps", jumps },
                  { "asynchronous", asynchronous },
                  { "signals", signals },
                  { "forked", forked },
                  { "slow", slow_ones },
                  { "memory", memory } };
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0)
            modes[i].run();
    }
    if (argc > 2 && strcmp(argv[1], "many") == 0)
        many(strtol(argv[2], NULL, 10));
    if (strcmp(argv[1], "deep") == 0)
        deep(20000);
    return 0;
}
