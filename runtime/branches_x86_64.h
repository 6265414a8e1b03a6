/* Calls and jumps on x86-64. Include branches.h, not this. */
#pragma once

/* The unit that is changed: an instruction's first. */
typedef uint8_t arch_code;

#define ARCH_BRANCH_LIMIT_BYTES 6
#define ARCH_STUB_LIMIT_BYTES 12

enum {
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_INDIRECT = 0xff, /* followed by one of the next two */
    X86_CALL_BY_SLOT = 0x15,
    X86_JUMP_BY_SLOT = 0x25,
    X86_TEST_EAX = 0xa9, /* as long as a call; a hook may change the flags too */
    X86_COMPARE = 0x3b,  /* edx, with the slot */
    X86_RETURN = 0xc3,
};

static inline uintptr_t x86_displaced(const arch_code *displacement)
{
    int32_t distance;
    __builtin_memcpy(&distance, displacement, sizeof distance);
    return (uintptr_t)displacement + sizeof distance + (uintptr_t)(intptr_t)distance;
}

/* Where the call that returns to `site` begins, if it is a call that can be decoded. */
static inline arch_code *arch_call_before(uintptr_t site)
{
    arch_code *end = (arch_code *)site;
    return end - (end[-5] == X86_CALL_BY_SLOT ? 6 : 5);
}

/* Decodes the instruction as if it began with `first`. */
static inline struct arch_branch arch_decode_branch(const arch_code *at, arch_code first)
{
    return (struct arch_branch){ first == X86_CALL || first == X86_JUMP ? x86_displaced(at + 1) : 0,
                                 first == X86_INDIRECT && at[1] == X86_CALL_BY_SLOT
                                     ? x86_displaced(at + 2)
                                     : 0 };
}

/* What makes a call do nothing, or a jump return; `first` itself if nothing does. */
static inline arch_code arch_idle_code(arch_code first, bool is_jump)
{
    if (is_jump)
        return first == X86_JUMP ? X86_RETURN : first;
    return first == X86_CALL ? X86_TEST_EAX : first == X86_INDIRECT ? X86_COMPARE : first;
}

/* The slot of the PLT entry at this address; or 0. */
static inline uintptr_t arch_stub_slot(uintptr_t address)
{
    const arch_code *at = (const arch_code *)address;
    at += __builtin_memcmp(at, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    at += *at == 0xf2;                                              /* bnd */
    return at[0] == X86_INDIRECT && at[1] == X86_JUMP_BY_SLOT ? x86_displaced(at + 2) : 0;
}

/* No instruction is known to begin here, so the byte must follow what ends an epilogue: pop, leave,
 * an add to rsp, or the lea of the hook's argument. Its target then leaves no room for chance. */
static inline bool arch_may_be_tail_call(const arch_code *at)
{
    return *at == X86_JUMP && (at[-1] >> 3 == 0x58 >> 3 || at[-1] == 0xc9 ||
                               __builtin_memcmp(at - 4, "\x48\x83\xc4", 3) == 0 ||
                               __builtin_memcmp(at - 7, "\x48\x81\xc4", 3) == 0 ||
                               __builtin_memcmp(at - 7, "\x48\x8d\x3d", 3) == 0);
}

/* Makes a change visible to instruction fetch. */
static inline void arch_publish_code(const arch_code *at)
{
    (void)at;
}
