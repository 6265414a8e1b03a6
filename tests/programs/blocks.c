/* Blocks in each kind of libc call, for at least 30 ms, and makes each without blocking. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <unistd.h>

#define TRACED __attribute__((noinline))
#define UNTRACED __attribute__((no_instrument_function))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static int ends[2], cleaned;
static volatile int turn;
static volatile size_t one = 1; /* not a constant, so that _FORTIFY_SOURCE has to check it */
static sigjmp_buf escape;

/* Returns 30 ms after the first thread has blocked in that turn. */
UNTRACED static void await_turn(int wanted)
{
    for (char stat[128] = ""; !strstr(stat, ") S"); usleep(1000)) {
        FILE *file = turn == wanted ? fopen("/proc/self/stat", "r") : NULL;
        assert(!file || (fgets(stat, sizeof stat, file) && fclose(file) == 0));
    }
    usleep(30000);
}

UNTRACED static void *partner(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_rwlock_wrlock(&rwlock);
    turn = 1;
    await_turn(2), pthread_mutex_unlock(&mutex);
    await_turn(3), pthread_rwlock_unlock(&rwlock);
    await_turn(4), pthread_cond_signal(&condition);
    await_turn(5), sem_post(&semaphore);
    await_turn(6), assert(write(ends[1], "x", 1) == 1);
    await_turn(7);
    return unused;
}

TRACED static void locks(void) { turn = 2, assert(pthread_mutex_lock(&mutex) == 0); }
TRACED static void shares(void) { turn = 3, assert(pthread_rwlock_rdlock(&rwlock) == 0); }
TRACED static void expects(void) { turn = 4, assert(pthread_cond_wait(&condition, &mutex) == 0); }
TRACED static void takes(void) { errno = 0, turn = 5, assert(!sem_wait(&semaphore) && !errno); }
TRACED static void joins(pthread_t thread) { turn = 7, assert(pthread_join(thread, NULL) == 0); }
TRACED static void sleeps(void) { usleep(30000); }

TRACED static void reads(void)
{
    char byte[4];
    turn = 6;
    assert(read(ends[0], byte, one) == 1 && *byte == 'x');
}

TRACED static void polls(void)
{
    struct pollfd wanted[] = { { ends[0], POLLIN, 0 } };
    assert(poll(wanted, one, 30) == 0);
}

/* It is quiet by the time that it first waits. */
TRACED static void cheap(int how, int epoll)
{
    struct epoll_event event;
    if (how == 1)
        assert(epoll_wait(epoll, &event, 1, 30) == 0);
    if (how == 2)
        usleep(30000);
}

TRACED static void never_blocks(void)
{
    static char plenty[1 << 20];
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    int zeros = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 1000; i++) {
        assert(!pthread_mutex_lock(&own) && !pthread_mutex_unlock(&own));
        assert(!sem_post(&semaphore) && !sem_wait(&semaphore));
        assert(read(zeros, plenty, i % 10 ? 1 : sizeof plenty) > 0);
        assert(read(-1, plenty, 1) == -1 && errno == EBADF);
    }
}

UNTRACED static void clean(void *unused) { (void)unused, cleaned++; }

TRACED static void *cancelled(void *how)
{
    char byte;
    pthread_cleanup_push(clean, NULL);
    pthread_cancel(pthread_self());
    if (how == &semaphore)
        sem_post(&semaphore), sem_wait(&semaphore);
    else if (how == &condition)
        pthread_cond_wait(&condition, &(pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER);
    else
        assert(read(ends[0], &byte, 1) == 1);
    pthread_cleanup_pop(0);
    return NULL;
}

TRACED static void *dies_holding(void *robust) { return pthread_mutex_lock(robust), NULL; }

TRACED static void keeps_the_rules(void)
{
    pthread_t thread;
    void *ways[] = { &semaphore, &condition, NULL }, *result;
    for (int i = 0; i < 3; i++) {
        pthread_create(&thread, NULL, cancelled, ways[i]);
        assert(!pthread_join(thread, &result) && result == PTHREAD_CANCELED && cleaned == i + 1);
    }
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, robust;
    assert(!pthread_mutex_lock(&checked) && pthread_mutex_lock(&checked) == EDEADLK);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_create(&thread, NULL, dies_holding, &robust);
    pthread_join(thread, NULL);
    assert(pthread_mutex_lock(&robust) == EOWNERDEAD && !pthread_mutex_unlock(&robust));
    for (int i = 0; i < 2; i++)
        assert(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
}

#ifdef __x86_64__
/* The older kind of condition is one pointer, so what follows it must stay as it is. */
int old_timedwait(void *, pthread_mutex_t *, const struct timespec *);
__asm__(".symver old_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");

TRACED static void is_old(void)
{
    long old[8] = { 0 }, zeros[7] = { 0 };
    assert(old_timedwait(old, &mutex, &(struct timespec){ 1, 0 }) == ETIMEDOUT);
    assert(old[0] && !memcmp(old + 1, zeros, sizeof zeros));
}
#else
TRACED static void is_old(void) {}
#endif

TRACED static void on_alarm(int number)
{
    usleep(1000);
    if (turn == 9)
        siglongjmp(escape, number);
}

TRACED static void interrupted(void)
{
    char byte;
    struct sigaction action = { .sa_handler = on_alarm };
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 30000 }, { 0, 30000 } }, NULL);
    assert(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    if (!sigsetjmp(escape, 1))
        turn = 9, pause();
    signal(SIGALRM, SIG_IGN);
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_t thread;
    assert(!pipe(ends) && !sem_init(&semaphore, 0, 0));
    printf("%zu %d\n", (size_t)&mutex, ends[0]);
    if (argc > 1)
        return locks(), locks(), 1;
    pthread_create(&thread, NULL, partner, NULL);
    while (!turn) {
    }
    locks(), shares(), expects(), takes(), reads(), joins(thread), polls(), sleeps();
    int epoll = epoll_create1(0);
    for (int i = 1; i <= 200000; i++)
        cheap(i % 100000 ? 0 : i / 100000, epoll);
    never_blocks(), keeps_the_rules(), is_old(), interrupted(), sleeps();
    return 0;
}
