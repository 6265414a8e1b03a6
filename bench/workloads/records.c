/* Hands the collector kernel records as fast as it takes them, and prints how many in a second. */
#include "standin.h"

#include <dlfcn.h>
#include <stdio.h>

enum { BUFFER_RECORDS = 4096, BUFFERS = 1000, NAMES = 64 };

int main(void)
{
    static kernel_record records[BUFFER_RECORDS];
    static char names[NAMES][200];
    const char *collector = getenv("CUDA_INJECTION64_PATH");
    ((int (*)(void))dlsym(dlopen(collector, RTLD_NOW), "InitializeInjection"))();
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], sizeof *names, "_Z150kernel_%0143dv", i);
    uint64_t start_ns = standin_now_ns();
    for (uint32_t i = 0; i < BUFFER_RECORDS; i++)
        records[i] = (kernel_record){ CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                      .start = start_ns + i * 9000ULL,
                                      .end = start_ns + i * 9000ULL + 4000 + i,
                                      .streamId = 7,
                                      .gridX = 4096,
                                      .blockX = 256,
                                      .correlationId = 1000000 + i,
                                      .name = names[i % NAMES] };
    for (int i = 0; i < BUFFERS; i++)
        standin_deliver(records, sizeof records);
    printf("%.0f\n", 1e9 * BUFFERS * BUFFER_RECORDS / (double)(standin_now_ns() - start_ns));
    return 0;
}
