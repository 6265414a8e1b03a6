/* Finds a CUPTI that we know: the one that the program has, or else one that is installed. */
#include "gpu/library.h"

#include "runtime/copies.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* Those of 12.x count up from here. Up to 12.1 it is that of 11.8 too, so the file's name decides.
 */
#define CUPTI_12 18
#define CUPTI_12_LIMIT 100
/* From CUDA 13 on, a version is xxyyzz. */
#define CUPTI_13 130000
#define CUPTI_14 140000

struct cupti cupti;

static char problem[320];

static const char *result_text(CUptiResult result)
{
    const char *text = NULL;
    return cupti.GetResultString(result, &text) == CUPTI_SUCCESS && text ? text
                                                                         : "an unknown error";
}

bool library_check(CUptiResult result, const char *what)
{
    char line[256];
    if (result == CUPTI_SUCCESS)
        return true;
    snprintf(line, sizeof line, "CUPTI cannot record %s: %s", what, result_text(result));
    fntrace_entry_points()->add_notice(line);
    return false;
}

static bool is_known_version(void)
{
    void *twelve = dlopen("libcupti.so.12", RTLD_NOW | RTLD_NOLOAD);
    if (cupti.version == CUPTI_12)
        return twelve && dlsym(twelve, "cuptiGetVersion") == (void *)cupti.GetVersion;
    return (cupti.version > CUPTI_12 && cupti.version < CUPTI_12_LIMIT) ||
           (cupti.version >= CUPTI_13 && cupti.version < CUPTI_14);
}

enum outcome { SUBSCRIBED, UNSUITED, TAKEN };

static enum outcome try_module(void *module, CUpti_CallbackFunc callback)
{
    bool whole = true;
#define LOOK_UP(name) \
    whole &= (cupti.name = (__typeof__(cupti.name))dlsym(module, "cupti" #name)) != 0;
    CUPTI_FUNCTIONS(LOOK_UP)
    cupti.version = 0;
    if (cupti.GetVersion)
        cupti.GetVersion(&cupti.version);
    if (!whole || !is_known_version()) {
        snprintf(problem, sizeof problem,
                 "CUPTI has version %u, and only those of CUDA 12 and 13 are known", cupti.version);
        return UNSUITED;
    }
    CUptiResult result = cupti.Subscribe(&cupti.subscriber, callback, NULL);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        snprintf(problem, sizeof problem, "another profiler or a debugger is using CUPTI");
        return TAKEN;
    }
    snprintf(problem, sizeof problem, "CUPTI finds no driver that it can use (%s)",
             result_text(result));
    return result == CUPTI_SUCCESS ? SUBSCRIBED : UNSUITED;
}

static void *open_installed(const char *name)
{
    const char *homes[] = { getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda" };
    static const char *const folders[] = { "lib64", "extras/CUPTI/lib64", "lib" };
    void *module = dlopen(name, RTLD_NOW);
    for (size_t i = 0; !module && i < LENGTH(homes) * LENGTH(folders); i++) {
        char path[PATH_MAX];
        const char *home = homes[i / LENGTH(folders)];
        if (home && snprintf(path, sizeof path, "%s/%s/%s", home, folders[i % LENGTH(folders)],
                             name) < (int)sizeof path)
            module = dlopen(path, RTLD_NOW);
    }
    return module;
}

static enum outcome search(CUpti_CallbackFunc callback)
{
    /* Two copies in one process would each take the other for a rival. */
    const char *names[] = { "libcupti.so.13", "libcupti.so.12" };
    for (size_t i = 0; i < LENGTH(names); i++) {
        void *loaded = dlopen(names[i], RTLD_NOW | RTLD_NOLOAD);
        if (loaded)
            return try_module(loaded, callback);
    }
    if (dlsym(RTLD_DEFAULT, "cuptiSubscribe"))
        return try_module(RTLD_DEFAULT, callback);

    const char *chosen = getenv("TRACE_CUPTI");
    if (chosen && *chosen) {
        void *module = dlopen(chosen, RTLD_NOW);
        snprintf(problem, sizeof problem, "TRACE_CUPTI: %s", module ? "" : dlerror());
        return module ? try_module(module, callback) : UNSUITED;
    }
    snprintf(problem, sizeof problem,
             "libcupti.so.13 or .12 is not on the library path or under CUDA_HOME (TRACE_CUPTI "
             "names one)");
    enum outcome outcome = UNSUITED;
    size_t first = dlopen("libcudart.so.12", RTLD_LAZY | RTLD_NOLOAD) != NULL;
    for (size_t i = 0; outcome == UNSUITED && i < LENGTH(names); i++) {
        void *module = open_installed(names[(first + i) % LENGTH(names)]);
        outcome = module ? try_module(module, callback) : UNSUITED;
    }
    return outcome;
}

bool library_subscribe(CUpti_CallbackFunc callback)
{
    char line[sizeof problem + 64];
    bool subscribed = search(callback) == SUBSCRIBED;
    /* The program may look for errors of its own. */
    dlerror();
    snprintf(line, sizeof line, "CUDA work is not recorded: %s", problem);
    if (!subscribed)
        fntrace_entry_points()->add_notice(line);
    return subscribed;
}
