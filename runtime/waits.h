/* How libfntrace-waits.so, which `trace-run --waits` preloads, takes the place of a libc call. The
 * real one is always made as it was asked for, so errno and cancellation stay libc's. */
#pragma once

/* Either would give the functions that are defined here other names, or bodies. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include "format/categories.h"
#include "runtime/blocking.h"
#include "runtime/copies.h"

#include <dlfcn.h>

/* Defines real_NAME(). It looks NAME up as the library loads, since a signal handler may not. */
#define FIND_REAL(name, search) \
    static __typeof__(name) *real_##name(void) \
    { \
        static __typeof__(name) *real; \
        if (unlikely(!LOAD(real))) \
            STORE(real, (__typeof__(name) *)(search)); \
        return real; \
    } \
    __attribute__((constructor)) static void find_##name(void) \
    { \
        real_##name(); \
    }

#define NEXT(name) dlsym(RTLD_NEXT, #name)

/* The body of a wrapper. `frame` is as blocking_begin has it. */
#define RECORD(label, key, value, frame, real_call) \
    if (!fntrace_active(1, CATEGORY_WAITS)) \
        return real_call; \
    struct blocking blocking = { label, key, (uint64_t)(value), .sp = ARCH_CALLER_SP() }; \
    const struct entry_points *runtime = fntrace_entry_points(); \
    runtime->blocking_begin(&blocking, frame); \
    __auto_type result = real_call; \
    runtime->blocking_end(&blocking); \
    return result

#define SURELY __builtin_frame_address(0)
#define PERHAPS NULL

/* `likelihood` is SURELY or PERHAPS; `label` is what the trace calls it. */
#define WRAP_AS(label, search, likelihood, type, name, parameters, arguments, key, value) \
    EXPORTED type name parameters; \
    FIND_REAL(name, search) \
    type name parameters \
    { \
        RECORD(label, key, value, likelihood, real_##name() arguments); \
    }

#define WRAP(likelihood, type, name, ...) \
    WRAP_AS(#name, NEXT(name), likelihood, type, name, __VA_ARGS__)
