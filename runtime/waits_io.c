/* Waits for descriptors, children, signals and time. */
#include "runtime/waits.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ON_FD(type, name, parameters, arguments) \
    WRAP(PERHAPS, type, name, parameters, arguments, "fd", fd)
#define ON_ANY(likelihood, type, name, parameters, arguments) \
    WRAP(likelihood, type, name, parameters, arguments, NULL, 0)
/* What _FORTIFY_SOURCE or _FILE_OFFSET_BITS has made of the call that the source names. */
#define VARIANT(label, type, name, ...) WRAP_AS(label, NEXT(name), PERHAPS, type, name, __VA_ARGS__)

/* clang-format off */
ON_FD(ssize_t, read, (int fd, void *to, size_t size), (fd, to, size))
ON_FD(ssize_t, pread, (int fd, void *to, size_t size, off_t at), (fd, to, size, at))
ON_FD(ssize_t, readv, (int fd, const struct iovec *parts, int count), (fd, parts, count))
ON_FD(ssize_t, recv, (int fd, void *to, size_t size, int flags), (fd, to, size, flags))
ON_FD(ssize_t, recvfrom,
      (int fd, void *to, size_t size, int flags, __SOCKADDR_ARG peer, socklen_t *length),
      (fd, to, size, flags, peer, length))
ON_FD(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))

ON_FD(ssize_t, write, (int fd, const void *from, size_t size), (fd, from, size))
ON_FD(ssize_t, pwrite, (int fd, const void *from, size_t size, off_t at), (fd, from, size, at))
ON_FD(ssize_t, writev, (int fd, const struct iovec *parts, int count), (fd, parts, count))
ON_FD(ssize_t, send, (int fd, const void *from, size_t size, int flags), (fd, from, size, flags))
ON_FD(ssize_t, sendto,
      (int fd, const void *from, size_t size, int flags, __CONST_SOCKADDR_ARG peer,
       socklen_t length),
      (fd, from, size, flags, peer, length))
ON_FD(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags))

ON_FD(int, accept, (int fd, __SOCKADDR_ARG peer, socklen_t *length), (fd, peer, length))
ON_FD(int, accept4, (int fd, __SOCKADDR_ARG peer, socklen_t *length, int flags),
      (fd, peer, length, flags))
ON_FD(int, connect, (int fd, __CONST_SOCKADDR_ARG peer, socklen_t length), (fd, peer, length))
ON_FD(int, fsync, (int fd), (fd))
ON_FD(int, fdatasync, (int fd), (fd))
ON_FD(int, flock, (int fd, int operation), (fd, operation))

ON_FD(int, epoll_wait, (int fd, struct epoll_event *events, int count, int ms),
      (fd, events, count, ms))
ON_FD(int, epoll_pwait,
      (int fd, struct epoll_event *events, int count, int ms, const sigset_t *mask),
      (fd, events, count, ms, mask))
ON_FD(int, epoll_pwait2,
      (int fd, struct epoll_event *events, int count, const struct timespec *time,
       const sigset_t *mask),
      (fd, events, count, time, mask))
ON_ANY(PERHAPS, int, poll, (struct pollfd *fds, nfds_t count, int ms), (fds, count, ms))
ON_ANY(PERHAPS, int, ppoll,
       (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask),
       (fds, count, time, mask))
ON_ANY(PERHAPS, int, select,
       (int count, fd_set *in, fd_set *out, fd_set *rare, struct timeval *time),
       (count, in, out, rare, time))
ON_ANY(PERHAPS, int, pselect,
       (int count, fd_set *in, fd_set *out, fd_set *rare, const struct timespec *time,
        const sigset_t *mask),
       (count, in, out, rare, time, mask))

ON_ANY(PERHAPS, pid_t, wait, (int *status), (status))
ON_ANY(PERHAPS, pid_t, waitpid, (pid_t pid, int *status, int flags), (pid, status, flags))
ON_ANY(PERHAPS, int, sigwait, (const sigset_t *set, int *number), (set, number))

ON_ANY(SURELY, unsigned, sleep, (unsigned seconds), (seconds))
ON_ANY(SURELY, int, usleep, (useconds_t us), (us))
ON_ANY(SURELY, int, nanosleep, (const struct timespec *time, struct timespec *left), (time, left))
ON_ANY(SURELY, int, clock_nanosleep,
       (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
       (clock, flags, time, left))
ON_ANY(SURELY, int, pause, (void), ())

VARIANT("pread", ssize_t, pread64, (int fd, void *to, size_t size, off64_t at),
        (fd, to, size, at), "fd", fd)
VARIANT("pwrite", ssize_t, pwrite64, (int fd, const void *from, size_t size, off64_t at),
        (fd, from, size, at), "fd", fd)
VARIANT("read", ssize_t, __read_chk, (int fd, void *to, size_t size, size_t room),
        (fd, to, size, room), "fd", fd)
VARIANT("pread", ssize_t, __pread_chk, (int fd, void *to, size_t size, off_t at, size_t room),
        (fd, to, size, at, room), "fd", fd)
VARIANT("pread", ssize_t, __pread64_chk, (int fd, void *to, size_t size, off64_t at, size_t room),
        (fd, to, size, at, room), "fd", fd)
VARIANT("recv", ssize_t, __recv_chk, (int fd, void *to, size_t size, size_t room, int flags),
        (fd, to, size, room, flags), "fd", fd)
VARIANT("recvfrom", ssize_t, __recvfrom_chk,
        (int fd, void *to, size_t size, size_t room, int flags, __SOCKADDR_ARG peer,
         socklen_t *length),
        (fd, to, size, room, flags, peer, length), "fd", fd)
VARIANT("poll", int, __poll_chk, (struct pollfd *fds, nfds_t count, int ms, size_t room),
        (fds, count, ms, room), NULL, 0)
VARIANT("ppoll", int, __ppoll_chk,
        (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask,
         size_t room),
        (fds, count, time, mask, room), NULL, 0)
