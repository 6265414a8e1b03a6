/* Starts the runtime's threads, and waits for their end. */
#include "runtime/worker.h"

#include "runtime/session.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>

void worker_nap(void)
{
    SYS(nanosleep, &(struct timespec){ .tv_nsec = 30000 }, NULL);
}

static void await_exit(struct worker *worker)
{
    for (int tid; (tid = LOAD(worker->tid));)
        SYS(futex, &worker->tid, FUTEX_WAIT, tid, NULL);
}

long worker_start(struct worker *worker, void *stack_top, int (*body)(void *))
{
    await_exit(worker);
    worker->identity = worker_identity();
    long tid = arch_clone(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                              CLONE_SYSVSEM | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
                          stack_top, &worker->tid, body, NULL);
    if (tid > 0)
        STORE(worker->last_tid, (int)tid);
    return tid;
}

void worker_await_removal(struct worker *worker)
{
    await_exit(worker);
    /* The kernel counts the thread until it is reaped, a moment after it clears `tid`. */
    int tid = __atomic_exchange_n(&worker->last_tid, 0, __ATOMIC_SEQ_CST);
    for (int i = 0; tid && i < 1000; i++) {
        bool gone = SYS(tgkill, session.pid, tid, 0) == -ESRCH;
        worker_nap();
        if (gone)
            break;
    }
}
