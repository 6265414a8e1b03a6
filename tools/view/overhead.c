/* Corrects the rows of a profile. */
#include "tools/view/overhead.h"

#include "tools/view/profile.h"

#include <math.h>

/* How far the cost of a call may be from its estimate; bench/accuracy.py measures that. */
#define COST_DOUBT 0.3
#define SPREADING_ROUNDS 4

int overhead_is_kept;

/* A count that met a row by chance could take all its time, so an estimate that rests on two counts
 * or fewer is dropped, and one that rests on a few is scaled down. */
static double credible_ns(uint64_t hooks_ps, const struct blur *blur)
{
    double ns = (double)hooks_ps / 1000;
    return hooks_ps ? MAX(ns - 2 * blur->hooks_squares / ns, 0) : 0;
}

static double room_ns(uint64_t ns, const struct blur *blur)
{
    return MAX((double)ns - OVERHEAD_LEAST_SHARE * ((double)ns + blur->hooks_ns), 0);
}

/* Returns how much it could take. */
static double take_out(uint64_t *ns, struct blur *blur, double hooks_ns)
{
    hooks_ns = floor(MIN(hooks_ns, room_ns(*ns, blur)));
    *ns -= MIN((uint64_t)hooks_ns, *ns);
    blur->hooks_ns += hooks_ns;
    return hooks_ns;
}

static double doubt_ns(const struct row *row)
{
    return MIN(room_ns(row->self_ns, &row->self), (double)blur_error_ns(&row->self, false));
}

/* Some rows have less time than their hooks took: no sample met them, or more of that time fell to
 * a caller. The rest is in other rows, and is taken from each by how unsure it is. */
static double spread(struct profile *profile, double left_ns)
{
    double doubts_ns = 0, taken_ns = 0;
    for (unsigned i = 0; i < profile->used->len; i++)
        doubts_ns += doubt_ns(&profile->rows[profile_used(profile, i)]);
    for (unsigned i = 0; doubts_ns && i < profile->used->len; i++) {
        struct row *row = &profile->rows[profile_used(profile, i)];
        taken_ns +=
            take_out(&row->self_ns, &row->self, doubt_ns(row) * MIN(left_ns / doubts_ns, 1));
    }
    return taken_ns;
}

void overhead_remove(struct profile *profile, uint64_t all_ps, const struct blur *all)
{
    double left_ns = credible_ns(all_ps, all);
    for (unsigned i = 0; i < profile->used->len; i++) {
        struct row *row = &profile->rows[profile_used(profile, i)];
        left_ns -= take_out(&row->self_ns, &row->self, credible_ns(row->self_ps, &row->self));
        take_out(&row->total_ns, &row->total, credible_ns(row->total_ps, &row->total));
    }
    for (int round = 0; round < SPREADING_ROUNDS && left_ns > profile->used->len; round++)
        left_ns -= spread(profile, left_ns);
    for (unsigned i = 0; i < profile->used->len; i++) {
        struct row *row = &profile->rows[profile_used(profile, i)];
        uint64_t short_ns = row->self_ns - MIN(row->self_ns, row->total_ns);
        row->total_ns += short_ns;
        row->total.hooks_ns = MAX(row->total.hooks_ns - (double)short_ns, 0);
    }
}

uint64_t blur_error_ns(const struct blur *blur, bool is_sampled)
{
    double squares = blur->sample_squares + (is_sampled ? MEAN_TICK_NS * MEAN_TICK_NS : 0) +
                     (blur->hooks_ns ? blur->hooks_squares : 0);
    return (uint64_t)MIN(hypot(2 * sqrt(squares), COST_DOUBT * blur->hooks_ns), 1e18);
}
