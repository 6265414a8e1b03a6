/* Works out, from the real stack, which shadow frames are still alive.
 *
 * It reads only stack that must be mapped: from the hook up to the return address of the function
 * that called it, and within a page of a known address. A frame may belong to a stack long gone. */
#include "runtime/stack.h"

#include "runtime/module.h"
#include "runtime/table.h"

#include <signal.h>

/* Compilers put no more than this between a function's start and its enter hook. */
#define PROLOGUE_LIMIT_BYTES 4096
#define SLOT_WORDS_LIMIT (1U << 17)

struct range {
    uintptr_t low, high;
};

static bool contains(struct range range, uintptr_t address)
{
    return address > range.low && address < range.high;
}

static struct range signal_stack(void)
{
    stack_t stack = { 0 };
    SYS(sigaltstack, NULL, &stack);
    if (stack.ss_flags & SS_DISABLE)
        return (struct range){ 0 };
    return (struct range){ (uintptr_t)stack.ss_sp, (uintptr_t)stack.ss_sp + stack.ss_size };
}

/* The lowest word in [from, limit) that holds `value`, or else the first at or past `limit`. */
static uintptr_t search(uintptr_t from, uintptr_t limit, uintptr_t value)
{
    while (from < limit && !arch_slot_holds(from, value))
        from += sizeof value;
    return from;
}

/* The frame of the function whose code `frame` was inlined into, or `frame` itself. */
static struct frame *host_of(struct frame *frame)
{
    while (frame[-1].call.sp == frame->call.sp && frame->call.sp != ABOVE_ALL_STACKS)
        frame--;
    return frame;
}

/* For a call that returns where the frames from `host` to `top` do: the parent if the call is
 * inlined among them, or NULL if it has a stack frame of its own. */
static struct frame *inlined_parent(struct frame *host, struct frame *top, const struct call *call)
{
    if (call->site == host->call.site || (call->site - call->function < PROLOGUE_LIMIT_BYTES &&
                                          stack_crosses_prologue(host->call.site, call)))
        return NULL;
    for (struct frame *frame = host + 1; frame <= top; frame++) {
        if (frame->call.site == call->site)
            return frame - 1;
    }
    return top;
}

static bool holds(uintptr_t slot, uintptr_t value)
{
    return slot && arch_slot_holds(slot, value);
}

static void learn_slot(const struct call *call, struct entry *entry, uintptr_t slot)
{
    size_t words = (slot - call->sp) / sizeof(uintptr_t);
    if (entry && words < SLOT_WORDS_LIMIT && call->site - call->function < PROLOGUE_LIMIT_BYTES) {
        entry->site_offset = (unsigned)(call->site - call->function);
        entry->slot_words = (unsigned)words;
    }
}

/* For a frame above the call's return address, which may all the same have been left. */
static bool was_left(const struct lane *lane, struct frame *host, const struct call *call,
                     uintptr_t slot)
{
    /* If one call instruction in the parent made both calls, `slot` holds only a stale copy. */
    if (host->call.call_site == call->call_site && host - 1 > lane->floor) {
        uintptr_t parent = host_of(host - 1)->call.function;
        if (parent != host->call.function && parent < call->call_site &&
            module_function_bounds(call->call_site - 1, &(uintptr_t){ 0 }) == parent)
            return true;
    }
    uintptr_t sp = host->call.sp, parent_sp = host[-1].call.sp;
    if (sp - slot >= PAGE_BYTES || parent_sp - sp >= PAGE_BYTES ||
        arch_is_called_from(parent_sp, sp, host->call.call_site))
        return false;
    /* Its return address has been overwritten, where it usually is or wherever it may be. */
    return stack_usual_slot(&host->call, table_probe(lane, host->call.function)) ==
               parent_sp - sizeof(uintptr_t) ||
           search(sp, parent_sp, host->call.call_site) >= parent_sp;
}

/* The search for a call's return address, which goes on as frames turn out to be dead. */
struct hunt {
    uintptr_t slot;
    bool found;
};

static void hunt_below(struct hunt *hunt, const struct frame *frame, const struct call *call,
                       struct entry *entry)
{
    if (hunt->found)
        return;
    /* The lowest copy is never past the true slot, so it is safe to read there next time. */
    hunt->slot = search(hunt->slot, frame->call.sp, call->call_site);
    hunt->found = hunt->slot < frame->call.sp;
    if (hunt->found)
        learn_slot(call, entry, hunt->slot);
}

/* A handler on a signal stack says nothing about the frames on the other stack. */
static bool is_on_signal_stack_above(struct lane *lane, const struct call *call, uintptr_t sp)
{
    struct range now = signal_stack();
    if (!contains(now, call->sp) || contains(now, sp))
        return false;
    lane->alt_low = now.low;
    lane->alt_high = now.high;
    return true;
}

static struct frame *find_parent(struct lane *lane, struct call *call, struct entry *entry,
                                 struct hunt *hunt)
{
    struct range seen = { lane->alt_low, lane->alt_high };
    struct frame *frame = lane->top;
    bool asked = false;
    for (struct frame *host; frame > lane->floor; frame = host - 1) {
        host = host_of(frame);
        uintptr_t sp = frame->call.sp;
        if (contains(seen, sp) && !contains(seen, call->sp))
            continue;

        hunt_below(hunt, frame, call, entry);
        struct frame *parent = NULL;
        if (frame->call.call_site == call->call_site && call->sp <= sp)
            parent = inlined_parent(host, frame, call);
        /* Below its host's stack pointer only after alloca, or with arguments still pushed. */
        if (parent && (call->sp == sp || hunt->slot >= sp)) {
            call->sp = sp;
            return parent;
        }
        if (hunt->slot < sp && !was_left(lane, host, call, hunt->slot))
            break;
        if (!asked && call->sp > sp) {
            asked = true;
            if (is_on_signal_stack_above(lane, call, sp))
                break;
        }
    }
    return frame;
}

struct frame *stack_find_parent(struct lane *lane, struct call *call, struct entry *entry,
                                uintptr_t *slot)
{
    uintptr_t bound = arch_caller_bound(call->sp, call->call_site);
    if (bound) {
        uintptr_t own = arch_return_slot(bound, call->sp);
        *slot = holds(own, call->call_site) ? own : 0;
        return find_parent(lane, call, entry, &(struct hunt){ bound, true });
    }
    uintptr_t usual = stack_usual_slot(call, entry);
    struct hunt hunt = { usual, true };
    if (!holds(usual, call->call_site))
        hunt = (struct hunt){ call->sp, false };
    struct frame *parent = find_parent(lane, call, entry, &hunt);
    *slot = hunt.found ? hunt.slot : 0;
    return parent;
}

struct frame *stack_find_caller(struct lane *lane, uintptr_t sp)
{
    /* As a call made there, from a place that no frame returns to. */
    struct hunt hunt = { sp - sizeof sp, true };
    return find_parent(lane, &(struct call){ .sp = hunt.slot }, NULL, &hunt);
}

struct frame *stack_match_exit(const struct lane *lane, const struct call *call)
{
    /* Frames below the hook are dead, except the one that tail-called it: the outermost. */
    struct frame *frame = lane->top, *below = NULL;
    for (; frame > lane->floor && frame->call.sp < call->sp; frame--) {
        if (frame->call.function == call->function)
            below = frame;
    }
    if (below && call->site == call->call_site)
        return below;
    for (; frame > lane->floor; frame--) {
        if (frame->call.function == call->function &&
            (!below || frame->call.call_site == call->call_site))
            return frame;
    }
    return below;
}

bool stack_interrupts(const struct lane *lane, const struct call *call, bool entering)
{
    uintptr_t hook_sp = lane->gate;
    struct range alternate = signal_stack();
    if (contains(alternate, call->sp) != contains(alternate, hook_sp))
        return contains(alternate, call->sp);
    uintptr_t limit = hook_sp - ARCH_SIGNAL_GAP_BYTES;
    if (!entering)
        return call->sp < limit;
    if (arch_caller_bound(call->sp, call->call_site) >= hook_sp - sizeof(uintptr_t))
        return false;
    uintptr_t usual = stack_usual_slot(call, table_probe(lane, call->function));
    return (holds(usual, call->call_site) ? usual : search(call->sp, limit, call->call_site)) <
           limit;
}
