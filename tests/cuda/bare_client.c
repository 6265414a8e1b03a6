/* The least that a CUPTI client with the collector's records does: it takes them and drops them.
 * It hears of launches by callbacks or, with BARE_API_RECORDS set, by activity records. */
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_BYTES (1 << 20)

static void CUPTIAPI on_call(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *call)
{
    (void)data, (void)domain, (void)id, (void)call;
}

static void CUPTIAPI on_request(uint8_t **buffer, size_t *size_bytes, size_t *record_limit)
{
    *buffer = malloc(*size_bytes = BUFFER_BYTES);
    *record_limit = 0;
}

static void CUPTIAPI on_return(CUcontext context, uint32_t stream, uint8_t *buffer,
                               size_t size_bytes, size_t used_bytes)
{
    (void)context, (void)stream, (void)size_bytes, (void)used_bytes;
    free(buffer);
}

int InitializeInjection(void)
{
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
        CUPTI_ACTIVITY_KIND_MEMCPY,
        CUPTI_ACTIVITY_KIND_MEMCPY2,
        CUPTI_ACTIVITY_KIND_MEMSET,
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
        CUPTI_ACTIVITY_KIND_OVERHEAD,
        CUPTI_ACTIVITY_KIND_MEMORY2,
        CUPTI_ACTIVITY_KIND_RUNTIME,
        CUPTI_ACTIVITY_KIND_DRIVER,
    };
    static CUpti_SubscriberHandle subscriber;
    static int started;
    if (started++ || cuptiSubscribe(&subscriber, on_call, NULL) != CUPTI_SUCCESS)
        return 1;
    int by_records = getenv("BARE_API_RECORDS") != NULL;
    cuptiActivityRegisterCallbacks(on_request, on_return);
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds - (by_records ? 0 : 2); i++)
        cuptiActivityEnable(kinds[i]);
    for (uint32_t id = 1; !by_records && id < 2048; id++) {
        for (CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_DRIVER_API;
             domain <= CUPTI_CB_DOMAIN_RUNTIME_API; domain++) {
            const char *name = NULL;
            if (cuptiGetCallbackName(domain, id, &name) == CUPTI_SUCCESS && name &&
                strstr(name, "Launch"))
                cuptiEnableCallback(1, subscriber, domain, id);
        }
    }
    return 1;
}
