/* Grows, merges and reads histograms. */
#include "tools/view/histogram.h"

#include <math.h>

uint64_t histogram_floor(uint32_t bucket)
{
    double fraction = 1 + (double)(bucket % (1 << HISTOGRAM_BITS)) / (1 << HISTOGRAM_BITS);
    return bucket ? (uint64_t)ceil(ldexp(fraction, (int)(bucket >> HISTOGRAM_BITS) - 1)) : 0;
}

void histogram_widen(struct histogram *histogram, uint32_t bucket)
{
    struct histogram old = *histogram;
    histogram->first = old.size ? MIN(old.first, bucket) : bucket;
    histogram->size = MAX(old.first + old.size, bucket + 1) - histogram->first;
    histogram->counts = g_new0(uint64_t, histogram->size);
    if (old.size)
        memcpy(histogram->counts + (old.first - histogram->first), old.counts,
               old.size * sizeof *old.counts);
    g_free(old.counts);
}

void histogram_merge(struct histogram *histogram, const struct histogram *other)
{
    if (!other->size)
        return;
    histogram_widen(histogram, other->first);
    histogram_widen(histogram, other->first + other->size - 1);
    for (uint32_t i = 0; i < other->size; i++)
        histogram->counts[other->first + i - histogram->first] += other->counts[i];
}

uint64_t histogram_quantile(const struct histogram *histogram, double fraction)
{
    uint64_t count = 0, passed = 0;
    for (uint32_t i = 0; i < histogram->size; i++)
        count += histogram->counts[i];
    for (uint32_t i = 0; i < histogram->size; i++) {
        passed += histogram->counts[i];
        uint64_t low_ns = histogram_floor(histogram->first + i);
        if (passed && (double)passed >= fraction * (double)count)
            return low_ns + (histogram_floor(histogram->first + i + 1) - low_ns) / 2;
    }
    return 0;
}

void histogram_deinit(struct histogram *histogram)
{
    g_free(histogram->counts);
    *histogram = (struct histogram){ 0 };
}
