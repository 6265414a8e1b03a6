/* Another NVTX tool, as Nsight is: prints the ranges that it hears of. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    return printf("heard push %s in %s\n", event->message.ascii, (const char *)domain);
}

static int pop(nvtxDomainHandle_t domain)
{
    return printf("heard pop in %s\n", (const char *)domain);
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    printf("heard start %s in %s\n", event->message.ascii, (const char *)domain);
    return 42;
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    printf("heard end %d in %s\n", (int)id, (const char *)domain);
}

static const char *create(const char *name)
{
    return name;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find)
{
    static int modules;
    const NvtxExportTableCallbacks *callbacks = find(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    /* The first to come is the mirror. The program's own ranges are not wanted here. */
    if (modules++ || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size))
        return 1;
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    *table[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)start;
    *table[NVTX_CBID_CORE2_DomainRangeEnd] = (NvtxFunctionPointer)end;
    return 1;
}
