/* Between the two stand-ins: that for CUDA's runtime and driver, and that for CUPTI. */
#pragma once

#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_version.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

/* CUPTI writes its own newest layouts. */
#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif
#if CUPTI_API_VERSION >= 26
typedef CUpti_ActivityMemcpy6 copy_record;
typedef CUpti_ActivityMemory4 memory_record;
typedef CUpti_ActivitySynchronization2 wait_record;
typedef CUpti_ActivityOverhead3 overhead_record;
typedef CUpti_ActivityDevice5 device_record;
#else
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityMemory3 memory_record;
typedef CUpti_ActivitySynchronization wait_record;
typedef CUpti_ActivityOverhead overhead_record;
typedef CUpti_ActivityDevice4 device_record;
#endif

/* The id of the callback with that name, which has no suffix for its release. */
uint32_t standin_id(CUpti_CallbackDomain domain, const char *name);
void standin_call(CUpti_CallbackDomain domain, uint32_t id, CUpti_ApiCallbackSite site,
                  uint32_t correlation, int result);
/* `end_ns` is when the work ends; `times` is the offset of the record's start and end, or 0. */
void standin_add(const void *record, size_t size_bytes, size_t times, uint64_t end_ns);
/* Hands these bytes over as one buffer, at once. */
void standin_deliver(const void *records, size_t size_bytes);
/* cudaDeviceReset: what has not been delivered is gone. */
void standin_discard(void);
bool standin_has_latency(void);

static inline uint64_t standin_setting(const char *name, uint64_t otherwise)
{
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 0) : otherwise;
}

static inline uint64_t standin_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}
