/* Takes NVTX's calls itself, so that they need neither CUPTI nor a GPU, and ranges nest with the
 * functions around them. NVTX_INJECTION64_PATH names this library. */
#include "format/categories.h"
#include "gpu/collector.h"
#include "gpu/library.h"
#include "runtime/annotation.h"
#include "runtime/copies.h"

#include <iconv.h>
#include <stdlib.h>
#include <wchar.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#define WIDE_BYTES 512

/* A domain's handle, and a registered string's, is its struct name. */
struct event {
    struct fntrace_text_ text;
    struct fntrace_arg_ args[4];
    char narrowed[WIDE_BYTES];
};

/* Each domain has its own stack of ranges on each thread. They share this array. */
struct pushed {
    const void *domain;
    uint64_t token;
    int level;
};

static __thread struct pushed *pushed;
static __thread size_t pushed_count, pushed_capacity;
static pthread_key_t pushed_key;

static const char *narrow(const wchar_t *wide, char buffer[WIDE_BYTES])
{
    iconv_t converter = iconv_open("UTF-8//TRANSLIT", "WCHAR_T");
    char *from = (char *)wide, *to = buffer;
    size_t from_bytes = wide ? wcslen(wide) * sizeof *wide : 0, room_bytes = WIDE_BYTES - 1;
    if (converter != (iconv_t)-1) {
        iconv(converter, &from, &from_bytes, &to, &room_bytes);
        iconv_close(converter);
    }
    *to = '\0';
    return buffer;
}

static struct fntrace_text_ text_of_handle(const void *handle)
{
    return (struct fntrace_text_){ handle ? ((const struct name *)handle)->text : NULL,
                                   FNTRACE_LITERAL_ };
}

static struct fntrace_arg_ payload_of(const nvtxEventAttributes_t *attributes)
{
    switch (attributes->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
        return FNTRACE_UINT("payload", attributes->payload.ullValue);
    case NVTX_PAYLOAD_TYPE_INT64:
        return FNTRACE_INT("payload", attributes->payload.llValue);
    case NVTX_PAYLOAD_TYPE_DOUBLE:
        return FNTRACE_REAL("payload", attributes->payload.dValue);
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        return FNTRACE_UINT("payload", attributes->payload.uiValue);
    case NVTX_PAYLOAD_TYPE_INT32:
        return FNTRACE_INT("payload", attributes->payload.iValue);
    case NVTX_PAYLOAD_TYPE_FLOAT:
        return FNTRACE_REAL("payload", attributes->payload.fValue);
    default:
        return fntrace_no_arg_();
    }
}

/* False if it is not to be recorded. */
static bool read_event(struct event *event, const void *domain,
                       const nvtxEventAttributes_t *attributes)
{
    if (!attributes || !fntrace_active(1, CATEGORY_NVTX))
        return false;
    nvtxMessageValue_t message = attributes->message;
    event->text = attributes->messageType == NVTX_MESSAGE_TYPE_ASCII ? text_of(message.ascii)
                  : attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE
                      ? text_of(narrow(message.unicode, event->narrowed))
                  : attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED
                      ? text_of_handle(message.registered)
                      : text_of(NULL);
    struct fntrace_arg_ *arg = event->args;
    if (domain)
        *arg++ = fntrace_uint_(text_of_handle(domain), FNTRACE_KIND_, 0);
    if (attributes->category)
        *arg++ = FNTRACE_UINT("category", attributes->category);
    arg[0] = payload_of(attributes);
    arg[1] = fntrace_no_arg_();
    return true;
}

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    struct event event;
    if (read_event(&event, domain, attributes))
        fntrace_mark_(event.text, event.args);
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    struct event event;
    if (!read_event(&event, domain, attributes))
        return 0;
    uint64_t id = fntrace_new_id();
    fntrace_entry_points()->annotate(&(struct annotation){ OP_ACTIVITY, NAME_NVTX, event.text,
                                                           .args = event.args, .operands = { id } },
                                     ARCH_CALLER_SP());
    return id;
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    if (id)
        fntrace_activity_end_(id, NULL);
}

/* One more than the index of the domain's innermost range; 0 if it has none. */
static size_t innermost(const void *domain)
{
    size_t place = pushed_count;
    while (place && pushed[place - 1].domain != domain)
        place--;
    return place;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *attributes)
{
    if (pushed_count == pushed_capacity) {
        struct pushed *grown = reallocarray(pushed, 2 * pushed_capacity + 16, sizeof *pushed);
        if (!grown)
            return -1;
        pushed_capacity = 2 * pushed_capacity + 16;
        pthread_setspecific(pushed_key, pushed = grown);
    }
    struct event event;
    size_t outer = innermost(domain);
    struct pushed range = { domain, 0, outer ? pushed[outer - 1].level + 1 : 0 };
    if (read_event(&event, domain, attributes))
        range.token = fntrace_entry_points()->nvtx_begin(event.text, event.args, ARCH_CALLER_SP());
    pushed[pushed_count++] = range;
    return range.level;
}

static int pop(nvtxDomainHandle_t domain)
{
    size_t place = innermost(domain);
    if (!place)
        return -1;
    struct pushed range = pushed[place - 1];
    memmove(&pushed[place - 1], &pushed[place], (pushed_count-- - place) * sizeof *pushed);
    if (range.token)
        fntrace_scope_end_(range.token);
    return range.level;
}

static void forget_pushed(void *ranges)
{
    free(ranges);
    pushed = NULL;
    pushed_count = pushed_capacity = 0;
}

/* The forms of a call that have no domain. */
#define PLAIN_FORMS(type, name) \
    static type name##_ex(const nvtxEventAttributes_t *attributes) \
    { \
        return name(NULL, attributes); \
    } \
    static type name##_a(const char *text) \
    { \
        return name(NULL, &(nvtxEventAttributes_t){ .messageType = NVTX_MESSAGE_TYPE_ASCII, \
                                                    .message.ascii = text }); \
    } \
    static type name##_w(const wchar_t *text) \
    { \
        return name(NULL, &(nvtxEventAttributes_t){ .messageType = NVTX_MESSAGE_TYPE_UNICODE, \
                                                    .message.unicode = text }); \
    }
PLAIN_FORMS(void, mark)
PLAIN_FORMS(nvtxRangeId_t, start)
PLAIN_FORMS(int, push)

static void end_plain(nvtxRangeId_t id)
{
    end(NULL, id);
}

static int pop_plain(void)
{
    return pop(NULL);
}

static const void *create_a(const char *text)
{
    return fntrace_entry_points()->find_name(NAME_LABEL, text_of(text), text_of(NULL), 0);
}

static const void *create_w(const wchar_t *text)
{
    return create_a(narrow(text, (char[WIDE_BYTES]){ 0 }));
}

static const void *register_a(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return create_a(text);
}

static void name_thread_a(uint32_t tid, const char *text)
{
    fntrace_entry_points()->add_label("thread", tid, text ? text : "");
}

static void name_device_a(int device, const char *text)
{
    fntrace_entry_points()->add_label("device", (uint32_t)device, text ? text : "");
}

static void name_stream_a(CUstream stream, const char *text)
{
    uint32_t id;
    if (collector_is_ours() && cupti.GetStreamIdEx(NULL, stream, false, &id) == CUPTI_SUCCESS)
        fntrace_entry_points()->add_label("stream", id, text ? text : "");
}

#define WIDE_FORM(type, name, first_type) \
    static type name##_w(first_type first, const wchar_t *text) \
    { \
        return name##_a(first, narrow(text, (char[WIDE_BYTES]){ 0 })); \
    }
WIDE_FORM(const void *, register, nvtxDomainHandle_t)
WIDE_FORM(void, name_thread, uint32_t)
WIDE_FORM(void, name_device, int)
WIDE_FORM(void, name_stream, CUstream)

#define HANDLER(module, id, function) \
    { \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##id, (NvtxFunctionPointer)function \
    }
#define HANDLERS(module, id, function) \
    HANDLER(module, id##A, function##_a), HANDLER(module, id##W, function##_w)

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} handlers[] = {
    HANDLER(CORE, MarkEx, mark_ex),
    HANDLERS(CORE, Mark, mark),
    HANDLER(CORE, RangeStartEx, start_ex),
    HANDLERS(CORE, RangeStart, start),
    HANDLER(CORE, RangeEnd, end_plain),
    HANDLER(CORE, RangePushEx, push_ex),
    HANDLERS(CORE, RangePush, push),
    HANDLER(CORE, RangePop, pop_plain),
    HANDLERS(CORE, NameOsThread, name_thread),
    HANDLER(CORE2, DomainMarkEx, mark),
    HANDLER(CORE2, DomainRangeStartEx, start),
    HANDLER(CORE2, DomainRangeEnd, end),
    HANDLER(CORE2, DomainRangePushEx, push),
    HANDLER(CORE2, DomainRangePop, pop),
    HANDLERS(CORE2, DomainRegisterString, register),
    HANDLERS(CORE2, DomainCreate, create),
    HANDLERS(CUDA, NameCuDevice, name_device),
    HANDLERS(CUDA, NameCuStream, name_stream),
    HANDLERS(CUDART, NameCudaDevice, name_device),
    HANDLERS(CUDART, NameCudaStream, name_stream),
};

__attribute__((constructor)) static void on_load(void)
{
    pthread_key_create(&pushed_key, forget_pushed);
}

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table);

/* Each module that has NVTX's header calls it, at its first use. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table)
{
    const NvtxExportTableCallbacks *callbacks = find_table(NVTX_ETID_CALLBACKS);
    if (!callbacks || !fntrace_entry_points()->is_enabled())
        return 0;
    for (size_t i = 0; i < LENGTH(handlers); i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        /* The table ends with a NULL, which its size may or may not count. */
        if (callbacks->GetModuleFunctionTable(handlers[i].module, &table, &size) &&
            handlers[i].id <= size && table[handlers[i].id])
            *table[handlers[i].id] = handlers[i].function;
    }
    return 1;
}
