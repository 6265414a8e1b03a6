/* fntrace's C API: annotations, and control of the recording. docs/annotations.md is its manual.
 *
 * Tracing functions needs none of it, and it needs no -finstrument-functions. Any thread may use
 * it. A macro evaluates its names and arguments only if it records them. With FNTRACE_DISABLE
 * defined, it all compiles to nothing and needs no library. Names that end in _ are not for use. */
#ifndef FNTRACE_H
#define FNTRACE_H

#include "fntrace-abi.h"

/* Each annotation has a form ending in _AT that first takes a level and a mask. The plain form is
 * at level 1 with every bit set. Bits 16 to 63 are the program's. */
#define FNTRACE_ALL (~(uint64_t)0)
#define FNTRACE_BIT(number) ((uint64_t)1 << (number))

/* A name may be followed by any number of these. */
#define FNTRACE_INT(key, value) fntrace_int_(FNTRACE_TEXT_(key), value)
#define FNTRACE_UINT(key, value) fntrace_uint_(FNTRACE_TEXT_(key), FNTRACE_UINT_, value)
#define FNTRACE_BOOL(key, value) fntrace_uint_(FNTRACE_TEXT_(key), FNTRACE_BOOL_, !!(value))
#define FNTRACE_REAL(key, value) fntrace_real_(FNTRACE_TEXT_(key), value)
#define FNTRACE_STRING(key, value) fntrace_string_(FNTRACE_TEXT_(key), FNTRACE_TEXT_(value))
/* The category in Perfetto, and a group in `summary --by kind`. Any text will do. */
#define FNTRACE_KIND(kind) fntrace_uint_(FNTRACE_TEXT_(kind), FNTRACE_KIND_, 0)
#define FNTRACE_OPERATOR FNTRACE_KIND("operator")
#define FNTRACE_DATA_LOADING FNTRACE_KIND("data loading")
#define FNTRACE_COMMUNICATION FNTRACE_KIND("communication")
#define FNTRACE_FORWARD FNTRACE_KIND("forward")
#define FNTRACE_BACKWARD FNTRACE_KIND("backward")
#define FNTRACE_OPTIMIZATION FNTRACE_KIND("optimization")

/* FNTRACE_SCOPE(name, arguments...) lasts until the end of its block. FNTRACE_SCOPE_AS also names
 * its variable, for FNTRACE_ARGS and for an early fntrace_end. */
#define FNTRACE_SCOPE(...) FNTRACE_SCOPE_AT(1, FNTRACE_ALL, __VA_ARGS__)
#define FNTRACE_SCOPE_AT(level, mask, ...) \
    FNTRACE_SCOPE_AS(FNTRACE_UNIQUE_(__COUNTER__), level, mask, __VA_ARGS__)
#define FNTRACE_SCOPE_AS(variable, level, mask, ...) \
    struct fntrace_scope variable __attribute__((cleanup(fntrace_end), unused)) = \
        FNTRACE_BEGIN_(level, mask, __builtin_frame_address(0), __VA_ARGS__, fntrace_no_arg_())

/* FNTRACE_BEGIN(name, arguments...) gives a struct fntrace_scope that lasts until fntrace_end. */
#define FNTRACE_BEGIN(...) FNTRACE_BEGIN_AT(1, FNTRACE_ALL, __VA_ARGS__)
#define FNTRACE_BEGIN_AT(level, mask, ...) \
    FNTRACE_BEGIN_(level, mask, FNTRACE_NULL_, __VA_ARGS__, fntrace_no_arg_())

/* Adds arguments to a scope that has not ended, or replaces those with the same keys. */
#define FNTRACE_ARGS(scope, ...) \
    ((scope).token_ \
         ? fntrace_scope_args_((scope).token_, FNTRACE_LIST_(__VA_ARGS__, fntrace_no_arg_())) \
         : (void)0)

/* FNTRACE_MARK(name, arguments...) is an instant. */
#define FNTRACE_MARK(...) FNTRACE_MARK_AT(1, FNTRACE_ALL, __VA_ARGS__)
#define FNTRACE_MARK_AT(level, mask, ...) \
    FNTRACE_IF_(level, mask, fntrace_mark_(FNTRACE_NAMED_(__VA_ARGS__, fntrace_no_arg_())))

/* FNTRACE_ACTIVITY_BEGIN(id, name, arguments...) and FNTRACE_ACTIVITY_END(id, arguments...).
 * Activities may overlap, and may end on another thread. An id is free again once it has ended. */
#define FNTRACE_ACTIVITY_BEGIN(...) FNTRACE_ACTIVITY_BEGIN_AT(1, FNTRACE_ALL, __VA_ARGS__)
#define FNTRACE_ACTIVITY_BEGIN_AT(level, mask, id, ...) \
    FNTRACE_IF_(level, mask, \
                fntrace_activity_begin_(id, FNTRACE_NAMED_(__VA_ARGS__, fntrace_no_arg_())))
#define FNTRACE_ACTIVITY_END(...) FNTRACE_ACTIVITY_END_AT(1, FNTRACE_ALL, __VA_ARGS__)
#define FNTRACE_ACTIVITY_END_AT(level, mask, ...) \
    FNTRACE_IF_(level, mask, fntrace_activity_end_(FNTRACE_WITH_(__VA_ARGS__, fntrace_no_arg_())))

/* FNTRACE_SPAN(track, start_ns, end_ns, name, arguments...) goes on the track of that name, at
 * times of fntrace_now_ns. */
#define FNTRACE_SPAN(...) FNTRACE_SPAN_AT(1, FNTRACE_ALL, __VA_ARGS__)
#define FNTRACE_SPAN_AT(level, mask, track, start_ns, end_ns, ...) \
    FNTRACE_IF_(level, mask, \
                fntrace_span_(FNTRACE_TEXT_(track), start_ns, end_ns, \
                              FNTRACE_NAMED_(__VA_ARGS__, fntrace_no_arg_())))

#define FNTRACE_COUNTER(name, value) FNTRACE_COUNTER_AT(1, FNTRACE_ALL, name, value)
#define FNTRACE_COUNTER_AT(level, mask, name, value) \
    FNTRACE_IF_(level, mask, fntrace_counter_(FNTRACE_TEXT_(name), FNTRACE_AS_(double, value)))

/* An arrow from a producer to the consumers that next give the same id. */
#define FNTRACE_FLOW_OUT(id, name) FNTRACE_FLOW_OUT_AT(1, FNTRACE_ALL, id, name)
#define FNTRACE_FLOW_OUT_AT(level, mask, id, name) \
    FNTRACE_IF_(level, mask, fntrace_flow_(id, FNTRACE_TEXT_(name), 0))
#define FNTRACE_FLOW_IN(id, name) FNTRACE_FLOW_IN_AT(1, FNTRACE_ALL, id, name)
#define FNTRACE_FLOW_IN_AT(level, mask, id, name) \
    FNTRACE_IF_(level, mask, fntrace_flow_(id, FNTRACE_TEXT_(name), 1))

/* Call them after allocating and before freeing. A place is "host", "pinned", "gpu/0" or the name
 * of a pool. FNTRACE_MEMORY is the `memory` bit, for the _AT forms. */
#define FNTRACE_MEMORY FNTRACE_BIT(3)
#define FNTRACE_ALLOC(place, address, bytes) FNTRACE_ALLOC_AT(1, FNTRACE_ALL, place, address, bytes)
#define FNTRACE_ALLOC_AT(level, mask, place, address, bytes) \
    FNTRACE_IF_(level, mask, fntrace_alloc_(FNTRACE_TEXT_(place), address, bytes))
#define FNTRACE_FREE(place, address) FNTRACE_FREE_AT(1, FNTRACE_ALL, place, address)
#define FNTRACE_FREE_AT(level, mask, place, address) \
    FNTRACE_IF_(level, mask, fntrace_free_(FNTRACE_TEXT_(place), address))

/* The end of a step, and of an epoch. They are counted while the recording is paused too. */
#define FNTRACE_STEP() FNTRACE_STEP_AT(1, FNTRACE_ALL)
#define FNTRACE_STEP_AT(level, mask) (fntrace_counts_(level, mask) ? fntrace_step_(0) : (void)0)
#define FNTRACE_EPOCH() FNTRACE_EPOCH_AT(1, FNTRACE_ALL)
#define FNTRACE_EPOCH_AT(level, mask) (fntrace_counts_(level, mask) ? fntrace_step_(1) : (void)0)

/* Figures of the step in progress. Times add up; of the queue, the last is kept. */
enum fntrace_figure {
    FNTRACE_BATCH_NS,    /* getting the whole batch */
    FNTRACE_PIPELINE_NS, /* of that, waiting for the input pipeline */
    FNTRACE_PUSH_NS,     /* of that, sending it to the device */
    FNTRACE_QUEUE_SIZE,
    FNTRACE_QUEUE_CAPACITY
};
#define FNTRACE_FIGURE(which, value) FNTRACE_FIGURE_AT(1, FNTRACE_ALL, which, value)
#define FNTRACE_FIGURE_AT(level, mask, which, value) \
    FNTRACE_IF_(level, mask, fntrace_figure_(which, value))

/* Has a signed integer sampled until fntrace_gauge_remove. Gives 0 or an error number. */
#define FNTRACE_GAUGE(name, pointer) FNTRACE_GAUGE_AT(1, FNTRACE_ALL, name, pointer)
#define FNTRACE_GAUGE_AT(level, mask, name, pointer) \
    fntrace_gauge_(level, mask, name, pointer, sizeof *(pointer))

#ifdef __cplusplus
extern "C" {
#endif

/* Whether an annotation with this level and mask would be recorded now. */
FNTRACE_INLINE_ int fntrace_active(uint32_t level, uint64_t mask)
{
    return FNTRACE_PASSES_(mask_, level, mask);
}

/* Ends a scope, if it is recorded and has not ended. */
FNTRACE_INLINE_ void fntrace_end(struct fntrace_scope *scope)
{
    if (__builtin_expect(scope->token_ != 0, 0)) {
        fntrace_scope_end_(scope->token_);
        scope->token_ = 0;
    }
}

/* An id that this process has not been given before, with the top bit set. */
FNTRACE_API_(uint64_t fntrace_new_id(void), return 0)
/* CLOCK_MONOTONIC, which is the clock of the trace. */
FNTRACE_API_(uint64_t fntrace_now_ns(void), return 0)
/* Names the calling thread in the trace alone. */
FNTRACE_API_(void fntrace_name_thread(const char *name), )
/* Puts the calling thread in a stage, whose threads' CPU time is summed. NULL takes it out. */
FNTRACE_API_(void fntrace_join_stage(const char *name), )
FNTRACE_API_(void fntrace_gauge_remove(const volatile void *pointer), )

/* The functions below return 0 or an error number, and leave errno alone. */

/* Names a bit from 16 to 63, so that TRACE_FILTER can say user:NAME. */
FNTRACE_API_(int fntrace_name_bit(unsigned bit, const char *name), return 0)

/* As the output: the trace stays in memory, for fntrace_save and <fntrace-query.h>. */
#define FNTRACE_IN_MEMORY ":memory:"

/* Zero keeps a setting as it is. */
struct fntrace_options {
    size_t size; /* sizeof(struct fntrace_options) */
    uint64_t mask;
    uint32_t level;
    const char *output; /* as TRACE_OUTPUT; it ends the present trace and begins another */
};

/* Starts or resumes the recording; `options` may be NULL. ECANCELED if the settings forbid it. */
#define fntrace_start(options) (fntrace_declare_start_(), fntrace_start_(options))
FNTRACE_API_(int fntrace_start_(const struct fntrace_options *options), return 0)
/* Pauses it, and waits for the GPU work already launched. */
FNTRACE_API_(int fntrace_stop(void), return 0)
/* Discards all that was recorded, and goes on as before in a new file. */
FNTRACE_API_(int fntrace_reset(void), return 0)
/* Writes a sealed copy of the trace so far, with the GPU work already launched. ENODATA if there
 * is no trace, EIO if `trace-view snapshot` failed. */
FNTRACE_API_(int fntrace_save(const char *path), return 0)
FNTRACE_API_(int fntrace_set_mask(uint64_t mask), return 0)
FNTRACE_API_(int fntrace_set_level(uint32_t level), return 0)
/* Copies the path of this process's trace. ENODATA if there is none, ERANGE if it does not fit. */
FNTRACE_API_(int fntrace_trace_path(char *buffer, size_t capacity), return -1)

/* Saves the trace so far (the ring, under TRACE_RING) beside the trace file. The caller waits;
 * other threads run on. Fails as fntrace_save does, and with EAGAIN past the rate limit. */
FNTRACE_API_(int fntrace_snapshot(void), return 0)

/* A stack that the program switches to without makecontext. Zero it before its first use. */
struct fntrace_fiber {
    void *opaque;
};

/* Says that the calling thread now runs `fiber`, or its own stack for NULL. Call it directly
 * before the switch, with no instrumented call or return in between. */
FNTRACE_API_(void fntrace_fiber_switch(struct fntrace_fiber *fiber), )
/* Says that `fiber` will not run again, which ends its open calls. Call it from another stack. */
FNTRACE_API_(void fntrace_fiber_end(struct fntrace_fiber *fiber), )

#ifdef __cplusplus
}
#endif

#endif
