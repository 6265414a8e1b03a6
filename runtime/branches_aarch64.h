/* Calls on aarch64. Include branches.h, not this. The architecture lets a BL become a NOP while
 * other threads run it, but not a B become a RET, so tail calls stay. */
#pragma once

typedef uint32_t arch_code;

#define ARCH_BRANCH_LIMIT_BYTES 4
#define ARCH_STUB_LIMIT_BYTES 12

#define ARM_NOP 0xd503201fU
#define ARM_BTI_C 0xd503245fU

static inline bool arm_is_call(arch_code code)
{
    return code >> 26 == 0x25;
}

/* The low bits of `field`, as a signed number. */
static inline uintptr_t arm_signed(uint64_t field, unsigned bits)
{
    return (uintptr_t)((int64_t)(field << (64 - bits)) >> (64 - bits));
}

static inline arch_code *arch_call_before(uintptr_t site)
{
    return (arch_code *)(site & -sizeof(arch_code)) - 1;
}

static inline struct arch_branch arch_decode_branch(const arch_code *at, arch_code first)
{
    return (struct arch_branch){ arm_is_call(first) ? (uintptr_t)at + 4 * arm_signed(first, 26) : 0,
                                 0 };
}

static inline arch_code arch_idle_code(arch_code first, bool is_jump)
{
    return !is_jump && arm_is_call(first) ? ARM_NOP : first;
}

/* adrp x16, page; ldr x17, [x16, offset] */
static inline uintptr_t arch_stub_slot(uintptr_t address)
{
    const arch_code *at = (const arch_code *)address;
    at += *at == ARM_BTI_C;
    if ((at[0] & 0x9f00001f) != 0x90000010 || (at[1] & 0xffc003ff) != 0xf9400211)
        return 0;
    uintptr_t pages = arm_signed((at[0] >> 5 & 0x7ffff) << 2 | (at[0] >> 29 & 3), 21);
    return (((uintptr_t)at >> 12) + pages) * 4096 + (uintptr_t)(at[1] >> 10 & 0xfff) * 8;
}

static inline bool arch_may_be_tail_call(const arch_code *at)
{
    (void)at;
    return false;
}

static inline void arch_publish_code(const arch_code *at)
{
    __builtin___clear_cache((char *)at, (char *)(at + 1));
}
