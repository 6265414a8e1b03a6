/* makecontext leaves its return address in a register here, and nothing on the new stack to show
 * that a fiber lives there. This adds such a word, and a way out that clears it. */
#include "runtime/arch.h"

#ifdef __aarch64__

#include <string.h>

#define STACK_ALIGN 16
/* Callee-saved, so the entry function keeps them; glibc itself uses only x19. */
enum { SLOT_REGISTER = 20, ONWARD_REGISTER = 21, LINK_REGISTER = 30 };

/* An unwinder looks up the instruction before a return address, and must find the stack's end. */
__asm__(".pushsection .text\n"
        ".balign 4\n"
        ".cfi_startproc\n"
        ".cfi_undefined x30\n"
        "nop\n"
        ".globl arch_fiber_return\n"
        ".hidden arch_fiber_return\n"
        "arch_fiber_return:\n"
        "str xzr, [x20]\n"
        "ret x21\n"
        ".cfi_endproc\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) const char arch_fiber_return[];

const uintptr_t *arch_context_return_slot(const ucontext_t *context)
{
    /* makecontext has just written it. */
    mcontext_t *machine = (mcontext_t *)&context->uc_mcontext;
    uintptr_t top = ((uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size) &
                    ~(uintptr_t)(STACK_ALIGN - 1);
    /* Arguments past the eighth lie on the stack. */
    memmove((char *)machine->sp - STACK_ALIGN, (char *)machine->sp, top - machine->sp);
    machine->sp -= STACK_ALIGN;

    uintptr_t *slot = (uintptr_t *)top - 1;
    machine->regs[SLOT_REGISTER] = (uintptr_t)slot;
    machine->regs[ONWARD_REGISTER] = machine->regs[LINK_REGISTER];
    machine->regs[LINK_REGISTER] = *slot = (uintptr_t)arch_fiber_return;
    return slot;
}

#endif
