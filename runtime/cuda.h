/* The runtime's side of libfntrace-cuda.so: has CUDA and NVTX load it, and writes its records. */
#pragma once

#include "runtime/names.h"

/* What the collector does for the runtime. */
struct collector {
    /* Waits until the work launched so far has been written. */
    void (*flush)(void);
    /* Leaves that work out. */
    void (*forget)(void);
    /* The mask or the level may have changed. */
    void (*follow)(void);
};

/* Names the collector in the environment, unless another tool is named there. */
void cuda_init(void);
/* Forgets the parent's collector, in a forked child, where CUPTI would hang. */
void cuda_reset(void);
void cuda_attach(const struct collector *collector);
void cuda_flush(void);
void cuda_forget_earlier_work(void);
void cuda_follow_change(void);
/* Writes an OP_WORK, whose first operand it fills in. One thread at a time. */
void cuda_put_work(const struct name *name, uint64_t *operands, size_t count);
void cuda_count_losses(uint64_t dropped, uint64_t untimed);

/* TRACE_NVTX_MIRROR. Loading is not safe in a hook. An id of 0 is no range. */
void cuda_load_mirror(void);
uint64_t cuda_mirror_begin(struct fntrace_text_ text, bool nests);
void cuda_mirror_end(uint64_t id);
