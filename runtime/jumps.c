/* libfntrace.so takes the names of longjmp and its kin, to learn when the calls that they leave
 * really end. <setjmp.h> is not included, since it may rename one to another. */
#include "runtime/copies.h"

#include <dlfcn.h>

typedef void (*jump_function)(void *place, int value);

/* Looked up ahead of time, as a jump is often made from a signal handler. */
#define WRAP_JUMP(wrapper, name) \
    static jump_function real_##wrapper; \
    __attribute__((constructor)) static void find_##wrapper(void) \
    { \
        real_##wrapper = (jump_function)dlsym(RTLD_NEXT, name); \
    } \
    EXPORTED void wrapper(void *place, int value) __asm__(name); \
    void wrapper(void *place, int value) \
    { \
        if (!real_##wrapper) \
            find_##wrapper(); \
        copies_leader()->note_jump(); \
        real_##wrapper(place, value); \
    }

WRAP_JUMP(plain_jump, "longjmp")
WRAP_JUMP(unmasked_jump, "_longjmp")
WRAP_JUMP(signal_jump, "siglongjmp")
WRAP_JUMP(fortified_jump, "__longjmp_chk")
