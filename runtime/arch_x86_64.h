/* All that the runtime knows about x86-64. Include arch.h, not this. */
#pragma once

#include <asm/prctl.h>

#define ARCH_LARGEST_PAGE_BYTES 4096
/* The kernel's name for the clock source that arch_ticks() reads. */
#define ARCH_CLOCK_NAME "tsc"
#define ARCH_VDSO_CLOCK "__vdso_clock_gettime"
/* The symbol version of glibc's own, empty hooks. */
#define ARCH_GLIBC_VERSION "GLIBC_2.2.5"
/* A signal handler's frame lies at least this far below the stack pointer it interrupted. */
#define ARCH_SIGNAL_GAP_BYTES 512

/* In a hook: the place on the stack of the function that called it, its `sp`. That is the same for
 * all that is inlined into one function, and lower for whatever it calls. */
#define ARCH_HOOK_SP(call_site) ARCH_CALLER_SP()

static inline uintptr_t arch_page_bytes(void)
{
    return PAGE_BYTES;
}

static inline uint64_t arch_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* The same, once all earlier instructions have finished. */
static inline uint64_t arch_ticks_in_order(void)
{
    __asm__ volatile("lfence" ::: "memory");
    return arch_ticks();
}

/* Holds up, by a few dozen cycles, the values that a caller keeps in registers across a call. */
static inline void arch_delay_registers(void)
{
    __asm__ volatile("lea (%%rbx, %%rbp), %%rax\n\t"
                     "lea (%%r12, %%r13), %%rcx\n\t"
                     "lea (%%r14, %%r15), %%rdx\n\t"
                     "or %%rcx, %%rax\n\t"
                     "not %%rdx\n\t"
                     "or %%rdx, %%rax\n\t"
                     ".rept 14\n\timul %%rax, %%rax\n\t.endr\n\t"
                     "and $0, %%eax\n\t"
                     ".irp kept, rbx, rbp, r12, r13, r14, r15\n\tadd %%rax, %%\\kept\n\t.endr"
                     :
                     :
                     : "rax", "rcx", "rdx", "cc");
}

/* Whether the word at `slot` is this return address. */
static inline bool arch_slot_holds(uintptr_t slot, uintptr_t call_site)
{
    return *(const uintptr_t *)slot == call_site;
}

/* Where the function at `sp` has its return address, if the one at `callers_sp` called it. */
static inline uintptr_t arch_return_slot(uintptr_t callers_sp, uintptr_t sp)
{
    (void)sp;
    return callers_sp - sizeof(uintptr_t);
}

static inline bool arch_is_called_from(uintptr_t callers_sp, uintptr_t sp, uintptr_t call_site)
{
    return arch_slot_holds(arch_return_slot(callers_sp, sp), call_site);
}

/* An address that the `sp` of all the function's callers lie above, and those of calls that have
 * ended do not. 0 if it takes a search of the stack for the return address to find one. */
static inline uintptr_t arch_caller_bound(uintptr_t sp, uintptr_t call_site)
{
    (void)sp, (void)call_site;
    return 0;
}

/* The word that makecontext left on the new stack, for the entry function to return to. */
static inline const uintptr_t *arch_context_return_slot(const ucontext_t *context)
{
    return (const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

/* Returns the kernel's result: a negated error number on failure. */
static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline bool arch_has_thread_pointer(void)
{
    uintptr_t pointer = 0;
    arch_syscall(SYS_arch_prctl, ARCH_GET_FS, (long)&pointer, 0, 0, 0, 0);
    return pointer;
}

/* Runs `body` in a new task on the stack that ends at `stack_top`; its result is the task's exit
 * status. The task has no thread-local storage of its own. Returns as arch_syscall does. */
static inline long arch_clone(unsigned long flags, void *stack_top, int *tid, int (*body)(void *),
                              void *argument)
{
    long result = SYS_clone;
    register int *r10 __asm__("r10") = tid;
    register int (*r12)(void *) __asm__("r12") = body;
    register void *r13 __asm__("r13") = argument;
    __asm__ volatile("syscall\n\t"
                     "test %%rax, %%rax\n\t"
                     "jnz 1f\n\t"
                     "xor %%ebp, %%ebp\n\t"
                     "mov %%r13, %%rdi\n\t"
                     "call *%%r12\n\t"
                     "mov %%eax, %%edi\n\t"
                     "mov %[exit], %%eax\n\t"
                     "syscall\n"
                     "1:"
                     : "+a"(result)
                     : "D"(flags), "S"(stack_top), "d"(tid), "r"(r10), "r"(r12),
                       "r"(r13), [exit] "i"(SYS_exit)
                     : "rcx", "r11", "memory");
    return result;
}
