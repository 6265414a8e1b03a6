/* Reads each record as the oldest struct that CUDA 12 writes: every later one begins with it. */
#include "gpu/records.h"

#include "format/categories.h"
#include "format/record.h"
#include "gpu/clock.h"
#include "gpu/library.h"
#include "runtime/copies.h"
#include "runtime/names.h"

#include <stdio.h>
#include <stdlib.h>

/* So many are found, and then written, so that no lock is held while CUPTI is called. */
#define CHUNK_RECORDS 256

struct pauses work_pauses, memory_pauses;

static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
/* The rest is guarded by that. */
static const struct entry_points *runtime;
static uint64_t untimed;

struct placing {
    uint32_t id;
    uint64_t start, end;
    uint32_t device, context, stream, graph;
    uint64_t graph_node;
};

#define PLACING_OF(record) \
    (struct placing) \
    { \
        (record)->correlationId, (record)->start, (record)->end, (record)->deviceId, \
            (record)->contextId, (record)->streamId, (record)->graphId, (record)->graphNodeId \
    }
#define DETAILS(...) (const uint64_t[]){ __VA_ARGS__ }, LENGTH(((const uint64_t[]){ __VA_ARGS__ }))

static void put(enum name_type type, const char *text, const char *kind, struct placing placing,
                const uint64_t *details, size_t count)
{
    uint64_t correlation = correlation_of_record(placing.id);
    if (!correlation_is_wanted(type == NAME_PLACE ? &memory_pauses : &work_pauses, correlation))
        return;
    if (!placing.start || placing.end < placing.start) {
        untimed++;
        return;
    }
    const struct name *name = runtime->find_name(type, text_of(text), text_of(kind), 0);
    uint64_t operands[WORK_OPERAND_LIMIT] = {
        [WORK_CORRELATION] = correlation,
        [WORK_START_NS] = clock_from_cupti(placing.start),
        [WORK_LENGTH_NS] = placing.end - placing.start,
        [WORK_DEVICE] = placing.device,
        [WORK_CONTEXT] = placing.context,
        [WORK_STREAM] = placing.stream,
        [WORK_GRAPH] = placing.graph,
        [WORK_GRAPH_NODE] = placing.graph_node,
    };
    memcpy(operands + WORK_DETAILS, details, count * sizeof *details);
    if (name)
        runtime->put_work(name, operands, WORK_DETAILS + count);
}

/* 0 for a time that CUPTI does not have. It may be negative, modulo 2^64. */
static uint64_t distance(uint64_t time, uint64_t from, uint64_t to)
{
    return time == CUPTI_TIMESTAMP_UNKNOWN ? 0 : to - from + 1;
}

static void take_kernel(const CUpti_ActivityKernel9 *kernel)
{
    put(NAME_KERNEL, kernel->name ? kernel->name : "[unnamed kernel]", NULL, PLACING_OF(kernel),
        DETAILS((uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ,
                (uint32_t)kernel->blockX, (uint32_t)kernel->blockY, (uint32_t)kernel->blockZ,
                (uint32_t)kernel->staticSharedMemory, (uint32_t)kernel->dynamicSharedMemory,
                kernel->registersPerThread, kernel->localMemoryPerThread,
                kernel->localMemoryTotal_v2,
                distance(kernel->completed, kernel->end, kernel->completed),
                distance(kernel->queued, kernel->queued, kernel->start),
                distance(kernel->submitted, kernel->submitted, kernel->start)));
}

static void put_copy(unsigned direction, struct placing placing, const uint64_t *details,
                     size_t count)
{
    static const char *const names[] = {
        [CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN] = "copy of unknown direction",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOD] = "copy host to device",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOH] = "copy device to host",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOA] = "copy host to array",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOH] = "copy array to host",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOA] = "copy array to array",
        [CUPTI_ACTIVITY_MEMCPY_KIND_ATOD] = "copy array to device",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOA] = "copy device to array",
        [CUPTI_ACTIVITY_MEMCPY_KIND_DTOD] = "copy device to device",
        [CUPTI_ACTIVITY_MEMCPY_KIND_HTOH] = "copy host to host",
        [CUPTI_ACTIVITY_MEMCPY_KIND_PTOP] = "copy peer to peer",
    };
    const char *name = names[direction < LENGTH(names) ? direction : 0];
    put(NAME_COPY, name, name + strlen("copy "), placing, details, count);
}

static void take_copy(const CUpti_ActivityMemcpy5 *copy)
{
    struct placing placing = PLACING_OF(copy);
    placing.id = copy->runtimeCorrelationId ? copy->runtimeCorrelationId : placing.id;
    put_copy(copy->copyKind, placing, DETAILS(copy->bytes, copy->srcKind, copy->dstKind));
}

static void take_wait(const CUpti_ActivitySynchronization *wait)
{
    static const char *const names[] = {
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_UNKNOWN] = "wait",
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE] = "wait for event",
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT] = "stream waits for event",
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE] = "wait for stream",
        [CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE] = "wait for device",
    };
    _Static_assert((uint32_t)CUPTI_SYNCHRONIZATION_INVALID_VALUE == WORK_NONE,
                   "it is written as it is");
    put(NAME_WAIT, names[(size_t)wait->type < LENGTH(names) ? wait->type : 0], NULL,
        (struct placing){ wait->correlationId, wait->start, wait->end, WORK_NONE, wait->contextId,
                          wait->streamId, 0, 0 },
        DETAILS(wait->cudaEventId));
}

static void take_memory(const CUpti_ActivityMemory3 *memory)
{
    char device[32];
    snprintf(device, sizeof device, "CUDA device %u", memory->deviceId);
    bool is_managed = memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED ||
                      memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC;
    put(NAME_PLACE,
        memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PINNED     ? "CUDA pinned"
        : memory->memoryKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ? "CUDA pageable"
        : is_managed                                                ? "CUDA managed"
                                                                    : device,
        NULL,
        (struct placing){ memory->correlationId, memory->timestamp, memory->timestamp,
                          .device = 0 },
        DETAILS(memory->address, memory->bytes,
                memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE));
}

static void take_overhead(const CUpti_ActivityOverhead *overhead)
{
    /* By the upper half of the kind; the headers of CUDA 12.0 name only the first four. */
    static const char *const names[] = {
        "driver: compiling",
        "CUPTI: flushing buffers",
        "CUPTI: instrumenting",
        "CUPTI: managing resources",
        "driver: loading a module",
        "driver: loading a function",
        "driver: command buffer full",
        "CUPTI: requesting a buffer",
        "CUPTI: starting unified memory",
    };
    size_t which = (size_t)overhead->overheadKind >> 16;
    bool is_known =
        which < LENGTH(names) && overhead->overheadKind != CUPTI_ACTIVITY_OVERHEAD_UNKNOWN;
    if (fntrace_active(1, CATEGORY_GPU))
        put(NAME_OVERHEAD, is_known ? names[which] : "CUPTI: other overhead", NULL,
            (struct placing){ .start = overhead->start, .end = overhead->end }, DETAILS(0));
    /* By CUDA 12.9 the record has grown, and its last field is ours to free. */
    if (cupti.version >= CUPTI_12_9)
        free(*(void *const *)((const char *)(overhead + 1) + 2 * sizeof(uint32_t)));
}

/* Its name is not freed: whose it is varies with the version, and it comes once. */
static void take_device(const CUpti_ActivityDevice4 *device)
{
    char buffer[512];
    struct record record;
    const char *name = device->name ? device->name : "";
    record_begin(&record, buffer, sizeof buffer, "device", 8);
    record_number(&record, "id", device->id);
    record_bytes(&record, "name", name, strnlen(name, sizeof buffer / 2));
    record_number(&record, "memory_bytes", device->globalMemorySize);
    record_number(&record, "bandwidth_kbps", device->globalMemoryBandwidth);
    record_number(&record, "multiprocessors", device->numMultiprocessors);
    record_number(&record, "clock_khz", device->coreClockRate);
    record_number(&record, "major", device->computeCapabilityMajor);
    record_number(&record, "minor", device->computeCapabilityMinor);
    runtime->add_record(&record);
}

static void take(const CUpti_Activity *record)
{
    const CUpti_ActivityMemcpyPtoP4 *peer = (const void *)record;
    const CUpti_ActivityMemset4 *set = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        take_kernel((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        take_copy((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        put_copy(peer->copyKind, PLACING_OF(peer),
                 DETAILS(peer->bytes, peer->srcKind, peer->dstKind, peer->srcDeviceId,
                         peer->dstDeviceId));
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        put(NAME_MEMSET, "memset", NULL, PLACING_OF(set),
            DETAILS(set->bytes, set->value, set->memoryKind));
        break;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        take_wait((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        take_memory((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        take_overhead((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_DEVICE:
        take_device((const void *)record);
        break;
    default:
        break;
    }
}

void records_take(uint8_t *buffer, size_t size_bytes)
{
    struct clock_pair pair = clock_read_pair();
    CUpti_Activity *chunk[CHUNK_RECORDS], *record = NULL;
    for (size_t count = CHUNK_RECORDS; size_bytes && count == CHUNK_RECORDS;) {
        for (count = 0; count < CHUNK_RECORDS &&
                        cupti.ActivityGetNextRecord(buffer, size_bytes, &record) == CUPTI_SUCCESS;)
            chunk[count++] = record;
        pthread_mutex_lock(&writing);
        runtime = fntrace_entry_points();
        clock_take_pair(pair);
        for (size_t i = 0; i < count; i++)
            take(chunk[i]);
        if (untimed)
            runtime->count_losses(0, untimed);
        untimed = 0;
        pthread_mutex_unlock(&writing);
    }
}
