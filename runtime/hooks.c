/* The two functions that -finstrument-functions calls. This file is built into the runtime, and
 * also on its own with hidden visibility, to be linked into each module and called with no PLT. */
#include "runtime/calls.h"
#include "runtime/fast.h"
#include "runtime/ticker.h"

#define HOOK __attribute__((visibility(HOOK_VISIBILITY), aligned(64)))
#define THIS_CALL \
    { (uintptr_t) function, (uintptr_t)call_site, (uintptr_t)__builtin_return_address(0), \
      ARCH_CALLER_SP() }

HOOK void __cyg_profile_func_enter(void *function, void *call_site);
HOOK void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
    struct call call = THIS_CALL;
    struct lane *lane = fntrace_lane;
    uintptr_t tick = tick_now();
    if (likely(lane->gate == tick)) {
        lane_enter(lane, call.sp);
        bool done = fast_enter(lane, call);
        lane_leave(lane, tick);
        if (likely(done))
            return;
    }
    if (tick != TICK_OFF)
        fntrace_enter(call.function, call.call_site, call.site, call.sp);
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    struct call call = THIS_CALL;
    struct lane *lane = fntrace_lane;
    uintptr_t tick = tick_now();
    if (likely(lane->gate == tick)) {
        lane_enter(lane, call.sp);
        bool done = fast_exit(lane, call);
        lane_leave(lane, tick);
        if (likely(done))
            return;
    }
    if (tick != TICK_OFF)
        fntrace_exit(call.function, call.call_site, call.site, call.sp);
}

#ifdef HOOK_VERSIONS
/* Under our version for a plugin whose host finds glibc's empty hooks first, and under glibc's for
 * code that was linked against those. */
#define BOTH_VERSIONS(hook) \
    __asm__(".globl " hook "_glibc\n.type " hook "_glibc, @function\n" \
            ".set " hook "_glibc, " hook "\n" \
            ".symver " hook "_glibc, " hook "@" ARCH_GLIBC_VERSION)
BOTH_VERSIONS("__cyg_profile_func_enter");
BOTH_VERSIONS("__cyg_profile_func_exit");
#endif
