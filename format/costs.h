/* What the hooks add to a call: estimated from the runtime's probes as the reader meets them, and
 * told to sinks by EVENT_COST. Costs are in picoseconds. */
#pragma once

#include "format/reader.h"

/* In place of a function, in an EVENT_COST: all that have no cost of their own. */
#define COST_OF_OTHERS UINT32_MAX

/* The times of a call in a probe's windows. The last two are 0 unless the loop was tight. */
struct probe_times {
    double plain_ns, ballasted_ns, delayed_ns, delay_ns;
};

/* Starts as zeros. */
struct estimator {
    struct evidence *functions; /* two each: of its quiet and of its timed calls */
    size_t function_count;
    double sum_ns[2], probes[2];
};

/* Fills in the events for the function and for the others. */
void estimator_add(struct estimator *estimator, uint32_t function, bool timed,
                   struct probe_times times, struct event events[static 2]);
void estimator_deinit(struct estimator *estimator);

/* What a sink has been told. Starts as zeros. */
struct costs {
    uint32_t (*own_ps)[2]; /* 1 more than the cost of a quiet and of a timed call; or 0 */
    size_t function_count;
    uint32_t others_ps[2];
};

void costs_take(struct costs *costs, const struct event *event);
void costs_deinit(struct costs *costs);

static inline uint64_t costs_of_call(const struct costs *costs, uint32_t function, bool timed)
{
    uint32_t own = function < costs->function_count ? costs->own_ps[function][timed] : 0;
    return own ? own - 1 : costs->others_ps[timed];
}

/* What the hooks added, by any event but an EVENT_COST. */
static inline uint64_t costs_of_event(const struct costs *costs, const struct event *event)
{
    switch (event->kind) {
    case EVENT_EXIT:
        /* To write a quiet call down takes about as long as to time one. */
        return event->flags & (CALL_INHERITED | CALL_SPLIT)
                   ? 0
                   : costs_of_call(costs, event->function, true);
    case EVENT_COUNT:
    case EVENT_TALLY:
        return event->value * costs_of_call(costs, event->function, false);
    case EVENT_DELAY:
        return event_length_ns(event) * 1000;
    case EVENT_HOOKS:
        return event->value;
    default:
        return 0;
    }
}
