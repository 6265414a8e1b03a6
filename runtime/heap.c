/* libfntrace-heap.so, which `trace-run --heap` preloads: records malloc and its kin. C++'s `new`
 * and libc's own strdup and the like come through these. */
#include "format/categories.h"
#include "runtime/annotation.h"
#include "runtime/copies.h"

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))
#define EACH_FUNCTION(DO) \
    DO(malloc) \
    DO(calloc) \
    DO(realloc) DO(free) DO(posix_memalign) DO(aligned_alloc) DO(memalign) DO(valloc) DO(pvalloc)
#define DECLARE(name) __typeof__(name) *name;
#define LOOK_UP(name) STORE(next.name, (__typeof__(name) *)dlsym(RTLD_NEXT, #name));

/* Of a sanitizer's runtime. Only one that has an allocator has the first. */
#pragma GCC visibility push(default)
__attribute__((weak)) size_t __sanitizer_get_allocated_size(const volatile void *address);
__attribute__((weak)) int
__sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                          void (*on_free)(const volatile void *));
#pragma GCC visibility pop

static struct {
    EACH_FUNCTION(DECLARE)
} next;

/* All at the first call of any. Later, dlsym may have an error to free, and would come back here.
 */
static void look_up_all(void)
{
    EACH_FUNCTION(LOOK_UP)
}

#define REAL(name) (unlikely(!LOAD(next.name)) ? look_up_all() : (void)0, next.name)

/* A sanitizer judges an allocation by who made it, so it must not find a frame of ours: this is a
 * tail call. Its hooks do the recording. */
#define PASS_TO_SANITIZER(name, ...) \
    if (unlikely(__sanitizer_get_allocated_size)) \
    return REAL(name)(__VA_ARGS__)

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

INLINE void freeing(void *address)
{
    put(OP_FREE, (uintptr_t)address, order_of(address), 0);
}

static void on_sanitizer_malloc(const volatile void *address, size_t bytes)
{
    allocated((void *)address, bytes);
}

static void on_sanitizer_free(const volatile void *address)
{
    freeing((void *)address);
}

/* One that only takes malloc's address has a symbol too, which is undefined. */
static bool program_has_malloc(void)
{
    Dl_info found, own;
    const ElfW(Sym) *symbol = NULL;
    return dladdr1(dlsym(RTLD_DEFAULT, "malloc"), &found, (void **)&symbol, RTLD_DL_SYMENT) &&
           symbol && symbol->st_shndx != SHN_UNDEF && dladdr(&next, &own) &&
           found.dli_fbase != own.dli_fbase;
}

__attribute__((constructor)) static void on_load(void)
{
    (void)REAL(malloc);
    const char *lack = NULL;
    if (!__sanitizer_get_allocated_size) {
        if (program_has_malloc())
            lack = "the program has its own malloc: --heap records only what that passes on";
    } else if (!__sanitizer_install_malloc_and_free_hooks ||
               !__sanitizer_install_malloc_and_free_hooks(on_sanitizer_malloc, on_sanitizer_free)) {
        lack = "the sanitizer's allocator takes no hooks: --heap records nothing";
    }
    if (lack && fntrace_counts_(1, CATEGORY_MEMORY))
        fntrace_entry_points()->add_notice(lack);
}

EXPORTED void *malloc(size_t bytes)
{
    PASS_TO_SANITIZER(malloc, bytes);
    return allocated(REAL(malloc)(bytes), bytes);
}

EXPORTED void *calloc(size_t count, size_t bytes)
{
    PASS_TO_SANITIZER(calloc, count, bytes);
    return allocated(REAL(calloc)(count, bytes), count * bytes);
}

EXPORTED void *realloc(void *old, size_t bytes)
{
    PASS_TO_SANITIZER(realloc, old, bytes);
    uint64_t order = order_of(old);
    uintptr_t old_address = (uintptr_t)old;
    void *address = REAL(realloc)(old, bytes);
    if (address || !bytes)
        put(OP_FREE, old_address, order, 0);
    return allocated(address, bytes);
}

EXPORTED void free(void *address)
{
    PASS_TO_SANITIZER(free, address);
    freeing(address);
    REAL(free)(address);
}

EXPORTED int posix_memalign(void **address, size_t alignment, size_t bytes)
{
    PASS_TO_SANITIZER(posix_memalign, address, alignment, bytes);
    int error = REAL(posix_memalign)(address, alignment, bytes);
    allocated(error ? NULL : *address, bytes);
    return error;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    PASS_TO_SANITIZER(aligned_alloc, alignment, bytes);
    return allocated(REAL(aligned_alloc)(alignment, bytes), bytes);
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    PASS_TO_SANITIZER(memalign, alignment, bytes);
    return allocated(REAL(memalign)(alignment, bytes), bytes);
}

EXPORTED void *valloc(size_t bytes)
{
    PASS_TO_SANITIZER(valloc, bytes);
    return allocated(REAL(valloc)(bytes), bytes);
}

EXPORTED void *pvalloc(size_t bytes)
{
    PASS_TO_SANITIZER(pvalloc, bytes);
    return allocated(REAL(pvalloc)(bytes), bytes);
}
