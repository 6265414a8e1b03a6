/* Counts of durations, in buckets that are at most 1/16 as wide as their value. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define HISTOGRAM_BITS 4

/* Holds only the range of buckets that it has needed. All zeros is an empty one. */
struct histogram {
    uint64_t *counts;
    uint32_t first, size;
};

static inline uint32_t histogram_bucket(uint64_t ns)
{
    uint32_t shift = 63 - (uint32_t)__builtin_clzll(ns | 1 << HISTOGRAM_BITS) - HISTOGRAM_BITS;
    return (shift << HISTOGRAM_BITS) + (uint32_t)(ns >> shift);
}

/* The least duration in the bucket. */
uint64_t histogram_floor(uint32_t bucket);
void histogram_widen(struct histogram *histogram, uint32_t bucket);
void histogram_merge(struct histogram *histogram, const struct histogram *other);
/* The middle of the bucket that has the duration at this fraction of the count; 0 if empty. */
uint64_t histogram_quantile(const struct histogram *histogram, double fraction);
void histogram_deinit(struct histogram *histogram);

static inline void histogram_add(struct histogram *histogram, uint64_t ns)
{
    uint32_t bucket = histogram_bucket(ns);
    if (G_UNLIKELY(bucket - histogram->first >= histogram->size))
        histogram_widen(histogram, bucket);
    histogram->counts[bucket - histogram->first]++;
}
