/* Chooses the one file that knows the CPU. Each defines the same names; arch_x86_64.h says what
 * they mean. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* No page is smaller. arch_page_bytes() gives the real size. */
#define PAGE_BYTES 4096UL

/* The stack pointer that the caller had just before it called this function. */
#define ARCH_CALLER_SP() arch_in_register((uintptr_t)__builtin_dwarf_cfa())

/* Keeps the compiler from working a value out again at each use. */
static inline uintptr_t arch_in_register(uintptr_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

#if defined(__x86_64__)
#include "runtime/arch_x86_64.h"
#elif defined(__aarch64__)
#include "runtime/arch_aarch64.h"
#else
#error "fntrace's runtime supports x86-64 and aarch64 only"
#endif
