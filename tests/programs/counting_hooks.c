/* An independent count of calls, taken in the same run as the trace: the linker's --wrap sends the
 * enter hook here first. The tail call leaves the stack as the real hook expects it. At exit, it
 * writes "offset count" lines to the file `counts`. Single-threaded; compile with -O2. */
#include <stdint.h>
#include <stdio.h>

#define CODE_LIMIT_BYTES (8 << 20)

extern const char __executable_start[];
void __real___cyg_profile_func_enter(void *function, void *call_site);

static uint32_t counts[CODE_LIMIT_BYTES];

void __wrap___cyg_profile_func_enter(void *function, void *call_site)
{
    uintptr_t offset = (uintptr_t)function - (uintptr_t)__executable_start;
    if (offset < CODE_LIMIT_BYTES)
        counts[offset]++;
    __real___cyg_profile_func_enter(function, call_site);
}

__attribute__((destructor)) static void report(void)
{
    FILE *file = fopen("counts", "w");
    for (unsigned offset = 0; offset < CODE_LIMIT_BYTES; offset++) {
        if (counts[offset])
            fprintf(file, "%u %u\n", offset, counts[offset]);
    }
    fclose(file);
}
