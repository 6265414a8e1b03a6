/* libfntrace-heap.so, which `trace-run --heap` preloads: records malloc and its kin. C++'s `new`
 * and libc's own strdup and the like come through these. */
#include "format/categories.h"
#include "runtime/annotation.h"
#include "runtime/copies.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

/* dlsym allocates only when it fails. */
#define REAL(name) \
    ({ \
        static __typeof__(name) *real; \
        if (unlikely(!LOAD(real))) \
            STORE(real, (__typeof__(name) *)dlsym(RTLD_NEXT, #name)); \
        real; \
    })

#define INLINE static inline __attribute__((always_inline))

/* 0 if the address is not to be recorded. */
INLINE uint64_t order_of(void *address)
{
    return address && fntrace_active(1, CATEGORY_MEMORY)
               ? fntrace_entry_points()->memory_order((uintptr_t)address)
               : 0;
}

INLINE void put(enum op op, uintptr_t address, uint64_t order, size_t bytes)
{
    if (order)
        fntrace_entry_points()->annotate(
            &(struct annotation){ op,
                                  NAME_PLACE,
                                  { "host", FNTRACE_LITERAL_ },
                                  .operands = { address, order, bytes } },
            ARCH_CALLER_SP());
}

INLINE void *allocated(void *address, size_t bytes)
{
    put(OP_ALLOCATE, (uintptr_t)address, order_of(address), bytes);
    return address;
}

EXPORTED void *malloc(size_t bytes)
{
    return allocated(REAL(malloc)(bytes), bytes);
}

EXPORTED void *calloc(size_t count, size_t bytes)
{
    return allocated(REAL(calloc)(count, bytes), count * bytes);
}

EXPORTED void *realloc(void *old, size_t bytes)
{
    uint64_t order = order_of(old);
    uintptr_t old_address = (uintptr_t)old;
    void *address = REAL(realloc)(old, bytes);
    if (address || !bytes)
        put(OP_FREE, old_address, order, 0);
    return allocated(address, bytes);
}

EXPORTED void free(void *address)
{
    put(OP_FREE, (uintptr_t)address, order_of(address), 0);
    REAL(free)(address);
}

EXPORTED int posix_memalign(void **address, size_t alignment, size_t bytes)
{
    int error = REAL(posix_memalign)(address, alignment, bytes);
    allocated(error ? NULL : *address, bytes);
    return error;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    return allocated(REAL(aligned_alloc)(alignment, bytes), bytes);
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    return allocated(REAL(memalign)(alignment, bytes), bytes);
}

EXPORTED void *valloc(size_t bytes)
{
    return allocated(REAL(valloc)(bytes), bytes);
}

EXPORTED void *pvalloc(size_t bytes)
{
    return allocated(REAL(pvalloc)(bytes), bytes);
}
