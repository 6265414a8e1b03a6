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

/* A double's exponent and first bits, which some CPUs find sooner than an integer's. Bucket 0 holds
 * 0, and many up to that of 16 hold nothing. */
static inline uint32_t histogram_bucket(uint64_t ns)
{
    union {
        double real;
        uint64_t bits;
    } value = { MAX((double)(int64_t)(ns & INT64_MAX), 0.5) };
    return (uint32_t)(value.bits >> (52 - HISTOGRAM_BITS)) - (1022 << HISTOGRAM_BITS);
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
