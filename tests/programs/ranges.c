/* NVTX, which needs no GPU; and a scope for TRACE_NVTX_MIRROR. */
#include <fntrace.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static nvtxRangeId_t started;

static void *finish(void *unused)
{
    nvtxNameOsThreadW((uint32_t)gettid(), L"w\u00f6rker");
    nvtxRangeEnd(started);
    return unused;
}

__attribute__((noinline)) static void step(nvtxDomainHandle_t domain)
{
    nvtxEventAttributes_t event = { NVTX_VERSION,
                                    NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                    .category = 4,
                                    .payloadType = NVTX_PAYLOAD_TYPE_INT32,
                                    .payload.iValue = -7,
                                    .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                    .message.registered =
                                        nvtxDomainRegisterStringA(domain, "reduce") };
    int outer = nvtxRangePushA("outer");
    nvtxDomainRangePushEx(domain, &event);
    int inner = nvtxRangePushW(L"inner");
    nvtxMarkA("mark");
    nvtxRangePop();
    nvtxDomainRangePop(domain);
    nvtxRangePop();
    printf("%d %d %d\n", outer, inner, nvtxRangePop());
}

int main(void)
{
    pthread_t thread;
    FNTRACE_SCOPE("own scope");
    struct fntrace_scope loose = FNTRACE_BEGIN("loose");
    fntrace_end(&loose);
    started = nvtxRangeStartA("across threads");
    for (int i = 0; i < 2; i++)
        step(nvtxDomainCreateA("NCCL"));
    pthread_create(&thread, NULL, finish, NULL);
    return pthread_join(thread, NULL);
}
