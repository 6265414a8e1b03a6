/* Works out, from the real stack, which shadow frames are still alive.
 *
 * It reads only stack that must be mapped: from the hook up to the return address of the function
 * that called it, and within a page of a known address. A frame may belong to a stack long gone. */
#include "runtime/stack.h"

#include "runtime/stream.h"

#include <signal.h>

/* Compilers put no more than this between a function's start and its enter hook. */
#define PROLOGUE_LIMIT_BYTES 4096

struct range {
    uintptr_t low, high;
};

static bool contains(struct range range, uintptr_t address)
{
    return address > range.low && address <= range.high;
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
    while (from < limit && *(const uintptr_t *)from != value)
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

/* For a frame above the call's return address, which may all the same have been left. */
static bool was_left(const struct frame *host, const struct call *call, uintptr_t slot)
{
    uintptr_t sp = host->call.sp, parent_sp = host[-1].call.sp;
    if (sp - slot >= PAGE_BYTES || parent_sp - sp >= PAGE_BYTES)
        return false;
    if (arch_return_address(parent_sp) != host->call.call_site)
        return search(sp, parent_sp, host->call.call_site) >= parent_sp;
    /* One call instruction in the parent made both calls, so `slot` held only a stale copy. */
    return host->call.call_site == call->call_site &&
           host_of((struct frame *)host - 1)->call.function != host->call.function;
}

/* Searches on from `slot` for the call's return address, no further than `limit`. */
static uintptr_t find_slot(const struct call *call, struct entry *entry, uintptr_t slot,
                           uintptr_t limit)
{
    uintptr_t usual = call->sp + entry->slot_words * sizeof(uintptr_t);
    if (usual >= slot && usual < limit && *(const uintptr_t *)usual == call->call_site)
        return usual;
    slot = search(slot, limit, call->call_site);
    size_t words = (slot - call->sp) / sizeof(uintptr_t);
    /* Only a prologue has the same frame every time. */
    if (slot < limit && words <= UINT16_MAX && call->site - call->function < PROLOGUE_LIMIT_BYTES)
        entry->slot_words = (uint16_t)words;
    return slot;
}

static struct frame *find_parent(struct lane *lane, struct call *call, struct entry *entry)
{
    struct range seen = { lane->alt_low, lane->alt_high };
    struct frame *frame = lane->top;
    uintptr_t slot = call->sp;
    bool asked = false;
    for (struct frame *host; frame > lane->floor; frame = host - 1) {
        host = host_of(frame);
        uintptr_t sp = frame->call.sp;
        if (contains(seen, sp) != contains(seen, call->sp)) {
            if (contains(seen, sp))
                continue;
            if (contains(signal_stack(), call->sp))
                break;
        }
        if (stack_is_direct_child(frame, call))
            break;

        slot = find_slot(call, entry, slot, sp);
        struct frame *parent = NULL;
        if (frame->call.call_site == call->call_site && call->sp <= sp)
            parent = inlined_parent(host, frame, call);
        /* Below its host's stack pointer only after alloca, or with arguments still pushed. */
        if (parent && (call->sp == sp || slot >= sp)) {
            call->sp = sp;
            return parent;
        }
        if (slot < sp && !was_left(host, call, slot))
            break;

        /* A handler on a signal stack says nothing about the frames on the other stack. */
        if (!asked && call->sp > sp) {
            asked = true;
            struct range now = signal_stack();
            if (contains(now, call->sp) && !contains(now, sp)) {
                lane->alt_low = now.low;
                lane->alt_high = now.high;
                break;
            }
        }
    }
    return frame;
}

void stack_repair(struct lane *lane, struct call *call, struct entry *entry)
{
    struct frame *parent = find_parent(lane, call, entry);
    if (parent != lane->top)
        stack_unwind(lane, parent, parent < lane->written ? stream_now(lane) : 0);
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

bool stack_interrupts(uintptr_t hook_sp, const struct call *call, bool entering)
{
    struct range alternate = signal_stack();
    if (contains(alternate, call->sp) != contains(alternate, hook_sp))
        return contains(alternate, call->sp);
    uintptr_t limit = hook_sp - ARCH_SIGNAL_GAP_BYTES;
    return (entering ? search(call->sp, limit, call->call_site) : call->sp) < limit;
}
