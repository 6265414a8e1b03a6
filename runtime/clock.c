/* Chooses the event clock and measures its rate as the program runs. */
#include "runtime/clock.h"

#include "format/layout.h"
#include "runtime/settings.h"
#include "runtime/vdso.h"

#include <string.h>

#define RATE_ONE (1ULL << RATE_SHIFT)
#define LEAST_BASELINE_NS 20000
#define SETTLED_BASELINE_NS 1000000
#define SPAN_LIMIT_NS 100000000
#define PAIR_TRIES 3

bool clock_uses_counter;

/* The vDSO's own: the program may have replaced libc's with a mock, or an instrumented wrapper. */
static int (*kernel_clock_gettime)(clockid_t clock, struct timespec *time);
static struct anchor origin;
static uint64_t best_rate, best_baseline_ns;

uint64_t clock_system_ns(clockid_t clock)
{
    struct timespec now = { 0 };
    if (!kernel_clock_gettime || kernel_clock_gettime(clock, &now) != 0)
        SYS(clock_gettime, clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Keeps the tightest of a few readings: an interrupt between the two clocks spoils one. */
static struct anchor read_pair(void)
{
    struct anchor best = { 0 };
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < PAIR_TRIES; i++) {
        uint64_t before = arch_ticks(), ns = clock_system_ns(CLOCK_MONOTONIC);
        uint64_t width = arch_ticks() - before;
        if (width < least) {
            least = width;
            best = (struct anchor){ .ticks = before + width / 2, .ns = ns };
        }
    }
    return best;
}

void clock_init(uint64_t choice)
{
    kernel_clock_gettime = vdso_function(ARCH_VDSO_CLOCK);
    char source[32];
    guest_read("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
               sizeof source);
    clock_uses_counter = choice == CLOCK_CHOICE_COUNTER ||
                         (choice == CLOCK_CHOICE_AUTO && strcmp(source, ARCH_CLOCK_NAME "\n") == 0);
    if (clock_uses_counter)
        origin = read_pair();
}

struct anchor clock_anchor(void)
{
    if (!clock_uses_counter) {
        uint64_t ns = clock_system_ns(CLOCK_MONOTONIC);
        return (struct anchor){ ns, ns, RATE_ONE, SPAN_LIMIT_NS };
    }

    struct anchor now = read_pair();
    while (now.ns - origin.ns < LEAST_BASELINE_NS)
        now = read_pair();
    uint64_t baseline_ns = now.ns - origin.ns;
    double measured = (double)baseline_ns / (double)(now.ticks - origin.ticks) * (double)RATE_ONE;
    uint64_t rate = measured >= 1 && measured < 1e18 ? (uint64_t)measured : RATE_ONE;

    /* Across a suspend the two clocks part, and the rate from before it is the true one. */
    now.rate = LOAD(best_rate);
    uint64_t change = rate > now.rate ? rate - now.rate : now.rate - rate;
    if (LOAD(best_baseline_ns) < SETTLED_BASELINE_NS || change < now.rate / 1000) {
        now.rate = rate;
        STORE(best_rate, rate);
        STORE(best_baseline_ns, baseline_ns);
    }
    /* A rate that is used for no longer than it was measured adds only the error of one pair. */
    now.span_ticks =
        clock_ns_to_ticks(baseline_ns < SPAN_LIMIT_NS ? baseline_ns : SPAN_LIMIT_NS, now.rate);
    return now;
}

uint64_t clock_ticks_to_ns(uint64_t ticks, uint64_t rate)
{
    return (uint64_t)((unsigned __int128)ticks * rate >> RATE_SHIFT);
}

uint64_t clock_ns_to_ticks(uint64_t ns, uint64_t rate)
{
    return (uint64_t)(((unsigned __int128)ns << RATE_SHIFT) / rate);
}
