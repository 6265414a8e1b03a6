/* Maps addresses to fibers with a radix tree of pages, which hooks read without a lock. */
#include "runtime/fiber.h"

#include "runtime/pool.h"
#include "runtime/session.h"
#include "runtime/thread.h"

#include <linux/futex.h>

#define NODE_BITS 9
#define NODE_SLOTS (1U << NODE_BITS)
#define TREE_LEVELS 5

struct fiber {
    uintptr_t low, high;
    /* makecontext's return address stays on the stack until the fiber ends or is overwritten. */
    const uintptr_t *return_slot;
    uintptr_t return_address;
    struct lane *lane;
};

bool fibers_exist;

static void *root[NODE_SLOTS];
static THREAD_LOCAL const struct fiber *last_checked;

/* The slot of a page holds the fiber that has the page's last byte. */
static void **page_slot(uintptr_t page, bool create)
{
    void **node = root;
    for (int level = TREE_LEVELS - 1; level > 0; level--) {
        void **slot = &node[(page >> (level * NODE_BITS)) % NODE_SLOTS], *child = LOAD(*slot);
        if (!child) {
            void *fresh = create ? memory_take(sizeof root) : NULL;
            if (!fresh)
                return NULL;
            if (SWAP_IF(*slot, child, fresh))
                child = fresh;
        }
        node = child;
    }
    return &node[page % NODE_SLOTS];
}

static struct fiber *fiber_of_page(uintptr_t page)
{
    void **slot = page_slot(page, false);
    return slot ? LOAD(*slot) : NULL;
}

static void close_lane(struct fiber *fiber)
{
    struct lane *lane = __atomic_exchange_n(&fiber->lane, NULL, __ATOMIC_SEQ_CST);
    if (lane)
        lane_close(lane);
}

static void end(struct fiber *fiber)
{
    STORE(fiber->return_address, 0);
    close_lane(fiber);
}

void fiber_add(const ucontext_t *context)
{
    if (!session_is_enabled())
        return;
    SHIELDED;
    uintptr_t low = (uintptr_t)context->uc_stack.ss_sp, high = low + context->uc_stack.ss_size;
    struct fiber *fiber = fiber_of_page(low / PAGE_BYTES);
    if (!fiber || fiber->low != low || fiber->high != high)
        fiber = memory_take(sizeof *fiber);
    if (!fiber)
        return;
    end(fiber);
    fiber->low = low;
    fiber->high = high;
    fiber->return_slot = arch_context_return_slot(context);
    STORE(fiber->return_address, *fiber->return_slot);

    for (uintptr_t page = low / PAGE_BYTES; page < high / PAGE_BYTES; page++) {
        void **slot = page_slot(page, true);
        struct fiber *old = slot ? __atomic_exchange_n(slot, fiber, __ATOMIC_SEQ_CST) : NULL;
        /* A fiber may keep another's stack among its own locals, and then lives on around it. */
        if (old && old != fiber && (uintptr_t)old->return_slot - low < high - low)
            end(old);
    }
    STORE(fibers_exist, true);
}

static bool is_alive(struct fiber *fiber)
{
    uintptr_t address = LOAD(fiber->return_address);
    if (!address)
        return false;
    /* The stack may have been unmapped in part. This requeues nothing, and compares safely. */
    if (fiber != last_checked && SYS(futex, fiber->return_slot, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0,
                                     fiber->return_slot, (uint32_t)address) != 0)
        return false;
    last_checked = fiber;
    return *fiber->return_slot == address;
}

struct fiber *fiber_at(uintptr_t sp)
{
    for (uintptr_t back = 0; back < 2; back++) {
        struct fiber *fiber = fiber_of_page(sp / PAGE_BYTES - back);
        if (fiber && sp >= fiber->low && sp < fiber->high && is_alive(fiber))
            return fiber;
    }
    return NULL;
}

struct lane *fiber_lane(struct fiber *fiber)
{
    if (likely(fiber->lane))
        return fiber->lane;
    SHIELDED;
    if (!fiber->lane)
        fiber->lane = lane_open(TRACK_FIBER);
    return fiber->lane;
}

void fiber_note_return(struct fiber *fiber, uintptr_t call_site)
{
    /* The stack stays known: this may be a call inlined into an uninstrumented entry function. */
    if (call_site == fiber->return_address)
        close_lane(fiber);
}

void fiber_switch(struct fntrace_fiber *fiber)
{
    if (fiber && !fiber->opaque && session_wants_calls())
        fiber->opaque = lane_open(TRACK_FIBER);
    fntrace_lane = fiber && fiber->opaque ? fiber->opaque : thread_own_lane();
}

void fiber_end(struct fntrace_fiber *fiber)
{
    struct lane *lane = fiber->opaque;
    fiber->opaque = NULL;
    if (fntrace_lane == lane)
        fntrace_lane = thread_own_lane();
    if (lane)
        lane_close(lane);
}
