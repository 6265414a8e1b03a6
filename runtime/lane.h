/* A lane records one call stack: a thread's, a fiber's, or that of signal handlers which landed
 * inside a hook. It has a shadow stack, a table of the functions it has seen, and a stream of
 * events. When its owner ends, the next one takes it over and starts a new track in the stream. */
#pragma once

#include "format/layout.h"
#include "runtime/clock.h"

/* What a hook knows about a call. */
struct call {
    uintptr_t function;
    uintptr_t call_site; /* the function's return address */
    uintptr_t site;      /* the hook's return address */
    uintptr_t sp;        /* at the hook's call; in a frame, the same for all calls inlined there */
};

struct frame {
    struct call call;
    uint32_t *mirror; /* its cell in the mirror */
    bool needs_room;  /* stack_make_room must come before a call takes this frame */
    /* The rest is set once the frame is written. */
    bool quiet;
    uint32_t id;
    uint64_t start_ticks; /* 0 unless the call is timed and began on this lane */
    uintptr_t slot;       /* where its return address is; 0 if that is not known */
} __attribute__((aligned(64)));

/* Marks in an entry's key, so that one comparison finds a function that is known and quiet. */
#define ENTRY_TIMED (1ULL << 62)
#define ENTRY_IN_DOUBT (1ULL << 63) /* a module was unloaded since the entry was checked */

struct entry {
    uintptr_t key;               /* the function's address, and marks; 0 in a free slot */
    struct ledger_entry *ledger; /* NULL until this lane defines the function or makes it quiet */
    uint32_t id;
    bool cheap_elsewhere : 1;
    bool unloadable : 1;
    bool watched : 1; /* TRACE_SNAPSHOT names it */
    /* At the hook this far into the function, its return address is so many words above `sp`. */
    unsigned site_offset : 12;
    unsigned slot_words : 17;
    /* The evidence for or against being quiet, since the last verdict. */
    uint32_t calls; /* timed: how many; quiet: the running total at that verdict */
    uint32_t spent_ticks;
};

static inline bool entry_is_quiet(const struct entry *entry)
{
    return entry->key && !(entry->key & ENTRY_TIMED);
}

struct ring_slot;

/* Not busy, yet matching no tick: the next hook takes the general path. */
#define GATE_STALE 1

struct lane {
    /* `seen_tick` between hooks, and the hook's stack pointer during one. So one comparison with
     * the tick catches a new tick, re-entry, a new thread, a forked child and a stopped trace. */
    uintptr_t gate;
    uintptr_t seen_tick;
    struct frame *top;
    struct frame *written; /* frames up to here have events; those above are in the mirror */
    struct entry *table;
    uintptr_t table_mask; /* in bytes */
    uint16_t *next;
    uint16_t *hook_limit; /* hooks append events below this; NULL if they must leave that to us */
    uint64_t last_ticks;
    bool weighs_calls; /* the runtime itself needs the durations of timed calls */

    /* frames[0] is no call: its `sp` lies above every stack. */
    struct frame *frames, *frames_end;
    struct frame *floor; /* frames up to here are a copy of the lane that a signal interrupted */
    uintptr_t alt_low, alt_high; /* the signal stack, once a frame was seen on it */
    uint64_t jump_ticks; /* when a jump was announced, until the next hook has found its target */
    size_t table_used;

    uint16_t *limit, *block_end;
    struct block *block, *previous_block;
    struct ring_slot *slot, *previous_slot;
    struct anchor anchor;
    struct ledger_entry *ledger_next, *ledger_end;
    size_t ledger_bytes;
    struct lane_state *state;

    uint64_t seen_stamp; /* samples have accounted for the time up to here */
    uint64_t seen_at;
    uint64_t random;
    bool has_quiet;

    uint32_t number;
    uint32_t generation;
    uint32_t unloads_seen;
    enum track_kind kind;
    uint64_t serial;
    int tid;
    unsigned long pthread;
    char announced_name[THREAD_NAME_BYTES];
    struct lane *side;
    uint16_t discard[64]; /* takes the events once no block can be had */
};

/* Where the calling thread's hooks look first. Never NULL. */
extern EXPORTED THREAD_LOCAL struct lane *fntrace_lane;
/* Stands in until a thread has a lane. Its gate matches no tick, and nobody writes to it. */
extern struct lane lane_none;

static inline bool lane_is_busy(const struct lane *lane)
{
    return lane->gate % 2 == 0;
}

/* Orders a hook's stores against a signal handler on the same thread. */
static inline void lane_fence(void)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline void lane_enter(struct lane *lane, uintptr_t sp)
{
    lane->gate = sp;
    lane_fence();
}

/* If a handler has seen a later tick meanwhile, the next hook only takes the general path. */
static inline void lane_leave_at(struct lane *lane, uintptr_t tick)
{
    lane_fence();
    lane->gate = tick;
}

static inline void lane_leave(struct lane *lane)
{
    lane_leave_at(lane, lane->seen_tick);
}

/* False once the recording has stopped, and for a lane that a child has not yet taken over. */
bool lane_is_recording(const struct lane *lane);

/* Forgets the parent's lanes, in a forked child. */
void lanes_reset(void);
/* Finds or makes a lane and starts a track in it. NULL if the recording had to stop. */
struct lane *lane_open(enum track_kind kind);
/* Moves a lane that a forked child inherited into the child's file, with its open calls. */
bool lane_inherit(struct lane *lane);
/* Repairs a lane whose hook a signal handler jumped out of. */
void lane_recover(struct lane *lane);
/* Brings the stream up to date, as the owner nears its end; more hooks may follow. */
void lane_settle(struct lane *lane, bool unwind);
/* Lets another thread take the lane over once its own is gone. */
void lane_retire(struct lane *lane);
/* Ends the track of a lane that nothing runs on any more, and frees the lane. */
void lane_close(struct lane *lane);
/* Returns the lanes that have an owner, one a call, and then NULL. `cursor` starts at 0. */
struct lane *lanes_next(uint32_t *cursor);
