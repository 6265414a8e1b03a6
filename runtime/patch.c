/* Decides which calls to patch out, and when. Changing a page takes a few microseconds, so a page
 * is changed when its hooks have wasted about as long. */
#include "runtime/patch.h"

#include "runtime/code.h"
#include "runtime/control.h"
#include "runtime/copies.h"
#include "runtime/session.h"

#include <stdarg.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

/* Periods are prime, so that they do not fall in step with a loop. */
#define PERIOD_HOOKS 61
#define PERIOD_DOUBLINGS_LIMIT 12
/* A program that makes fewer than about 250,000 hook calls is left alone. */
#define WARMING_PERIOD_HOOKS 4093
#define IDLE_PERIOD_HOOKS (1U << 20)
#define WARMING_NOTICES 64
#define PAGE_LOGS 256
#define LOG_NOTICES 58
/* Beside an offset in a page: a function starts there which ends in a jump to the exit hook. */
#define IS_FUNCTION 0x8000

enum leave { UNSETTLED, UNASKED, ASKING, ALLOWED, FORBIDDEN };

/* Threads share these with no lock: code.c checks each place before it changes anything. */
static struct page_log {
    uintptr_t page;
    uint32_t count;
    uint16_t offsets[LOG_NOTICES];
} logs[PAGE_LOGS];

static int leave, holds, warming;
static long patcher; /* the process whose thread is changing code; a forked child's is not */

uint32_t patch_effects;
THREAD_LOCAL int fntrace_idle_hooks;
static THREAD_LOCAL uint8_t doublings;

void patch_init(void)
{
    uint64_t choice = session.settings.patch;
    /* Where our prctl is not the program's, a sandbox could go up unannounced. */
    STORE(leave, choice == PATCH_NEVER || getauxval(AT_SECURE) ? FORBIDDEN
                 : choice != PATCH_AUTO                        ? ALLOWED
                 : copies_come_before_libc                     ? UNASKED
                                                               : FORBIDDEN);
}

bool patch_wants_all(void)
{
    return !session_is_enabled() || session.standby || LOAD(control.stopped);
}

bool patch_wants_quiet(void)
{
    return session.settings.patch == PATCH_QUIET && !LOAD(control.paused);
}

static bool is_wanted(void)
{
    return patch_wants_all() || patch_wants_quiet();
}

/* An inherited filter may kill for any system call that the dynamic loader does not make. */
static bool is_unfiltered(void)
{
    static char status[8192];
    return guest_read("/proc/self/status", status, sizeof status) &&
           strstr(status, "\nSeccomp:\t0");
}

static bool is_allowed(void)
{
    int unasked = UNASKED;
    if (LOAD(leave) == UNASKED && !LOAD(holds) && SWAP_IF(leave, unasked, ASKING))
        STORE(leave, is_unfiltered() ? ALLOWED : FORBIDDEN);
    return LOAD(leave) == ALLOWED && !LOAD(holds);
}

/* Where frames are kept, a place must come up twice: once may be a call that runs seldom and long,
 * and that a later start wants in its paths. */
static bool is_due(const uint16_t *offsets, size_t index)
{
    size_t earlier = 0;
    for (size_t i = 0; i < index; i++)
        earlier += offsets[i] == offsets[index];
    return earlier == (tick_now() != TICK_OFF);
}

/* The caller runs in this page, so its module stays loaded. True if anything was changed. */
static bool patch_page(const struct page_log *log, uintptr_t place)
{
    uintptr_t page = place & -PAGE_BYTES;
    SHIELDED;
    long pid = SYS(getpid), other = LOAD(patcher);
    if (other == pid || !SWAP_IF(patcher, other, pid))
        return true;
    struct edit edit = { 0 };
    if (!LOAD(holds) && is_wanted() && code_begin(&edit, place)) {
        for (size_t i = 0; i < LOG_NOTICES; i++) {
            uint16_t offset = log->offsets[i];
            if (is_due(log->offsets, i))
                (offset & IS_FUNCTION ? code_drop_jumps
                                      : code_drop_call)(&edit, page + offset % PAGE_BYTES);
        }
        if (!code_end(&edit))
            STORE(leave, FORBIDDEN);
    }
    if (edit.changes && !patch_wants_all())
        file_status->patched |= patch_effects |= PATCHED_DURING;
    STORE(patcher, 0);
    return edit.changes;
}

uint32_t patch_notice(const struct call *call)
{
    if (LOAD(leave) == FORBIDDEN || !is_wanted())
        return IDLE_PERIOD_HOOKS;
    if (LOAD(warming) < WARMING_NOTICES && !patch_wants_quiet()) {
        ADD(warming, 1);
        return WARMING_PERIOD_HOOKS;
    }
    if (!is_allowed())
        return WARMING_PERIOD_HOOKS;
    bool has_jumped = call->site == call->call_site;
    uintptr_t place = has_jumped ? call->function : call->site - 1, page = place & -PAGE_BYTES;
    struct page_log *log = &logs[page / PAGE_BYTES % PAGE_LOGS];
    uint32_t count = log->page == page ? log->count % LOG_NOTICES : 0;
    log->page = page;
    log->offsets[count] = (uint16_t)(place - page) | (has_jumped ? IS_FUNCTION : 0);
    log->count = ++count;
    if (count == LOG_NOTICES && patch_page(log, place))
        doublings = 0;
    else if (count == LOG_NOTICES && doublings < PERIOD_DOUBLINGS_LIMIT)
        doublings++;
    return ((PERIOD_HOOKS + 1) << doublings) - 1;
}

void patch_notice_at_times(const struct call *call, int weight)
{
    if (!guest_shielded && (fntrace_idle_hooks -= weight) < 0)
        fntrace_idle_hooks = (int)patch_notice(call) - 1;
}

void patch_hold(void)
{
    ADD(holds, 1);
    while (LOAD(patcher) && LOAD(patcher) == SYS(getpid))
        SYS(sched_yield);
}

void patch_release(void)
{
    ADD(holds, -1);
}

void patch_undo(void)
{
    if (code_is_changed())
        patch_effects = PATCHED_BEFORE | (code_restore() ? 0 : PATCHED_DURING);
}

/* A program says this before it puts up a seccomp filter, and then must see no call of ours. */
EXPORTED __attribute__((weak)) int prctl(int option, ...)
{
    long values[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < LENGTH(values); i++)
        values[i] = va_arg(arguments, long);
    va_end(arguments);
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP)
        copies_leader()->hold_patches();
    return guest_libc_result(SYS(prctl, option, values[0], values[1], values[2], values[3]));
}
