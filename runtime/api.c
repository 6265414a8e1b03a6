/* The functions of <fntrace.h>. Each passes its call to the leading copy of the runtime. */
#include "runtime/annotation.h"
#include "runtime/control.h"
#include "runtime/copies.h"

_Static_assert((int)FNTRACE_QUEUE_CAPACITY == FIGURE_QUEUE_CAPACITY,
               "figures are written as given");

const struct fntrace_filter_state_ *fntrace_filter_ = &control.filter;

#define ANNOTATE(...) \
    copies_leader()->annotate(&(struct annotation){ __VA_ARGS__ }, ARCH_CALLER_SP())

uint64_t fntrace_scope_begin_(struct fntrace_text_ name, const struct fntrace_arg_ *args,
                              const void *frame)
{
    return copies_leader()->scope_begin(name, args, frame, ARCH_CALLER_SP(),
                                        (uintptr_t)__builtin_return_address(0));
}

void fntrace_scope_end_(uint64_t token)
{
    copies_leader()->scope_end(token, 0, ARCH_CALLER_SP());
}

void fntrace_scope_args_(uint64_t token, const struct fntrace_arg_ *args)
{
    copies_leader()->scope_args(token, args, ARCH_CALLER_SP());
}

void fntrace_mark_(struct fntrace_text_ name, const struct fntrace_arg_ *args)
{
    ANNOTATE(OP_MARK, NAME_MARK, name, .args = args);
}

void fntrace_activity_begin_(uint64_t id, struct fntrace_text_ name,
                             const struct fntrace_arg_ *args)
{
    ANNOTATE(OP_ACTIVITY, NAME_ACTIVITY, name, .args = args, .operands = { id });
}

void fntrace_activity_end_(uint64_t id, const struct fntrace_arg_ *args)
{
    ANNOTATE(OP_ACTIVITY, .args = args, .operands = { id });
}

void fntrace_span_(struct fntrace_text_ track, uint64_t start_ns, uint64_t end_ns,
                   struct fntrace_text_ name, const struct fntrace_arg_ *args)
{
    ANNOTATE(OP_SPAN, NAME_SPAN, name, track, args,
             { start_ns, end_ns > start_ns ? end_ns - start_ns : 0 });
}

void fntrace_counter_(struct fntrace_text_ name, double value)
{
    ANNOTATE(OP_COUNTER, NAME_LABEL, name, .operands = { real_operand(value) });
}

void fntrace_flow_(uint64_t id, struct fntrace_text_ name, int is_in)
{
    ANNOTATE(OP_FLOW, NAME_LABEL, name, .operands = { id, is_in != 0 });
}

void fntrace_alloc_(struct fntrace_text_ place, void *address, size_t bytes)
{
    if (address)
        ANNOTATE(OP_ALLOCATE, NAME_PLACE, place,
                 .operands = { (uintptr_t)address,
                               copies_leader()->memory_order((uintptr_t)address), bytes });
}

void fntrace_free_(struct fntrace_text_ place, void *address)
{
    if (address)
        ANNOTATE(
            OP_FREE, NAME_PLACE, place,
            .operands = { (uintptr_t)address, copies_leader()->memory_order((uintptr_t)address) });
}

void fntrace_step_(int is_epoch)
{
    copies_leader()->mark_progress(is_epoch, ARCH_CALLER_SP());
}

void fntrace_figure_(int which, uint64_t value)
{
    if (which >= 0 && which < STEP_FIGURES)
        ANNOTATE(OP_FIGURE, .operands = { (uint64_t)which, value });
}

int fntrace_gauge_(uint32_t level, uint64_t mask, const char *name, const volatile void *pointer,
                   size_t size)
{
    return copies_leader()->gauge_add(level, mask, name, pointer, size);
}

void fntrace_gauge_remove(const volatile void *pointer)
{
    copies_leader()->gauge_remove(pointer);
}

void fntrace_join_stage(const char *name)
{
    copies_leader()->join_stage(name);
}

uint64_t fntrace_new_id(void)
{
    return ADD(*copies_leader()->last_id, 1) | 1ULL << 63;
}

uint64_t fntrace_now_ns(void)
{
    return copies_leader()->system_ns(CLOCK_MONOTONIC);
}

void fntrace_name_thread(const char *name)
{
    if (name && copies_leader()->is_enabled())
        copies_leader()->add_label("thread", (uint64_t)SYS(gettid), name);
}

int fntrace_name_bit(unsigned bit, const char *name)
{
    return copies_leader()->name_bit(bit, name);
}

int fntrace_start_(const struct fntrace_options *options)
{
    return copies_leader()->start(options);
}

int fntrace_stop(void)
{
    return copies_leader()->stop();
}

int fntrace_reset(void)
{
    return copies_leader()->reset();
}

int fntrace_save(const char *path)
{
    return copies_leader()->save(path);
}

int fntrace_set_mask(uint64_t mask)
{
    return copies_leader()->set(&mask, NULL);
}

int fntrace_set_level(uint32_t level)
{
    return copies_leader()->set(NULL, &level);
}

int fntrace_trace_path(char *buffer, size_t capacity)
{
    return copies_leader()->trace_path(buffer, capacity);
}

int fntrace_snapshot(void)
{
    return copies_leader()->snapshot();
}

void fntrace_fiber_switch(struct fntrace_fiber *fiber)
{
    copies_leader()->fiber_switch(fiber);
}

void fntrace_fiber_end(struct fntrace_fiber *fiber)
{
    copies_leader()->fiber_end(fiber);
}
