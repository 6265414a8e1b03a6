/* Keeps one offset for as long as it holds, so that work which did not overlap does not seem to. */
#include "gpu/clock.h"

#include "gpu/library.h"
#include "runtime/include/fntrace.h"

#define PAIR_TRIES 3
#define TOLERANCE_NS 2000

static struct clock_pair present;
/* Before the clock was last set, which was after `held_ns` and before `changed_ns`. */
static uint64_t former_offset_ns, held_ns, changed_ns, latest_ns;

struct clock_pair clock_read_pair(void)
{
    struct clock_pair best = { .doubt_ns = UINT64_MAX };
    for (int i = 0; i < PAIR_TRIES; i++) {
        uint64_t before_ns = fntrace_now_ns(), cupti_ns = 0;
        cupti.GetTimestamp(&cupti_ns);
        uint64_t doubt_ns = (fntrace_now_ns() - before_ns) / 2;
        if (doubt_ns < best.doubt_ns)
            best = (struct clock_pair){ before_ns + doubt_ns, before_ns + doubt_ns - cupti_ns,
                                        doubt_ns };
    }
    return best;
}

void clock_take_pair(struct clock_pair pair)
{
    uint64_t tolerance_ns = TOLERANCE_NS + pair.doubt_ns + present.doubt_ns;
    if (pair.own_ns <= latest_ns)
        return;
    if (!latest_ns || pair.offset_ns - present.offset_ns + tolerance_ns > 2 * tolerance_ns) {
        former_offset_ns = latest_ns ? present.offset_ns : pair.offset_ns;
        held_ns = latest_ns;
        changed_ns = pair.own_ns;
        present = pair;
    }
    latest_ns = pair.own_ns;
}

uint64_t clock_from_cupti(uint64_t cupti_ns)
{
    uint64_t ns = cupti_ns + present.offset_ns, former_ns = cupti_ns + former_offset_ns;
    return (ns >= held_ns && ns <= latest_ns) || former_ns > changed_ns ? ns : former_ns;
}
