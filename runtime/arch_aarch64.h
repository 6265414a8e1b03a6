/* All that the runtime knows about aarch64. Include arch.h, not this.
 *
 * A call leaves nothing on the stack here, and compilers save the return address at either end of
 * a frame. But they save it in a record, {the caller's record, the return address}, that x29 points
 * to. So a call's place on the stack is that of its record, and no search is needed for its caller.
 * A function built with -fomit-frame-pointer has none, and goes by its stack pointer. */
#pragma once

#include <sys/auxv.h>

#define ARCH_LARGEST_PAGE_BYTES 65536
#define ARCH_CLOCK_NAME "arch_sys_counter"
#define ARCH_VDSO_CLOCK "__kernel_clock_gettime"
#define ARCH_GLIBC_VERSION "GLIBC_2.17"
#define ARCH_SIGNAL_GAP_BYTES 4096

/* Further than this from the stack pointer, x29 is taken to hold something else. */
#define ARCH_FRAME_LIMIT_BYTES (16UL << 20)

#define ARCH_HOOK_SP(call_site) \
    arch_place(ARCH_CALLER_SP(), *(const uintptr_t *)__builtin_frame_address(0), \
               (uintptr_t)(call_site))

static inline uintptr_t arch_page_bytes(void)
{
    return getauxval(AT_PAGESZ);
}

/* With no barrier, as on x86-64: the stream copes with a reading that is a little early. */
static inline uint64_t arch_ticks(void)
{
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline uint64_t arch_ticks_in_order(void)
{
    __asm__ volatile("isb" ::: "memory");
    return arch_ticks();
}

static inline void arch_delay_registers(void)
{
    __asm__ volatile("mov x9, x19\n\t"
                     ".irp kept, 20, 21, 22, 23, 24, 25, 26, 27, 28\n\t"
                     "orr x9, x9, x\\kept\n\t.endr\n\t"
                     ".rept 14\n\tmul x9, x9, x9\n\t.endr\n\t"
                     "eor x9, x9, x9\n\t"
                     ".irp kept, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28\n\t"
                     "add x\\kept, x\\kept, x9\n\t.endr"
                     :
                     :
                     : "x9");
}

/* Pointer authentication signs a saved return address in its top bits. */
static inline bool arch_slot_holds(uintptr_t slot, uintptr_t call_site)
{
    return (*(const uintptr_t *)slot ^ call_site) << 16 == 0;
}

static inline uintptr_t arch_return_slot(uintptr_t callers_sp, uintptr_t sp)
{
    (void)callers_sp;
    return sp + sizeof(uintptr_t);
}

static inline bool arch_is_record(uintptr_t record, uintptr_t sp)
{
    return record - sp < ARCH_FRAME_LIMIT_BYTES && record % sizeof record == 0;
}

static inline uintptr_t arch_place(uintptr_t sp, uintptr_t record, uintptr_t call_site)
{
    bool is_own = arch_is_record(record, sp) && arch_slot_holds(record + sizeof record, call_site);
    return __builtin_expect(is_own, 1) ? record : sp;
}

static inline bool arch_is_called_from(uintptr_t callers_sp, uintptr_t sp, uintptr_t call_site)
{
    return *(const uintptr_t *)sp == callers_sp && arch_slot_holds(sp + sizeof sp, call_site);
}

static inline uintptr_t arch_caller_bound(uintptr_t sp, uintptr_t call_site)
{
    uintptr_t callers = *(const uintptr_t *)sp;
    bool is_known = arch_slot_holds(sp + sizeof sp, call_site) && arch_is_record(callers, sp + 1);
    return is_known ? callers - sizeof callers : sp;
}

/* In arch_aarch64.c. */
const uintptr_t *arch_context_return_slot(const ucontext_t *context);

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

static inline bool arch_has_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

static inline long arch_clone(unsigned long flags, void *stack_top, int *tid, int (*body)(void *),
                              void *argument)
{
    register long x8 __asm__("x8") = SYS_clone, x0 __asm__("x0") = (long)flags;
    register void *x1 __asm__("x1") = stack_top, *x3 __asm__("x3") = 0;
    register int *x2 __asm__("x2") = tid, *x4 __asm__("x4") = tid;
    register int (*x9)(void *) __asm__("x9") = body;
    register void *x10 __asm__("x10") = argument;
    __asm__ volatile("svc 0\n\t"
                     "cbnz x0, 1f\n\t"
                     "mov x29, xzr\n\t"
                     "mov x0, x10\n\t"
                     "blr x9\n\t"
                     "mov x8, %[exit]\n\t"
                     "svc 0\n"
                     "1:"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x9),
                       "r"(x10), [exit] "i"(SYS_exit)
                     : "memory");
    return x0;
}
