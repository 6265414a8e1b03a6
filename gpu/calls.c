/* Sorts CUDA's calls by what they do, and records them. */
#include "gpu/calls.h"

#include "format/categories.h"
#include "gpu/collector.h"
#include "gpu/correlation.h"
#include "runtime/copies.h"
#include "runtime/names.h"

#define ID_LIMIT 2048
#define NESTING_LIMIT 8

enum role {
    ROLE_NONE,  /* there is no such call */
    ROLE_QUERY, /* only reads what the host knows, and is at level 3 */
    ROLE_OTHER,
    ROLE_MAY_WORK, /* from here on, a record may refer to it */
    ROLE_LAUNCH,
    ROLE_TEARDOWN, /* after it, unflushed records are gone */
};

struct call_kind {
    const char *text;
    const struct name *name; /* NULL until it is first made */
    enum role role;
    bool is_enabled;
    bool has_result; /* it returns a cudaError_t or a CUresult, as nearly all do */
};

static const CUpti_CallbackDomain domains[] = { CUPTI_CB_DOMAIN_DRIVER_API,
                                                CUPTI_CB_DOMAIN_RUNTIME_API };
static struct call_kind kinds[LENGTH(domains)][ID_LIMIT];
static const struct entry_points *runtime;

/* The calls in progress: a runtime call makes driver calls. */
static __thread struct {
    size_t depth;
    struct {
        const struct call_kind *kind;
        uint64_t token;
    } open[NESTING_LIMIT];
} calls;

static enum role role_of(const char *name)
{
    /* The first that is part of the name decides. */
    static const struct {
        const char *part;
        enum role role;
    } roles[] = {
        { "DeviceReset", ROLE_TEARDOWN },  { "PrimaryCtxReset", ROLE_TEARDOWN },
        { "cuCtxDestroy", ROLE_TEARDOWN }, { "LastError", ROLE_QUERY },
        { "GetError", ROLE_QUERY },        { "CallConfiguration", ROLE_QUERY },
        { "cudaGetDevice_", ROLE_QUERY },  { "GetDeviceCount", ROLE_QUERY },
        { "CtxGet", ROLE_QUERY },          { "GetProcAddress", ROLE_QUERY },
        { "GetAttribute", ROLE_QUERY },    { "IsCapturing", ROLE_QUERY },
        { "GetCaptureInfo", ROLE_QUERY },  { "cudaGetKernel", ROLE_QUERY },
        { "GetName", ROLE_QUERY },         { "Node", ROLE_OTHER },
        { "LaunchHostFunc", ROLE_OTHER },  { "Launch", ROLE_LAUNCH },
        { "Memcpy", ROLE_MAY_WORK },       { "Memset", ROLE_MAY_WORK },
        { "alloc", ROLE_MAY_WORK },        { "Alloc", ROLE_MAY_WORK },
        { "Free", ROLE_MAY_WORK },         { "MemCreate", ROLE_MAY_WORK },
        { "MemRelease", ROLE_MAY_WORK },   { "Array", ROLE_MAY_WORK },
        { "Host", ROLE_MAY_WORK },         { "Synchronize", ROLE_MAY_WORK },
        { "WaitEvent", ROLE_MAY_WORK },    { "Query", ROLE_MAY_WORK },
    };
    for (size_t i = 0; i < LENGTH(roles); i++) {
        if (strstr(name, roles[i].part))
            return roles[i].role;
    }
    return ROLE_OTHER;
}

void calls_learn(void)
{
    runtime = fntrace_entry_points();
    for (size_t domain = 0; domain < LENGTH(domains); domain++) {
        for (uint32_t id = 1; id < ID_LIMIT; id++) {
            struct call_kind *kind = &kinds[domain][id];
            if (cupti.GetCallbackName(domains[domain], id, &kind->text) == CUPTI_SUCCESS &&
                kind->text) {
                kind->role = role_of(kind->text);
                kind->has_result =
                    !strstr(kind->text, "cudaGetError") && !strstr(kind->text, "CreateChannelDesc");
            }
        }
    }
}

void calls_enable(uint64_t mask, uint32_t level)
{
    enum role least = !(mask & CATEGORY_CUDA_API) ? ROLE_MAY_WORK
                      : level < LEVEL_QUIET       ? ROLE_OTHER
                                                  : ROLE_QUERY;
    for (size_t domain = 0; domain < LENGTH(domains); domain++) {
        for (uint32_t id = 1; id < ID_LIMIT; id++) {
            struct call_kind *kind = &kinds[domain][id];
            if (kind->role >= least && !kind->is_enabled)
                cupti.EnableCallback(kind->is_enabled = true, cupti.subscriber, domains[domain],
                                     id);
        }
    }
}

/* Without the release that brought it, as in "cudaMalloc_v3020". */
static const struct name *name_of(struct call_kind *kind, CUpti_CallbackId id)
{
    if (likely(LOAD(kind->name)))
        return kind->name;
    const char *suffix = strrchr(kind->text, '_');
    bool is_release = suffix && suffix[1] == 'v' && strspn(suffix + 2, "0123456789") >= 4;
    struct fntrace_text_ text = { kind->text, is_release ? (size_t)(suffix - kind->text)
                                                         : FNTRACE_TERMINATED_ };
    STORE(kind->name,
          runtime->find_name(NAME_CUDA_CALL, text, text_of(NULL),
                             id | (kind->role == ROLE_LAUNCH ? CUDA_CALL_LAUNCHES : 0)));
    return kind->name;
}

static uint64_t begin(struct call_kind *kind, CUpti_CallbackId id, uint32_t correlation_id)
{
    collector_follow_filter();
    uint64_t correlation = correlation_of_call(correlation_id), token = 0;
    if (fntrace_active(kind->role == ROLE_QUERY ? LEVEL_QUIET : 1, CATEGORY_CUDA_API))
        token = runtime->cuda_begin(name_of(kind, id), correlation, ARCH_CALLER_SP());
    else if (kind->role >= ROLE_MAY_WORK && !calls.depth &&
             fntrace_active(1, CATEGORY_GPU | CATEGORY_MEMORY))
        runtime->cuda_begin(NULL, correlation, ARCH_CALLER_SP());
    if (kind->role == ROLE_TEARDOWN && !calls.depth)
        collector_flush_all();
    return token;
}

void CUPTIAPI calls_take(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void *data)
{
    (void)unused;
    const CUpti_CallbackData *call = data;
    if ((domain != domains[0] && domain != domains[1]) || id >= ID_LIMIT || !collector_is_ours())
        return;
    struct call_kind *kind = &kinds[domain == domains[1]][id];
    __auto_type own = &calls;
    if (call->callbackSite == CUPTI_API_ENTER && kind->role && own->depth < NESTING_LIMIT) {
        own->open[own->depth].token = begin(kind, id, call->correlationId);
        own->open[own->depth++].kind = kind;
    } else if (call->callbackSite == CUPTI_API_EXIT && own->depth &&
               own->open[own->depth - 1].kind == kind && own->open[--own->depth].token) {
        bool has_result = call->functionReturnValue && kind->has_result;
        runtime->scope_end(own->open[own->depth].token,
                           has_result ? *(const uint32_t *)call->functionReturnValue : 0,
                           ARCH_CALLER_SP());
    }
}
