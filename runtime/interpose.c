/* The libc calls that the runtime must hear of. libfntrace.so takes their names. A static link
 * cannot, as it would then lose libc's, and uses the linker's --wrap instead. */
#include "runtime/copies.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>

#ifdef BY_LINKER_WRAP
#define WRAPPER(name) __wrap_##name
#define DECLARE(name) extern __typeof__(name) __wrap_##name, __real_##name
#define REAL(name) __real_##name
#else
#define WRAPPER(name) name
#define DECLARE(name) static __typeof__(name) *real_##name
#define REAL(name) \
    (LOAD(real_##name) ? 0 : (STORE(real_##name, (__typeof__(name) *)dlsym(RTLD_NEXT, #name)), 0), \
     real_##name)
#endif

/* More than any caller of makecontext is known to pass; POSIX sets no limit. */
#define CONTEXT_ARGUMENTS 32
#define EIGHT(array, i) \
    (array)[i], (array)[(i) + 1], (array)[(i) + 2], (array)[(i) + 3], (array)[(i) + 4], \
        (array)[(i) + 5], (array)[(i) + 6], (array)[(i) + 7]

DECLARE(dlclose);
DECLARE(makecontext);
DECLARE(pthread_setname_np);

EXPORTED int WRAPPER(dlclose)(void *handle)
{
    int result = REAL(dlclose)(handle);
    fntrace_entry_points()->note_unload();
    return result;
}

EXPORTED void WRAPPER(makecontext)(ucontext_t *context, void (*entry)(void), int count, ...)
{
    greg_t values[CONTEXT_ARGUMENTS] = { 0 };
    va_list arguments;
    va_start(arguments, count);
    for (int i = 0; i < count && i < CONTEXT_ARGUMENTS; i++)
        values[i] = va_arg(arguments, greg_t);
    va_end(arguments);
    REAL(makecontext)
    (context, entry, count, EIGHT(values, 0), EIGHT(values, 8), EIGHT(values, 16),
     EIGHT(values, 24));
    fntrace_entry_points()->fiber_add(context);
}

EXPORTED int WRAPPER(pthread_setname_np)(pthread_t thread, const char *name)
{
    int result = REAL(pthread_setname_np)(thread, name);
    if (result == 0)
        fntrace_entry_points()->note_name(thread, name);
    return result;
}
