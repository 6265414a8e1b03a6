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

/* What becomes of the calls that a frame makes. From CONTEXT_OUTSIDE on, they are left out. */
enum context {
    CONTEXT_PLAIN,   /* each follows its own rule */
    CONTEXT_TIMED,   /* they are timed, unless a rule of their own leaves them out */
    CONTEXT_OUTSIDE, /* but for the functions that an `only` rule names */
    CONTEXT_WAITING, /* but the function that TRACE_STEP names is counted */
    CONTEXT_HIDDEN,
};

/* Why a call that takes a frame cannot take the shortest path. */
enum detour {
    DETOUR_ROOM = 1,    /* stack_make_room must come first */
    DETOUR_CONTEXT = 2, /* this frame or the one before may have a context that is not plain */
    DETOUR_DEPTH = 4,   /* a rule limits the depth */
};

struct frame {
    struct call call;
    uint32_t *mirror; /* its cell in the mirror */
    uint8_t detour, context;
    /* The rest is set once the frame is written. */
    bool quiet;
    uint32_t id;
    uint64_t start_ticks; /* 0 unless the call is timed and began on this lane */
    uintptr_t slot;       /* where its return address is; 0 if that is not known */
} __attribute__((aligned(64)));

/* Marks in an entry's key, so that one comparison finds a function that is known and quiet. */
#define ENTRY_TIMED (1ULL << 62)
#define ENTRY_IN_DOUBT (1ULL << 63) /* a module was unloaded since the entry was checked */

/* Marks in an id, beside FUNCTION_HIDDEN: no rule of the function's own leaves it out. */
#define HIDDEN_BY_DEFAULT (1U << 30)
#define ID_BITS (HIDDEN_BY_DEFAULT - 1)

struct ruling {
    uint8_t context;
    bool opens;   /* an `only` rule names it */
    bool is_step; /* TRACE_STEP names it */
    bool watched; /* TRACE_SNAPSHOT names it */
};

struct entry {
    uintptr_t key;               /* the function's address, and marks; 0 in a free slot */
    struct ledger_entry *ledger; /* NULL until this lane defines the function or makes it quiet */
    uint32_t id;
    bool cheap_elsewhere : 1;
    bool unloadable : 1;
    bool ruled : 1; /* it has a ruling, and is never quiet */
    /* At the hook this far into the function, its return address is so many words above `sp`. */
    unsigned site_offset : 12;
    unsigned slot_words : 17;
    /* The evidence for or against being quiet, since the last verdict. */
    union {
        uint32_t calls; /* timed: how many; quiet: the running total at that verdict */
        struct ruling ruling;
    };
    uint32_t spent_ticks;
};

static inline bool entry_is_quiet(const struct entry *entry)
{
    return entry->key && !(entry->key & ENTRY_TIMED) && !(entry->id & FUNCTION_HIDDEN);
}

static inline struct ruling entry_ruling(const struct entry *entry)
{
    return unlikely(entry && entry->ruled) ? entry->ruling : (struct ruling){ 0 };
}

#define SCOPE_TEXT_BYTES 32

/* An open scope. These have a stack of their own, since they need not nest with calls. */
struct scope {
    uint64_t token;
    const struct name *name;
    /* The frame of the function that it must end in, what that returns to, and where it began. */
    const uintptr_t *frame;
    uintptr_t frame_return, site;
    uint32_t depth; /* of calls, as it began */
    bool is_bound, is_stray, is_watched, is_step;
    uint64_t start_ticks, mirror_id;
    char text[SCOPE_TEXT_BYTES]; /* the start of a name that was built */
};

/* What follows each call in a window of a probe. */
enum probe_work { WORK_NOTHING, WORK_BALLAST, WORK_DELAY, WORK_SURVEY };

/* See probe.h. */
struct probe {
    bool is_running, is_timed;
    uint8_t work, windows;
    int32_t left; /* calls, until the window ends */
    struct entry ballast;
    struct ledger_entry counter; /* the ballast's */
    uint32_t id;
    uint8_t offers[2];  /* of quiet and of timed calls, up to a limit */
    uint64_t met;       /* a bit for the hash of each function in the survey */
    uint64_t marks[10]; /* where the windows begin and end */
};

struct literal;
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
    /* Where the shortest path looks: in the table or, during a probe, at the ballast's entry. */
    struct entry *quick_table;
    uintptr_t quick_mask;
    uint16_t *next;
    uint16_t *hook_limit; /* hooks append events below this; NULL if they must leave that to us */
    uint64_t last_ticks;
    bool weighs_calls; /* the runtime itself needs the durations of timed calls */
    bool paused;
    uint32_t depth_limit;

    /* frames[0] is no call: its `sp` lies above every stack. */
    struct frame *frames, *frames_end;
    struct entry *table;
    uintptr_t table_mask; /* in bytes */
    struct probe probe;
    struct frame *floor; /* frames up to here are a copy of the lane that a signal interrupted */
    uintptr_t alt_low, alt_high; /* the signal stack, once a frame was seen on it */
    uint64_t jump_ticks; /* when a jump was announced, until the next hook has found its target */
    size_t table_used;

    uint16_t *limit, *block_end;
    struct block *block, *previous_block;
    struct ring_slot *slot, *previous_slot;
    struct anchor anchor;
    uint64_t delay_ticks, delay_end_ticks; /* a delay that has no event yet */
    struct ledger_entry *ledger_next, *ledger_end;
    size_t ledger_bytes;
    struct lane_state *state;

    struct scope *scopes; /* an array that has been outgrown stays mapped, for other threads */
    uint32_t scope_count, scope_capacity, loose_scopes;
    bool has_strays; /* some scopes were ended on other threads */
    uint64_t last_token;
    struct literal *literals;
    /* Functions that are left out take the path of quiet ones, and all count here. */
    struct ledger_entry uncounted;

    uint64_t seen_stamp; /* samples have accounted for the time up to here */
    uint64_t seen_at;
    uint64_t random;
    bool has_quiet;

    uint32_t number;
    uint32_t generation;
    uint32_t unloads_seen, news_seen, changes_seen;
    enum track_kind kind;
    uint64_t serial;
    int tid;
    unsigned long pthread;
    char announced_name[THREAD_NAME_BYTES];
    struct lane *side;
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
/* A lane that has never had another track, and that is never handed on. */
struct lane *lane_create_service(void);
/* NULL if there is none of that number. */
struct lane *lane_numbered(uint32_t number);
/* Moves a lane into the present file, a forked child's or a new one, with its open calls. */
bool lane_inherit(struct lane *lane);
/* Repairs a lane whose hook a signal handler jumped out of. */
void lane_recover(struct lane *lane);
/* Brings the stream up to date, as the owner nears its end; more hooks may follow. */
void lane_settle(struct lane *lane, bool unwind);
/* Lets another thread take the lane over once its own is gone. */
void lane_retire(struct lane *lane);
/* Ends the track of a lane that nothing runs on any more, and frees the lane. */
void lane_close(struct lane *lane);
/* As the file ends: gives a checksum to the last events of the lanes that nothing runs on. */
void lanes_checkpoint_ended(void);
/* Returns the lanes that have an owner, one a call, and then NULL. `cursor` starts at 0. */
struct lane *lanes_next(uint32_t *cursor);
