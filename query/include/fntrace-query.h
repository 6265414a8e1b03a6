/* Reads the figures of steps and epochs, and sampled values, from a trace: a finished one, or that
 * of a running program, the caller's own included. Link with -lfntrace-query.
 *
 * One thread at a time may use a query. What a call returns lasts until its next call of the same
 * name, or until fntrace_query_close. */
#ifndef FNTRACE_QUERY_H
#define FNTRACE_QUERY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In place of a figure that the trace does not have. */
#define FNTRACE_UNKNOWN (-1)

/* Estimated from the samples around it. */
struct fntrace_cpu {
    int64_t user_ns, system_ns;
};

/* One step, or the sum of an epoch's steps. Its times are those of fntrace_now_ns. */
struct fntrace_period {
    int64_t pid, rank;
    int64_t epoch, first_step, last_step, steps;
    int64_t start_ns, end_ns;
    int64_t batch_ns, pipeline_ns, push_ns;
    double queue_size; /* of an epoch, the mean */
    int64_t queue_capacity;
    double empty_share; /* of the steps that gave a queue's size, those that found it empty */
    int64_t gpu_busy_ns;
    struct fntrace_cpu cpu;              /* of the process */
    const struct fntrace_cpu *stage_cpu; /* one for each of fntrace_query_stages */
    int64_t slow_steps;                  /* far longer than the process's median step */
    int is_partial;                      /* its true start or end is not known */
};

struct fntrace_sample {
    int64_t pid, time_ns;
    double value;
};

enum fntrace_range_kind { FNTRACE_BY_STEP, FNTRACE_BY_EPOCH, FNTRACE_BY_TIME };

/* Both ends belong to it. In place of a range, NULL means all. */
struct fntrace_range {
    enum fntrace_range_kind kind;
    uint64_t first, last;
};

struct fntrace_query;

#pragma GCC visibility push(default)

/* Opens a file or a folder as it is now; NULL is the caller's own trace. With `step_name`, the
 * calls of that function, scope or NVTX range are the steps. Never returns NULL. */
struct fntrace_query *fntrace_query_open(const char *path, const char *step_name);
void fntrace_query_close(struct fntrace_query *query);
/* Why the last call failed, or the opening did; NULL if neither. */
const char *fntrace_query_error(const struct fntrace_query *query);

/* Each returns a number of items, or -1. */
ptrdiff_t fntrace_query_steps(struct fntrace_query *query, const struct fntrace_range *range,
                              const struct fntrace_period **steps);
ptrdiff_t fntrace_query_epochs(struct fntrace_query *query, const struct fntrace_range *range,
                               const struct fntrace_period **epochs);
ptrdiff_t fntrace_query_stages(struct fntrace_query *query, const char *const **names);
/* The values of a gauge, of a counter or of "resident bytes", by process and time. */
ptrdiff_t fntrace_query_samples(struct fntrace_query *query, const char *name,
                                const struct fntrace_range *range,
                                const struct fntrace_sample **samples);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
