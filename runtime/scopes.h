/* Scopes, NVTX ranges and CUDA calls: slices of a thread that the program begins and ends. A token
 * names one; 0 stands for one that is not recorded. */
#pragma once

#include "runtime/names.h"

/* A token is its lane's number and a count. */
#define TOKEN_SHIFT 44
#define TOKEN_BITS ((1ULL << TOKEN_SHIFT) - 1)

/* `sp` is the stack pointer of the function that does it, and `site` the place in its code. With
 * `frame`, the scope is bound to that function, and ends if the function is left. */
uint64_t scopes_begin(struct fntrace_text_ text, const struct fntrace_arg_ *args, const void *frame,
                      uintptr_t sp, uintptr_t site);
uint64_t scopes_begin_nvtx(struct fntrace_text_ text, const struct fntrace_arg_ *args,
                           uintptr_t sp);
/* With no name, records only where the launch was made, and gives 0. */
uint64_t scopes_begin_cuda(const struct name *name, uint64_t correlation, uintptr_t sp);
void scopes_add_args(uint64_t token, const struct fntrace_arg_ *args, uintptr_t sp);
void scopes_end(uint64_t token, uint64_t result, uintptr_t sp);
/* A whole scope that ends now. It starts no earlier than the lane's last event. */
void scopes_put_past(struct lane *lane, struct fntrace_text_ literal,
                     const struct fntrace_arg_ *args, uint64_t start_ticks);

/* Ends those that other threads have asked to end. */
void scopes_end_strays(struct lane *lane);
/* Ends them all, as their thread has. */
void scopes_abandon(struct lane *lane, uint64_t ticks);
