// Makes random calls of many shapes, leaves some by longjmp or throw, and prints the paths that it
// knows it took, as "a;b;c COUNT" lines. Usage: model SEED THREADS STEPS
#include <alloca.h>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>

#define TRACED extern "C" __attribute__((noinline))
#define HIDDEN __attribute__((no_instrument_function, noinline))
#define MACRO_LIKE static inline __attribute__((no_instrument_function, always_inline))

namespace
{
const int depth_limit = 9;

struct Node {
    const char *name;
    long calls;
    Node *child, *sibling;
};

// A place that a jump can come back to.
struct Landing {
    sigjmp_buf place;
    bool catches;
};

struct Place {
    Node *node;
    Landing *landing;
    int depth;
};

thread_local unsigned long state;
thread_local long steps;
thread_local Place interrupted;
volatile long sink;
} // namespace

HIDDEN static unsigned pick(unsigned choices)
{
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    return (state >> 33) % choices;
}

HIDDEN static void arrive(Place *place, const char *name)
{
    Node *node = place->node->child;
    while (node && strcmp(node->name, name) != 0)
        node = node->sibling;
    if (!node) {
        node = static_cast<Node *>(calloc(1, sizeof *node));
        *node = Node{ name, 0, nullptr, place->node->child };
        place->node->child = node;
    }
    node->calls++;
    place->node = node;
    place->depth++;
}

TRACED void small(Place *outer);
TRACED void large(Place *outer);
TRACED void growing(Place *outer);
TRACED void wide(Place *outer, long a, long b, long c, long d, long e, long f, long g, long h);
TRACED void jump_target(Place *outer);
TRACED void catcher(Place *outer);
TRACED void handler(int number);
static void (*volatile shapes[])(Place *) = { small, large, growing, jump_target, catcher };

HIDDEN static void through_plain_code(Place *place)
{
    volatile unsigned char pad[200];
    pad[0] = 0;
    shapes[pick(5)](place);
    sink = pad[0];
}

// Only through the table, so that the compiler keeps every call as it is written.
MACRO_LIKE void body(Place *place, const char *name)
{
    arrive(place, name);
    for (unsigned calls = pick(4); calls-- && place->depth < depth_limit && steps-- > 0;) {
        unsigned choice = pick(20);
        if (choice < 12) {
            shapes[pick(5)](place);
        } else if (choice < 15) {
            through_plain_code(place);
        } else if (choice < 17) {
            wide(place, sink, sink, sink, sink, sink, sink, sink, sink);
        } else if (choice < 18) {
            interrupted = *place;
            raise(SIGUSR1);
        } else if (place->landing && place->landing->catches) {
            throw 1;
        } else if (place->landing) {
            siglongjmp(place->landing->place, 1);
        }
    }
}

void small(Place *outer)
{
    Place place = *outer;
    body(&place, "small");
}

void large(Place *outer)
{
    volatile unsigned char pad[5000];
    Place place = *outer;
    pad[pick(5000)] = 1;
    body(&place, "large");
    sink = pad[0];
}

void growing(Place *outer)
{
    Place *place = static_cast<Place *>(alloca(sizeof *place + pick(3000)));
    *place = *outer;
    body(place, "growing");
}

void wide(Place *outer, long a, long b, long c, long d, long e, long f, long g, long h)
{
    Place place = *outer;
    sink = a + b + c + d + e + f + g + h;
    body(&place, "wide");
}

void handler(int)
{
    Place place = interrupted;
    if (place.landing && place.landing->catches)
        place.landing = nullptr;
    body(&place, "handler");
}

void jump_target(Place *outer)
{
    Landing landing;
    Place place = *outer;
    arrive(&place, "jump_target");
    landing.catches = false;
    place.landing = &landing;
    for (volatile int round = 0; round < 3 && place.depth < depth_limit; round = round + 1) {
        if (!sigsetjmp(landing.place, 0))
            shapes[pick(5)](&place);
    }
}

void catcher(Place *outer)
{
    Landing landing;
    Place place = *outer;
    arrive(&place, "catcher");
    landing.catches = true;
    place.landing = &landing;
    for (volatile int round = 0; round < 3 && place.depth < depth_limit; round = round + 1) {
        try {
            shapes[pick(5)](&place);
        } catch (int) {
            sink = 0;
        }
    }
}

struct Worker {
    pthread_t thread;
    unsigned long seed;
    long steps;
    Node root;
};

HIDDEN static void *work(void *argument)
{
    Worker *worker = static_cast<Worker *>(argument);
    state = worker->seed;
    for (steps = worker->steps; steps-- > 0;) {
        Place place = { &worker->root, nullptr, 0 };
        shapes[pick(5)](&place);
    }
    return nullptr;
}

HIDDEN static void print(const Node *node, char *path, size_t length)
{
    for (node = node->child; node; node = node->sibling) {
        int added = sprintf(path + length, "%s%s", length ? ";" : "", node->name);
        printf("%s %ld\n", path, node->calls);
        print(node, path, length + added);
    }
}

HIDDEN int main(int, char **argv)
{
    static Worker workers[16];
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_NODEFER;
    sigaction(SIGUSR1, &action, nullptr);
    int count = (int)strtol(argv[2], nullptr, 10);
    for (int i = 0; i < count; i++) {
        workers[i].seed = strtoul(argv[1], nullptr, 10) * 16 + i;
        workers[i].steps = strtol(argv[3], nullptr, 10);
        pthread_create(&workers[i].thread, nullptr, work, &workers[i]);
    }
    for (int i = 0; i < count; i++) {
        char path[256];
        pthread_join(workers[i].thread, nullptr);
        print(&workers[i].root, path, 0);
    }
}
