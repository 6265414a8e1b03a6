/* Loads one plugin three times, each time at another address. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

int main(void)
{
    void *previous = NULL;
    for (int i = 0; i < 3; i++) {
        void *plugin = dlopen("./plugin.so", RTLD_NOW), *entry = dlsym(plugin, "entry");
        Dl_info place;
        dladdr(entry, &place);
        printf("%d %d\n", ((int (*)(int))entry)(20000), entry != previous);
        previous = entry;
        dlclose(plugin);
        (void)mmap(place.dli_fbase, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
}
