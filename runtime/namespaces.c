/* unshare and setns refuse a process with a second thread, so the tick thread steps aside. */
#include "runtime/copies.h"

#include <sched.h>

static int call_alone(long number, long first, long second)
{
    copies_leader()->step_aside();
    long result = arch_syscall(number, first, second, 0, 0, 0, 0);
    copies_leader()->step_back();
    return guest_libc_result(result);
}

EXPORTED __attribute__((weak)) int unshare(int flags)
{
    return call_alone(SYS_unshare, flags, 0);
}

EXPORTED __attribute__((weak)) int setns(int fd, int nstype)
{
    return call_alone(SYS_setns, fd, nstype);
}
