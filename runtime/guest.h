/* What it takes to live in another program's process: system calls that touch no errno and reach
 * no interposed function or cancellation point, sections safe from signals, and messages. */
#pragma once

#include "runtime/arch.h"
#include "runtime/text.h"

#include <stdbool.h>
#include <sys/stat.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define EXPORTED __attribute__((visibility("default")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)
#define ADD(place, value) __atomic_add_fetch(&(place), (value), __ATOMIC_SEQ_CST)
/* Compare and swap. On failure, the variable `expected` gets the value that was found. */
#define SWAP_IF(place, expected, value) \
    __atomic_compare_exchange_n(&(place), &(expected), (value), false, __ATOMIC_SEQ_CST, \
                                __ATOMIC_ACQUIRE)

/* SYS(name, arguments...) returns the kernel's result: a negated error number on failure. */
#define SYS(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(name, a, b, c, d, e, f, ...) \
    arch_syscall(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Set inside a shield. A hook that runs then was reached from the runtime, not the program. */
extern THREAD_LOCAL bool guest_shielded;

struct shield {
    uint64_t signals;
    int saved_errno;
    bool nested, is_counted;
};

struct shield shield_raise(void);
void shield_lower(const struct shield *shield);

/* Until the end of the block: no signal handler runs, hooks are ignored and errno is kept. */
#define SHIELDED \
    __attribute__((cleanup(shield_lower), unused)) struct shield shield = shield_raise()

/* Call it once a fork clears the count: the shields that are up in a parent are not in its child.
 */
void shield_begin_counting(void);
/* From inside a shield: waits until no other thread is in one, and keeps them out till the end. */
void shield_exclude_others(void);
void shield_admit_others(void);

/* Returns a system call's result as libc would, with errno set on failure. */
int guest_libc_result(long result);

bool guest_same_file(int fd, const struct stat *known);

/* Remembers which file is stderr, so that a file that later takes its number gets no message. */
void guest_init(void);
bool guest_has_stderr(void);
/* Prints "fntrace: " and the strings as one line. */
#define guest_say(...) guest_say_all((const char *const[]){ __VA_ARGS__, NULL })
void guest_say_all(const char *const *parts);
const char *guest_strerror(int error);

/* Reads the start of a small file and ends it with a NUL. Returns its length; 0 on failure. */
size_t guest_read(const char *path, char *buffer, size_t capacity);
/* Writes all the bytes. Returns 0 or a negated error number. */
long guest_write_at(int fd, const char *bytes, size_t size_bytes, uint64_t offset);
/* Appends the present path of the file that is mapped at exactly [start, end). */
bool guest_mapped_path(struct text *path, uintptr_t start, uintptr_t end);
/* Appends `path`, after the current directory if it is relative. */
void guest_absolute_path(struct text *text, const char *path);

/* gcc copies a size whose bound it knows with an instruction that is slow to start. */
static inline size_t size_unforeseen(size_t size_bytes)
{
    return arch_in_register(size_bytes);
}

/* Steps a generator whose high bits are random enough for sampling. rand() is the program's. */
static inline uint64_t random_next(uint64_t state)
{
    return state * 6364136223846793005ULL + 1442695040888963407ULL;
}
