/* How each CPU encodes the instructions by which code reaches a hook. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where a branch goes, or the word that holds that address. Both are 0 for another instruction. */
struct arch_branch {
    uintptr_t target, slot;
};

#if defined(__x86_64__)
#include "runtime/branches_x86_64.h"
#else
#include "runtime/branches_aarch64.h"
#endif
