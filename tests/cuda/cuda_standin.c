/* Stands in for CUDA's runtime and driver, so that programs built by nvcc run without a GPU. It
 * runs no kernel: each takes STANDIN_KERNEL_NS on its stream, and up to STANDIN_JITTER_NS more.
 * STANDIN_FIRST_ID is the first correlation id. */
#include "standin.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>

#define BYTES_PER_NS 20
#define LATENCY_NS 3000
#define LIMIT 64

#define CUPTI(name) \
    ({ \
        static __typeof__(name) *found; \
        found ? found : (found = (__typeof__(name) *)dlsym(cupti, #name)); \
    })

struct node {
    const char *kernel; /* NULL for a memset */
    dim3 grid, block;
    size_t bytes;
    int value;
};

struct CUgraph_st {
    struct node nodes[LIMIT];
    size_t count;
};

struct CUstream_st {
    uint32_t id, device;
    uint64_t free_ns;
    struct CUgraph_st *capture;
};

struct allocation {
    CUpti_ActivityMemoryKind kind;
    size_t bytes;
};

static void *cupti;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUstream_st streams[LIMIT] = { { .id = 7 } };
static size_t stream_count = 1, kernel_count, allocation_count;
static struct {
    const void *host;
    const char *name;
} kernels[LIMIT];
static struct allocation *allocations[LIMIT];
static uint32_t last_id;
static uint64_t kernel_ns, jitter_ns;
static __thread uint32_t device;
static __thread struct node configured;
static __thread cudaStream_t configured_stream;

#define ADD(record, times, end_ns) \
    (cupti ? CUPTI(standin_add)(&(record), sizeof(record), times, end_ns) : (void)0)
#define ADD_WORK(record) ADD(record, offsetof(__typeof__(record), start), (record).end)

static void initialize(void)
{
    const char *tool = getenv("CUDA_INJECTION64_PATH");
    last_id = (uint32_t)standin_setting("STANDIN_FIRST_ID", 1) - 1;
    kernel_ns = standin_setting("STANDIN_KERNEL_NS", 50000);
    jitter_ns = standin_setting("STANDIN_JITTER_NS", 0);
    /* The driver may call it more than once. */
    for (int i = 0; tool && i < 2; i++)
        ((int (*)(void))dlsym(dlopen(tool, RTLD_NOW), "InitializeInjection"))();
    cupti = dlopen(CUPTI_NAME, RTLD_NOW | RTLD_NOLOAD);
    cupti = cupti && dlsym(cupti, "standin_add") ? cupti : NULL;
    for (uint32_t id = 0; id < 2; id++) {
        device_record record = { CUPTI_ACTIVITY_KIND_DEVICE, .id = id,
                                 .name = "Stand-in GPU",     .globalMemorySize = 1ULL << 36,
                                 .numMultiprocessors = 132,  .computeCapabilityMajor = 9 };
        ADD(record, 0, 0);
    }
    overhead_record overhead = { CUPTI_ACTIVITY_KIND_OVERHEAD,
                                 CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE,
                                 .start = standin_now_ns() - 1000, .end = standin_now_ns() };
    ADD_WORK(overhead);
}

struct call {
    CUpti_CallbackDomain domain;
    uint32_t id, correlation;
    cudaError_t result;
};

static struct call begin(CUpti_CallbackDomain domain, uint32_t *id, const char *name,
                         uint32_t correlation)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    while (!correlation)
        correlation = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    if (cupti) {
        *id = *id ? *id : CUPTI(standin_id)(domain, name);
        /* CUDA 12 knows it only without the underscores. */
        *id = *id ? *id : CUPTI(standin_id)(domain, name + strspn(name, "_"));
        CUPTI(standin_call)(domain, *id, CUPTI_API_ENTER, correlation, 0);
    }
    return (struct call){ domain, *id, correlation, cudaSuccess };
}

static void end(const struct call *call)
{
    if (cupti)
        CUPTI(standin_call)
    (call->domain, call->id, CUPTI_API_EXIT, call->correlation, (int)call->result);
}

#define CALL_AS(variable, domain, name, correlation) \
    static uint32_t variable##_id; \
    __attribute__((cleanup(end))) struct call variable = \
        begin(domain, &variable##_id, name, correlation)
#define CALL CALL_AS(call, CUPTI_CB_DOMAIN_RUNTIME_API, __func__, 0)

static cudaStream_t stream_of(cudaStream_t stream)
{
    return stream ? stream : streams;
}

/* Returns when the work starts. */
static uint64_t enqueue(cudaStream_t stream, uint64_t length_ns)
{
    pthread_mutex_lock(&lock);
    uint64_t start_ns = standin_now_ns() + LATENCY_NS;
    start_ns = start_ns > stream->free_ns ? start_ns : stream->free_ns;
    stream->free_ns = start_ns + length_ns;
    pthread_mutex_unlock(&lock);
    return start_ns;
}

#define PLACED(stream, correlation, start_ns, length_ns) \
    .start = (start_ns), .end = (start_ns) + (length_ns), .deviceId = (stream)->device, \
    .contextId = (stream)->device + 1, .streamId = (stream)->id, .correlationId = (correlation)

static void run(const struct node *node, cudaStream_t stream, uint32_t correlation, uint32_t graph,
                size_t number)
{
    if (stream->capture) {
        stream->capture->nodes[stream->capture->count++] = *node;
        return;
    }
    uint64_t length_ns = node->kernel ? kernel_ns + (jitter_ns ? (uint64_t)random() % jitter_ns : 0)
                                      : node->bytes / BYTES_PER_NS + 1000;
    uint64_t start_ns = enqueue(stream, length_ns);
    bool latency = cupti && CUPTI(standin_has_latency)();
    kernel_record kernel = { CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                             PLACED(stream, correlation, start_ns, length_ns),
                             .name = node->kernel,
                             .gridX = (int)node->grid.x,
                             .gridY = (int)node->grid.y,
                             .gridZ = (int)node->grid.z,
                             .blockX = (int)node->block.x,
                             .blockY = (int)node->block.y,
                             .blockZ = (int)node->block.z,
                             .dynamicSharedMemory = (int)node->bytes,
                             .registersPerThread = 16,
                             .localMemoryTotal_v2 = 1ULL << 33,
                             .completed = start_ns + length_ns,
                             .queued = latency ? start_ns - 2000 : 0,
                             .submitted = latency ? start_ns - 1000 : 0,
                             .graphId = graph,
                             .graphNodeId = number };
    CUpti_ActivityMemset4 set = { CUPTI_ACTIVITY_KIND_MEMSET,
                                  (uint32_t)node->value,
                                  node->bytes,
                                  PLACED(stream, correlation, start_ns, length_ns),
                                  .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                  .graphId = graph,
                                  .graphNodeId = number };
    if (node->kernel)
        ADD_WORK(kernel);
    else
        ADD_WORK(set);
}

/* For no stream, waits for them all. */
static void await(cudaStream_t stream, uint32_t correlation)
{
    wait_record wait = { CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                         stream ? CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE
                                : CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE,
                         standin_now_ns(),
                         0,
                         correlation,
                         device + 1,
                         stream ? stream->id : UINT32_MAX,
                         .cudaEventId = UINT32_MAX };
    for (size_t i = 0; i < stream_count; i++) {
        while ((!stream || stream == &streams[i]) && standin_now_ns() < streams[i].free_ns)
            nanosleep(&(struct timespec){ .tv_nsec = 10000 }, NULL);
    }
    wait.end = standin_now_ns();
    if (correlation)
        ADD_WORK(wait);
}

/* What nvcc's code calls. Parameters that do not matter here are left out. */
void **__cudaRegisterFatBinary(void)
{
    return (void **)kernels;
}

void __cudaRegisterFatBinaryEnd(void)
{
}

void __cudaUnregisterFatBinary(void)
{
}

char __cudaInitModule(void)
{
    return 1;
}

void __cudaRegisterFunction(void **binary, const void *host, const char *name)
{
    (void)binary;
    kernels[kernel_count].host = host;
    kernels[kernel_count++].name = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    configured = (struct node){ NULL, grid, block, shared_bytes, 0 };
    configured_stream = stream;
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    *grid = configured.grid;
    *block = configured.block;
    *shared_bytes = configured.bytes;
    *stream = configured_stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *host)
{
    *kernel = host;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *host, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    (void)arguments;
    CALL;
    CALL_AS(inner, CUPTI_CB_DOMAIN_DRIVER_API, "cuLaunchKernel", call.correlation);
    size_t i = 0;
    while (kernels[i].host != host)
        i++;
    if (block.x > 1024)
        return call.result = inner.result = cudaErrorInvalidValue;
    run(&(struct node){ kernels[i].name, grid, block, shared_bytes, 0 }, stream_of(stream),
        call.correlation, 0, 0);
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error ? "failed" : "no error";
}

cudaError_t cudaGetLastError(void)
{
    CALL;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int number)
{
    CALL;
    device = (uint32_t)number;
    return cudaSuccess;
}

static void report_memory(struct allocation *allocation, bool is_free, uint32_t correlation)
{
    memory_record record = { CUPTI_ACTIVITY_KIND_MEMORY2,
                             is_free ? CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE
                                     : CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
                             allocation->kind,
                             correlation,
                             (uintptr_t)(allocation + 1),
                             allocation->bytes,
                             standin_now_ns(),
                             .deviceId = device };
    ADD(record, 0, 0);
}

static cudaError_t allocate(void **address, size_t bytes, CUpti_ActivityMemoryKind kind,
                            uint32_t correlation)
{
    struct allocation *allocation = calloc(1, sizeof *allocation + bytes);
    *allocation = (struct allocation){ kind, bytes };
    allocations[allocation_count++] = allocation;
    report_memory(allocation, false, correlation);
    *address = allocation + 1;
    return cudaSuccess;
}

static uint8_t kind_of(const void *address)
{
    for (size_t i = 0; i < allocation_count; i++) {
        if (allocations[i] + 1 == address)
            return (uint8_t)allocations[i]->kind;
    }
    return CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    CALL;
    return allocate(devPtr, size, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, call.correlation);
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    CALL;
    return allocate(ptr, size, CUPTI_ACTIVITY_MEMORY_KIND_PINNED, call.correlation);
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    (void)flags;
    CALL;
    return allocate(pHost, size, CUPTI_ACTIVITY_MEMORY_KIND_PINNED, call.correlation);
}

cudaError_t cudaMallocManaged(void **devPtr, size_t size, unsigned flags)
{
    (void)flags;
    CALL;
    return allocate(devPtr, size, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED, call.correlation);
}

cudaError_t cudaFree(void *devPtr)
{
    CALL;
    if (devPtr)
        report_memory((struct allocation *)devPtr - 1, true, call.correlation);
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *ptr)
{
    CALL;
    report_memory((struct allocation *)ptr - 1, true, call.correlation);
    return cudaSuccess;
}

static void copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                 cudaStream_t stream, uint32_t correlation)
{
    uint64_t length_ns = bytes / BYTES_PER_NS + 1000, start_ns = enqueue(stream, length_ns);
    copy_record record = { CUPTI_ACTIVITY_KIND_MEMCPY,
                           kind == cudaMemcpyHostToDevice   ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
                           : kind == cudaMemcpyDeviceToHost ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
                                                            : CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
                           kind_of(from),
                           kind_of(to),
                           0,
                           bytes,
                           PLACED(stream, correlation, start_ns, length_ns) };
    ADD_WORK(record);
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    CALL;
    copy(dst, src, count, kind, streams, call.correlation);
    await(streams, 0);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    CALL;
    copy(dst, src, count, kind, stream_of(stream), call.correlation);
    return cudaSuccess;
}

cudaError_t cudaMemcpyPeer(void *dst, int dstDevice, const void *src, int srcDevice, size_t count)
{
    CALL;
    uint64_t start_ns = enqueue(streams, 1000);
    CUpti_ActivityMemcpyPtoP4 record = { CUPTI_ACTIVITY_KIND_MEMCPY2,
                                         CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
                                         kind_of(src),
                                         kind_of(dst),
                                         0,
                                         count,
                                         PLACED(streams, call.correlation, start_ns, 1000),
                                         .srcDeviceId = (uint32_t)srcDevice,
                                         .dstDeviceId = (uint32_t)dstDevice };
    ADD_WORK(record);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *devPtr, int value, size_t count)
{
    (void)devPtr;
    CALL;
    run(&(struct node){ .bytes = count, .value = value }, streams, call.correlation, 0, 0);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    (void)devPtr;
    CALL;
    run(&(struct node){ .bytes = count, .value = value }, stream_of(stream), call.correlation, 0,
        0);
    return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream)
{
    CALL;
    size_t index = __atomic_fetch_add(&stream_count, 1, __ATOMIC_RELAXED);
    *(*pStream = &streams[index]) = (struct CUstream_st){ (uint32_t)(12 + index), device, 0, NULL };
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    CALL;
    await(stream_of(stream), call.correlation);
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void)
{
    CALL;
    await(NULL, call.correlation);
    return cudaSuccess;
}

cudaError_t cudaDeviceReset(void)
{
    CALL;
    if (cupti)
        CUPTI(standin_discard)();
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    (void)mode;
    CALL;
    stream->capture = calloc(1, sizeof *stream->capture);
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
    CALL;
    *pGraph = stream->capture;
    stream->capture = NULL;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags)
{
    (void)flags;
    CALL;
    *pGraphExec = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    CALL;
    const struct CUgraph_st *graph = (const struct CUgraph_st *)graphExec;
    for (size_t i = 0; i < graph->count; i++)
        run(&graph->nodes[i], stream_of(stream), call.correlation, 2, i + 1);
    return cudaSuccess;
}

/* Work that no call launched, as a kernel's own launches are, on a stream that is busy already. */
void standin_launch_from_device(cudaStream_t stream)
{
    stream->free_ns -= kernel_ns / 2;
    run(&(struct node){ "child", { 1, 1, 1 }, { 1, 1, 1 }, 0, 0 }, stream, 0, 0, 0);
}
