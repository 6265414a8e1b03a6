/* clang calls no exit hook as an exception passes, so trace-c++ has the linker send throws here.
 * libfntrace.so cannot take the name instead: it could not always find the C++ runtime's own. */
#include "runtime/copies.h"

void __real___cxa_throw(void *exception, void *type, void (*destroy)(void *));
void __wrap___cxa_throw(void *exception, void *type, void (*destroy)(void *));

void __wrap___cxa_throw(void *exception, void *type, void (*destroy)(void *))
{
    fntrace_entry_points()->note_jump();
    __real___cxa_throw(exception, type, destroy);
}
