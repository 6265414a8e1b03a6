/* TRACE_NVTX_MIRROR: repeats scopes as NVTX ranges, for whichever tool listens to those. */
#include "runtime/guest.h"

#include <nvtx3/nvToolsExt.h>

#define PUSHED UINT64_MAX

EXPORTED void fntrace_mirror_start(void);
EXPORTED uint64_t fntrace_mirror_begin(const char *text, bool nests);
EXPORTED void fntrace_mirror_end(uint64_t id);

static nvtxDomainHandle_t domain;

/* NVTX loads its tool at the first call, which must not be made from inside a scope's event. */
void fntrace_mirror_start(void)
{
    domain = nvtxDomainCreateA("fntrace");
}

uint64_t fntrace_mirror_begin(const char *text, bool nests)
{
    nvtxEventAttributes_t attributes = { .version = NVTX_VERSION,
                                         .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                         .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                         .message.ascii = text };
    if (!nests)
        return nvtxDomainRangeStartEx(domain, &attributes);
    nvtxDomainRangePushEx(domain, &attributes);
    return PUSHED;
}

void fntrace_mirror_end(uint64_t id)
{
    if (id == PUSHED)
        nvtxDomainRangePop(domain);
    else
        nvtxDomainRangeEnd(domain, id);
}
