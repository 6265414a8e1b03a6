/* Four fibers, with stacks among main's locals, are resumed by two threads at once. */
#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>
#define KEEP __attribute__((noinline, used))
#define FIBERS 4

static struct fiber {
    ucontext_t own, *home;
    pthread_mutex_t lock;
    int done;
} fibers[FIBERS];
static _Atomic int total;

KEEP void woke(void) { total += 1; }
KEEP void back(void) { total += 2; }
KEEP void yield(struct fiber *fiber)
{
    swapcontext(&fiber->own, fiber->home);
    total += 3;
}
KEEP void turn(struct fiber *fiber)
{
    yield(fiber);
    woke();
    total += 4;
}

KEEP void body(int id)
{
    for (int i = 0; i < 200; i++)
        turn(&fibers[id]);
    fibers[id].done = 1;
    setcontext(fibers[id].home);
}

KEEP void resume(struct fiber *fiber)
{
    ucontext_t home;
    fiber->home = &home;
    swapcontext(&home, &fiber->own);
    back();
    total += 5;
}

KEEP void *worker(void *unused)
{
    for (int i = 0; i < 201 * FIBERS; i++) {
        struct fiber *fiber = &fibers[i % FIBERS];
        pthread_mutex_lock(&fiber->lock);
        if (!fiber->done)
            resume(fiber);
        pthread_mutex_unlock(&fiber->lock);
    }
    return unused;
}

int main(void)
{
    char stacks[FIBERS][20000];
    pthread_t threads[2];
    for (int id = 0; id < FIBERS; id++) {
        getcontext(&fibers[id].own);
        fibers[id].own.uc_stack = (stack_t){ .ss_sp = stacks[id], .ss_size = sizeof stacks[id] };
        makecontext(&fibers[id].own, (void (*)(void))body, 1, id);
    }
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, worker, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", total);
}
