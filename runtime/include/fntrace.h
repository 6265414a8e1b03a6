/* fntrace's C API. Tracing functions needs none of it: compile with -finstrument-functions, link
 * with -lfntrace and set TRACE_FILTER. Every call here does nothing while tracing is off. */
#ifndef FNTRACE_H
#define FNTRACE_H

#ifdef __cplusplus
extern "C" {
#endif

/* A stack that the program switches to without makecontext. Zero it before its first use. */
struct fntrace_fiber {
    void *opaque;
};

/* Says that the calling thread now runs `fiber`, or its own stack for NULL. Call it directly
 * before the switch, with no instrumented call or return in between. */
void fntrace_fiber_switch(struct fntrace_fiber *fiber);

/* Says that `fiber` will not run again, which ends its open calls. Call it from another stack. */
void fntrace_fiber_end(struct fntrace_fiber *fiber);

/* Saves the trace so far (the ring, under TRACE_RING) beside the trace file. The caller waits;
 * other threads run on. Returns 0, or an error number and leaves errno alone: ENODATA while
 * nothing is recorded, EAGAIN past the rate limit, EIO if `trace-view snapshot` failed. */
int fntrace_snapshot(void);

#ifdef __cplusplus
}
#endif

#endif
