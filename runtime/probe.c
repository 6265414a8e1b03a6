/* Begins probes, and times their windows. The hooks count a window's calls, and add the work. */
#include "runtime/probe.h"

#include "runtime/stream.h"

/* A lane takes its first few offers, and then one in so many. */
#define EAGER_OFFERS 16
#define ODDS 40
/* A tight loop calls no more functions than this. Only there are the delayed windows timed. */
#define TIGHT_FUNCTIONS 4

/* The first window with each kind of work only warms the branch predictor up. */
enum window {
    SURVEY,
    WARM_PLAIN,
    WARM_BALLAST,
    PLAIN_1,
    BALLAST_1,
    PLAIN_2,
    BALLAST_2,
    WARM_DELAY,
    DELAY
};
_Static_assert(DELAY + 2 == LENGTH(((struct probe *)0)->marks), "each has a start and an end");

void probe_cancel(struct lane *lane)
{
    lane->quick_mask = 0;
    lane_fence();
    lane->quick_table = lane->table;
    lane_fence();
    lane->quick_mask = lane->table_mask;
    lane->probe.is_running = false;
}

void probe_begin(struct lane *lane, uint32_t id, bool timed)
{
    struct probe *probe = &lane->probe;
    if (probe->is_running || (timed && !clock_uses_counter))
        return;
    probe->id = id;
    probe->is_timed = timed;
    probe->windows = 0;
    probe->met = 0;
    probe->left = 1;
    probe->ballast = (struct entry){ BALLAST_FUNCTION, &probe->counter, .id = FUNCTION_HIDDEN };
    probe->counter.counter.left = UINT32_MAX;
    lane_fence();
    probe->is_running = true;
    lane->quick_mask = 0;
    lane_fence();
    lane->quick_table = &probe->ballast;
}

void probe_offer(struct lane *lane, uint32_t id, bool timed)
{
    uint8_t *offers = &lane->probe.offers[timed];
    lane->random = random_next(lane->random);
    if (*offers < EAGER_OFFERS)
        *offers += !lane->probe.is_running;
    else if ((lane->random >> 33) % ODDS)
        return;
    probe_begin(lane, id, timed);
}

static uint64_t ticks_in_order(void)
{
    return clock_uses_counter ? arch_ticks_in_order() : clock_ticks();
}

static uint64_t length(const struct probe *probe, enum window window)
{
    return probe->marks[window + 1] - probe->marks[window];
}

/* In a tight loop, only an interruption makes one of two like windows the longer. */
static uint64_t typical(const struct probe *probe, enum window first, enum window second,
                        bool is_tight)
{
    uint64_t one = length(probe, first), other = length(probe, second);
    return !is_tight ? (one + other) / 2 : one < other ? one : other;
}

static uint64_t time_delays_alone(bool timed)
{
    uint64_t start = ticks_in_order();
    for (int i = 0; i < PROBE_WINDOW_CALLS; i++)
        probe_delay(timed);
    return ticks_in_order() - start;
}

static void finish(struct lane *lane, bool is_tight)
{
    const struct probe *probe = &lane->probe;
    probe_cancel(lane);
    uint64_t delays = is_tight ? time_delays_alone(probe->is_timed) : 0;
    if (!lane->paused)
        stream_put(lane, OP_PROBE, probe->id, probe->is_timed,
                   typical(probe, PLAIN_1, PLAIN_2, is_tight),
                   typical(probe, BALLAST_1, BALLAST_2, is_tight),
                   is_tight ? typical(probe, WARM_DELAY, DELAY, true) : 0, delays);
}

void probe_follow(struct lane *lane, uintptr_t function)
{
    struct probe *probe = &lane->probe;
    /* This ballast costs more than ballast should. */
    if (function == BALLAST_FUNCTION)
        probe_cancel(lane);
    if (!probe->is_running || probe->left > 0)
        return;
    enum window window = probe->windows;
    probe->marks[window] = ticks_in_order();
    probe->work = window == SURVEY       ? WORK_SURVEY
                  : window >= WARM_DELAY ? WORK_DELAY
                  : window % 2           ? WORK_NOTHING
                                         : WORK_BALLAST;
    probe->left = PROBE_WINDOW_CALLS + 1;
    if (window > DELAY ||
        (window == WARM_DELAY && __builtin_popcountll(probe->met) > TIGHT_FUNCTIONS))
        finish(lane, window > DELAY);
    else
        probe->windows++;
}
