/* Stands in for CUPTI where there is no GPU. It keeps to what NVIDIA's headers promise and no more:
 * records come out of order, late and from another thread, and a buffer that holds unfinished work
 * comes only when forced, with that work untimed. The real library walks buffers and names calls.
 *
 * STANDIN_VERSION, STANDIN_SUBSCRIBE: what those two calls give. STANDIN_DROP, STANDIN_UNTIMED:
 * every so-manyth kernel is lost that way. */
#include "standin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define ID_LIMIT 2048
#define NAME_BYTES 128

struct item {
    size_t size_bytes, times;
    uint64_t end_ns;
    char bytes[256] __attribute__((aligned(8)));
};

struct buffer {
    struct buffer *next;
    uint8_t *start;
    size_t size_bytes, used_bytes, count;
    uint64_t end_ns;
    bool is_full;
    struct item *items;
};

static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool calls[3][ID_LIMIT], kinds[CUPTI_ACTIVITY_KIND_COUNT], latency;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, delivering = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *buffers, *filling;
static size_t dropped, kernels, drop_every, untime_every;
static pid_t owner;

static void *real(const char *name)
{
    static void *library;
    library = library ? library : dlopen(REAL_CUPTI, RTLD_NOW | RTLD_DEEPBIND);
    return dlsym(library, name);
}

#define FORWARD(name, ...) \
    static __typeof__(name) *found; \
    return (found ? found : (found = (__typeof__(name) *)real(#name)))(__VA_ARGS__)

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    FORWARD(cuptiGetCallbackName, domain, cbid, name);
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    FORWARD(cuptiGetResultString, result, str);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    FORWARD(cuptiActivityGetNextRecord, buffer, validBufferSizeBytes, record);
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = (uint32_t)standin_setting("STANDIN_VERSION", CUPTI_API_VERSION);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = standin_now_ns();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function,
                           void *data)
{
    (void)data;
    CUptiResult result = (CUptiResult)standin_setting("STANDIN_SUBSCRIBE", CUPTI_SUCCESS);
    *subscriber = NULL;
    callback = result == CUPTI_SUCCESS ? function : NULL;
    owner = getpid();
    drop_every = standin_setting("STANDIN_DROP", SIZE_MAX);
    untime_every = standin_setting("STANDIN_UNTIMED", SIZE_MAX);
    return result;
}

/* A client that has not subscribed must make no further call, and nor may a forked child. */
static CUptiResult checked(void)
{
    if (!callback || owner != getpid())
        abort();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    (void)subscriber;
    calls[domain][cbid] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain)
{
    (void)subscriber;
    memset(calls[domain], (int)enable, ID_LIMIT);
    return checked();
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    kinds[kind] = true;
    return checked();
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    kinds[kind] = false;
    return checked();
}

CUptiResult cuptiActivityEnableLatencyTimestamps(uint8_t enable)
{
    latency = enable;
    return checked();
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    (void)attr, (void)valueSize, (void)value;
    return checked();
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    (void)type;
    return checked();
}

/* The other stand-in's streams point to their ids. */
CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t perThreadStream,
                               uint32_t *streamId)
{
    (void)context, (void)perThreadStream;
    *streamId = *(const uint32_t *)stream;
    return checked();
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *count)
{
    (void)context, (void)streamId;
    *count = __atomic_exchange_n(&dropped, 0, __ATOMIC_RELAXED);
    return CUPTI_SUCCESS;
}

/* Back to front, and with kernels' names at addresses that the next buffer uses for others. */
static void deliver(struct buffer *buffer, uint64_t now_ns)
{
    static char names[8192][NAME_BYTES];
    uint8_t *at = buffer->start;
    for (size_t i = buffer->count; i-- > 0; at += buffer->items[i].size_bytes) {
        const struct item *item = &buffer->items[i];
        kernel_record *kernel = memcpy(at, item->bytes, item->size_bytes);
        if (item->times && item->end_ns > now_ns)
            memset(at + item->times, 0, 2 * sizeof(uint64_t));
        if (kernel->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            kernel->name = strncpy(names[i], kernel->name, NAME_BYTES - 1);
    }
    complete(NULL, 0, buffer->start, buffer->size_bytes, buffer->used_bytes);
    free(buffer->items);
    free(buffer);
}

static void deliver_all(bool only_full, bool forced)
{
    pthread_mutex_lock(&delivering);
    pthread_mutex_lock(&lock);
    uint64_t now_ns = standin_now_ns();
    struct buffer *due = NULL;
    for (struct buffer **place = &buffers, *buffer; (buffer = *place);) {
        if (!forced && (buffer->end_ns > now_ns || (only_full && !buffer->is_full))) {
            place = &buffer->next;
            continue;
        }
        filling = filling == buffer ? NULL : filling;
        *place = buffer->next;
        buffer->next = due;
        due = buffer;
    }
    pthread_mutex_unlock(&lock);
    for (struct buffer *next; due; due = next) {
        next = due->next;
        deliver(due, now_ns);
    }
    pthread_mutex_unlock(&delivering);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    checked();
    deliver_all(false, flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

static void *deliver_full(void *unused)
{
    for (; usleep(2000) == 0 || true;)
        deliver_all(true, false);
    return unused;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    pthread_t thread;
    request = on_request;
    complete = on_complete;
    pthread_create(&thread, NULL, deliver_full, NULL);
    return checked();
}

uint32_t standin_id(CUpti_CallbackDomain domain, const char *name)
{
    size_t length = strlen(name);
    const char *known;
    for (uint32_t id = ID_LIMIT; --id;) {
        if (cuptiGetCallbackName(domain, id, &known) == CUPTI_SUCCESS && known &&
            strncmp(known, name, length) == 0 &&
            (!known[length] || strncmp(known + length, "_v", 2) == 0))
            return id;
    }
    return 0;
}

void standin_call(CUpti_CallbackDomain domain, uint32_t id, CUpti_ApiCallbackSite site,
                  uint32_t correlation, int result)
{
    CUpti_CallbackData data = { .callbackSite = site,
                                .functionName = "call",
                                .functionReturnValue = &result,
                                .correlationId = correlation };
    if (callback && calls[domain][id])
        callback(NULL, domain, id, &data);
}

static void start_buffer(void)
{
    size_t limit;
    struct buffer fresh = { .next = buffers };
    request(&fresh.start, &fresh.size_bytes, &limit);
    if (!fresh.start)
        return;
    fresh.items = malloc((fresh.size_bytes / sizeof(wait_record) + 1) * sizeof *fresh.items);
    buffers = filling = memcpy(malloc(sizeof fresh), &fresh, sizeof fresh);
}

void standin_add(const void *record, size_t size_bytes, size_t times, uint64_t end_ns)
{
    CUpti_ActivityKind kind = ((const CUpti_Activity *)record)->kind;
    if (!kinds[kind])
        return;
    pthread_mutex_lock(&lock);
    bool is_kernel = kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    kernels += is_kernel;
    if (filling && filling->used_bytes + size_bytes > filling->size_bytes) {
        filling->is_full = true;
        filling = NULL;
    }
    if (!filling)
        start_buffer();
    if (!filling || (is_kernel && kernels % drop_every == 0)) {
        __atomic_add_fetch(&dropped, 1, __ATOMIC_RELAXED);
    } else {
        struct item *item = &filling->items[filling->count++];
        item->size_bytes = size_bytes;
        item->times = times;
        item->end_ns = is_kernel && kernels % untime_every == 0 ? UINT64_MAX : end_ns;
        memcpy(item->bytes, record, size_bytes);
        filling->used_bytes += size_bytes;
        filling->end_ns = end_ns > filling->end_ns ? end_ns : filling->end_ns;
    }
    pthread_mutex_unlock(&lock);
}

void standin_deliver(const void *records, size_t size_bytes)
{
    uint8_t *start = NULL;
    size_t room_bytes = 0, limit, used_bytes = 0;
    const uint8_t *at = records;
    CUpti_Activity *next = NULL;
    cuptiActivityGetNextRecord((uint8_t *)records, size_bytes, &next);
    while (next) {
        if (cuptiActivityGetNextRecord((uint8_t *)records, size_bytes, &next) != CUPTI_SUCCESS)
            next = NULL;
        size_t length =
            (size_t)((next ? (const uint8_t *)next : (const uint8_t *)records + size_bytes) - at);
        if (start && used_bytes + length > room_bytes)
            complete(NULL, 0, start, room_bytes, used_bytes);
        if (!start || used_bytes + length > room_bytes) {
            request(&start, &room_bytes, &limit);
            used_bytes = 0;
        }
        memcpy(start + used_bytes, at, length);
        used_bytes += length;
        at += length;
    }
    if (start)
        complete(NULL, 0, start, room_bytes, used_bytes);
}

void standin_discard(void)
{
    pthread_mutex_lock(&lock);
    for (struct buffer *buffer = buffers; buffer; buffer = buffer->next)
        buffer->count = buffer->used_bytes = 0;
    pthread_mutex_unlock(&lock);
}

bool standin_has_latency(void)
{
    return latency;
}
