/* Takes what the hooks added out of a profile's times, and says how sure the times are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* No correction leaves less than this share of a time. */
#define OVERHEAD_LEAST_SHARE 0.05

/* What blurs one time of a row. The sums of squares are in ns². */
struct blur {
    double hooks_ns;       /* what was taken out */
    double hooks_squares;  /* of those parts of the hooks' time whose place was sampled */
    double sample_squares; /* of the samples that the time rests on */
};

/* The --raw option. */
extern int overhead_is_kept;

struct profile;
/* Call it once the rows' times are complete. `all_ps` is what the hooks added to all of them. */
void overhead_remove(struct profile *profile, uint64_t all_ps, const struct blur *all);
/* The true time lies this near to the estimate, about 19 times in 20. */
uint64_t blur_error_ns(const struct blur *blur, bool is_sampled);

static inline void blur_add(struct blur *sum, const struct blur *part)
{
    sum->hooks_ns += part->hooks_ns;
    sum->hooks_squares += part->hooks_squares;
    sum->sample_squares += part->sample_squares;
}

/* The mark of a corrected time: one that lost under a fiftieth is as good as measured. */
static inline char blur_mark(const struct blur *blur, uint64_t ns, bool is_estimated)
{
    if (blur->hooks_ns > (double)ns)
        return '!';
    return is_estimated || 50 * blur->hooks_ns > (double)ns ? '~' : 0;
}

#define OVERHEAD_LEGEND \
    "~ What the hooks added is estimated, and taken out; --raw leaves it in.\n" \
    "! Mostly overhead: more was taken out than is left, so the figure is rough.\n"
