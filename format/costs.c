/* Turns probes into the cost of a call.
 *
 * Ballast shows what one more set of hooks adds. That is near to what the first adds wherever
 * mispredicted branches keep the processor from running ahead. In a tight loop it may not be: the
 * first set can hide behind a chain of dependent instructions that the second outlasts. A delay in
 * that chain shows its length, which no hook can be blamed for. */
#include "format/costs.h"

#include <math.h>

/* For quiet and for timed calls. The first is a probe's own path through the enter hook, as a share
 * of the ballast. The others turn ballast into hooks: it has no share in the cache misses that
 * hooks cause in varied code, and is a call itself, which tells in a tight loop. They are fitted to
 * the four workloads; bench/accuracy.py tries them on others. */
static const double detour_shares[2] = { 0.25, 0.02 };
static const double varied_factors[2] = { 1.2, 1.05 }, tight_factors[2] = { 0.9, 1 };
/* A change of less than this share of a call's time is lost in a probe's noise. */
#define LEAST_SHARE 0.0625
/* Against a probe of varied code: the weight of the mean of all functions, and of a tight loop. */
#define PRIOR_WEIGHT 2
#define TIGHT_WEIGHT 32
#define COST_LIMIT_NS 1e6

struct evidence {
    double sum_ns, probes, tight_probes;
};

static void *with_room(void *array, size_t *count, uint32_t index, size_t element_bytes)
{
    if (index < *count)
        return array;
    size_t old_count = *count;
    *count = 2 * (size_t)index + 1;
    array = g_realloc_n(array, *count, element_bytes);
    memset((char *)array + old_count * element_bytes, 0, (*count - old_count) * element_bytes);
    return array;
}

static struct event cost_event(uint32_t function, bool timed, double ns)
{
    return (struct event){ (uint64_t)(CLAMP(ns, 0, COST_LIMIT_NS) * 1000), function, EVENT_COST,
                           timed ? 0 : CALL_QUIET };
}

static double probed_cost_ns(struct probe_times times, bool timed, double usual_ns)
{
    /* An interruption can make either window any length, and must not tilt the mean. */
    double call_ns = MIN(times.plain_ns, times.ballasted_ns);
    double span_ns = MAX(MIN(times.plain_ns, times.ballasted_ns - usual_ns), usual_ns);
    double ballast_ns =
        CLAMP(times.ballasted_ns - times.plain_ns, usual_ns - span_ns, usual_ns + span_ns);
    if (fabs(ballast_ns) < LEAST_SHARE * call_ns)
        return 0;
    if (!times.delayed_ns)
        return ballast_ns * varied_factors[timed];
    double chain_ns = times.delayed_ns - times.delay_ns;
    double unchained_ns = times.plain_ns - detour_shares[timed] * ballast_ns - chain_ns;
    return MIN(ballast_ns * tight_factors[timed], MAX(unchained_ns, 0));
}

/* Leans to 0 while there are few probes. */
static double mean_ns(const struct estimator *estimator, bool timed)
{
    return MAX(estimator->sum_ns[timed], 0) / (estimator->probes[timed] + 1);
}

void estimator_add(struct estimator *estimator, uint32_t function, bool timed,
                   struct probe_times times, struct event events[static 2])
{
    estimator->functions = with_room(estimator->functions, &estimator->function_count, function,
                                     2 * sizeof *estimator->functions);
    struct evidence *own = &estimator->functions[2 * (size_t)function + timed];
    double cost_ns = probed_cost_ns(times, timed, mean_ns(estimator, timed));
    own->sum_ns += cost_ns;
    own->probes++;
    own->tight_probes += times.delayed_ns != 0;
    estimator->sum_ns[timed] += cost_ns;
    estimator->probes[timed]++;
    double others_ns = mean_ns(estimator, timed);
    double weight = own->probes + (TIGHT_WEIGHT - 1) * own->tight_probes;
    events[0] = cost_event(function, timed,
                           (weight * own->sum_ns / own->probes + PRIOR_WEIGHT * others_ns) /
                               (weight + PRIOR_WEIGHT));
    events[1] = cost_event(COST_OF_OTHERS, timed, others_ns);
}

void estimator_deinit(struct estimator *estimator)
{
    g_free(estimator->functions);
}

void costs_take(struct costs *costs, const struct event *event)
{
    bool timed = !(event->flags & CALL_QUIET);
    if (event->function == COST_OF_OTHERS) {
        costs->others_ps[timed] = (uint32_t)event->value;
        return;
    }
    costs->own_ps =
        with_room(costs->own_ps, &costs->function_count, event->function, sizeof *costs->own_ps);
    costs->own_ps[event->function][timed] = (uint32_t)event->value + 1;
}

void costs_deinit(struct costs *costs)
{
    g_free(costs->own_ps);
}
