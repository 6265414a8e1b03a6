/* Waits for other threads: locks, conditions, semaphores, barriers and joins. */
#include "runtime/waits.h"

#include <errno.h>
#include <semaphore.h>

/* As in glibc's pthreadP.h. */
#define MUTEX_KIND_ROBUST 16

#define AT(object) "address", (uintptr_t)(object)

/* x86-64 has an older kind of condition, whose users waits.map leaves to libc. */
#ifdef __x86_64__
#define NEXT_CONDITION(name) dlvsym(RTLD_NEXT, #name, "GLIBC_2.3.2")
#else
#define NEXT_CONDITION(name) NEXT(name)
#endif

FIND_REAL(pthread_mutex_lock, NEXT(pthread_mutex_lock))
EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    /* glibc's trylock leaves a robust mutex locked if that is beyond recovery. */
    bool tries = !(LOAD(mutex->__data.__kind) & MUTEX_KIND_ROBUST);
    if (tries && pthread_mutex_trylock(mutex) == 0)
        return 0;
    RECORD("pthread_mutex_lock", "address", (uintptr_t)mutex, tries ? SURELY : PERHAPS,
           real_pthread_mutex_lock()(mutex));
}

#define WRAP_RWLOCK(name, attempt) \
    FIND_REAL(name, NEXT(name)) \
    EXPORTED int name(pthread_rwlock_t *lock) \
    { \
        if (attempt(lock) == 0) \
            return 0; \
        RECORD(#name, "address", (uintptr_t)lock, SURELY, real_##name()(lock)); \
    }

WRAP_RWLOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock)
WRAP_RWLOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock)

FIND_REAL(sem_wait, NEXT(sem_wait))
EXPORTED int sem_wait(sem_t *semaphore)
{
    /* It is a cancellation point even if it need not wait. */
    pthread_testcancel();
    int saved_errno = errno;
    if (sem_trywait(semaphore) == 0)
        return 0;
    errno = saved_errno;
    RECORD("sem_wait", "address", (uintptr_t)semaphore, SURELY, real_sem_wait()(semaphore));
}

/* Their deadline may have passed, or be refused before the lock is looked at. */
#define WRAP_TIMED(timed, clocked, type) \
    WRAP(PERHAPS, int, timed, (__typeof__(type) *object, const struct timespec *end), \
         (object, end), AT(object)) \
    WRAP(PERHAPS, int, clocked, \
         (__typeof__(type) *object, clockid_t clock, const struct timespec *end), \
         (object, clock, end), AT(object))

WRAP_TIMED(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t)
WRAP_TIMED(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t)
WRAP_TIMED(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t)
WRAP_TIMED(sem_timedwait, sem_clockwait, sem_t)

/* clang-format off */
WRAP_AS("pthread_cond_wait", NEXT_CONDITION(pthread_cond_wait), SURELY, int, pthread_cond_wait,
        (pthread_cond_t *condition, pthread_mutex_t *mutex), (condition, mutex),
        "address", (uintptr_t)condition)
WRAP_AS("pthread_cond_timedwait", NEXT_CONDITION(pthread_cond_timedwait), SURELY, int,
        pthread_cond_timedwait,
        (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *end),
        (condition, mutex, end), "address", (uintptr_t)condition)
WRAP(SURELY, int, pthread_cond_clockwait,
     (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
      const struct timespec *end),
     (condition, mutex, clock, end), AT(condition))
WRAP(PERHAPS, int, pthread_barrier_wait, (pthread_barrier_t *barrier), (barrier), AT(barrier))
WRAP(PERHAPS, int, pthread_join, (pthread_t thread, void **value), (thread, value), NULL, 0)
