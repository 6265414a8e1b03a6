/* Finds the longest calls of a name, and what they and typical calls spent their time on. */
#pragma once

#include "format/picks.h"
#include "tools/view/profile.h"

struct long_call {
    struct pick place;
    uint64_t start_ns, end_ns;
    uint32_t function;
    unsigned flags;
    /* These are set for the longest calls only. */
    uint64_t launched_ns; /* of device work; otherwise the start */
    uint64_t hooks_ps;    /* what tracing added to it, by estimate */
    uint32_t tid;
    char *thread;
    GArray *callers; /* uint32_t functions, outermost first */
    GByteArray *arguments;
    struct profile spent;
};

struct longest {
    GArray *calls;  /* struct long_call, the longest first */
    uint64_t count; /* of all that were seen. A call within another of the name is part of that */
    bool has_quiet;
    uint64_t typical_ns;    /* the median of a sample of the timed calls; 0 if there are none */
    struct profile typical; /* the sum of those near it */
    unsigned typical_count;
};

bool longest_init(struct longest *longest, struct run *run, const char *pattern, unsigned count,
                  GError **error);
void longest_deinit(struct longest *longest);
#define AUTO_LONGEST __attribute__((cleanup(longest_deinit))) struct longest

static inline uint64_t long_call_ns(const struct long_call *call)
{
    return call->end_ns - call->start_ns;
}

static inline uint64_t long_call_overhead_ns(const struct long_call *call)
{
    return MIN(call->hooks_ps / 1000,
               (uint64_t)((1 - OVERHEAD_LEAST_SHARE) * (double)long_call_ns(call)));
}
