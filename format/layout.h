/* The bytes of a trace file, shared by the runtime that writes them and the reader.
 * docs/format.md is the specification. Fixed-width fields are little-endian. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FORMAT_NAME "fntrace"
#define FORMAT_VERSION 1
#define TRACE_SUFFIX ".fntrace"

/* Every top-level object starts at a multiple of this; zero bytes fill the gaps. */
#define OBJECT_ALIGN 8
/* A record is the msgpack array [size, kind, fields, checksum, true]; both numbers are uint32. */
#define RECORD_LEAD 0x95
#define RECORD_HEAD_BYTES 6
#define RECORD_TAIL_BYTES 6
#define BLOCK_LEAD 0xc6

/* The runtime claims this much for the header and what follows it. */
#define FIRST_CLAIM_BYTES (16U << 10)

#define DEPTH_LIMIT (1U << 22)
/* A test builds the runtime with these two set low. */
#ifndef FUNCTION_LIMIT
#define FUNCTION_LIMIT (1U << 24)
#endif
#ifndef LANE_LIMIT
#define LANE_LIMIT (1U << 20)
#endif
#define EVENT_BLOCK_LIMIT_BYTES (256U << 10)

enum block_kind {
    BLOCK_UNREADY = 0,
    BLOCK_STATUS = 'S',
    BLOCK_LANE = 'L',
    BLOCK_LEDGER = 'F',
    BLOCK_EVENTS = 'E',
    BLOCK_PACKED = 'Z',
};

/* The checksum covers the first `bytes` of the body. One store replaces both. */
union checkpoint {
    uint64_t word;
    struct {
        uint32_t bytes;
        uint32_t checksum;
    };
};

/* A msgpack bin32, whose payload starts at `kind`. The body follows this header. */
struct block {
    union {
        uint64_t frame;
        struct __attribute__((packed)) {
            uint8_t lead;
            uint32_t payload_bytes_be;
            uint8_t kind;
            char mark[2];
        };
    };
    uint32_t lane;
    uint32_t sequence;
    union checkpoint checkpoint;
};

#define BLOCK_PREFIX_BYTES 5

static inline uint64_t block_frame(size_t size_bytes, enum block_kind kind)
{
    return (struct block){
        .lead = BLOCK_LEAD,
        .payload_bytes_be = __builtin_bswap32((uint32_t)(size_bytes - BLOCK_PREFIX_BYTES)),
        .kind = (uint8_t)kind,
        .mark = { 'f', 't' },
    }
        .frame;
}

static inline size_t block_size(const struct block *block)
{
    return (size_t)__builtin_bswap32(block->payload_bytes_be) + BLOCK_PREFIX_BYTES;
}

static inline size_t align_up(size_t value, size_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

/* A time that is set once, in place. `inverse` is stored first and vouches for `ns`. */
struct moment {
    uint64_t ns;
    uint64_t inverse;
};

static inline void moment_set(struct moment *moment, uint64_t ns)
{
    moment->inverse = ~ns;
    __atomic_store_n(&moment->ns, ns, __ATOMIC_RELEASE);
}

enum stop_reason {
    STOP_NONE,
    STOP_MAX_SIZE,
    STOP_FREE_SPACE,
    STOP_FILE_LIMIT,
    STOP_WRITE_FAILED,
    STOP_NO_MEMORY,
    STOP_TOO_DEEP,
    STOP_TOO_MANY_FUNCTIONS,
    STOP_TOO_MANY_LANES,
    STOP_REASONS
};

static inline const char *stop_reason_text(uint32_t reason)
{
    static const char *const texts[STOP_REASONS] = {
        [STOP_MAX_SIZE] = "the trace reached TRACE_MAX_SIZE (TRACE_RING keeps the newest events)",
        [STOP_FREE_SPACE] = "the trace took half the free space (TRACE_RING keeps the newest "
                            "events; TRACE_MAX_SIZE moves the limit)",
        [STOP_FILE_LIMIT] = "the trace reached the file size limit (RLIMIT_FSIZE, ulimit -f)",
        [STOP_WRITE_FAILED] = "the trace could not be written",
        [STOP_NO_MEMORY] = "the runtime could not map memory",
        [STOP_TOO_DEEP] = "the call stack passed the limit of 4,194,304 frames",
        [STOP_TOO_MANY_FUNCTIONS] = "the program passed the limit of 16,777,216 functions",
        [STOP_TOO_MANY_LANES] = "the program passed the limit of 1,048,576 live threads and fibers",
    };
    return reason && reason < STOP_REASONS ? texts[reason] : "the cause is not known";
}

enum request_part {
    REQUEST_PAUSE = 1,
    REQUEST_RESUME = 2,
    REQUEST_FILTER = 4,
    REQUEST_LEVEL = 8,
};

/* The file's owner asks the program for a change: it fills this in, adds one to `asked`, and wakes
 * that word as a futex. The program copies `asked` to `served` when it has complied. */
struct request {
    uint64_t filter;
    uint32_t level, parts, asked, served;
};

enum unwatched_cause { UNWATCHED_SECCOMP = 4096, UNWATCHED_NO_ROOM, UNWATCHED_TOO_BUSY };

/* As `paused`, in place of 1. */
#define PAUSED_BY_PROGRAM 2

enum patch_effect {
    PATCHED_BEFORE = 1, /* hooks were patched out until a start, so open calls may be missing */
    PATCHED_DURING = 2, /* some still are, and their calls are not counted */
};

/* Body of the one BLOCK_STATUS. */
struct status {
    uint64_t size_bytes; /* the file is at least this long unless it was cut */
    struct moment exited;
    struct moment stopped;
    uint32_t stop_reason;
    uint32_t stop_errno;
    uint64_t hold_until_ns; /* a snapshot asks the ring to keep its blocks until then */
    uint32_t ticker_errno;  /* why no tick thread could start, so that every call is timed */
    uint32_t snapshots_refused;
    uint32_t lost_hooks;
    uint32_t lanes; /* that many have a BLOCK_LANE */
    struct request request;
    uint64_t filter, filter_ever; /* the present mask, and every bit that it has had */
    uint32_t level, paused, pauses;
    uint32_t lost_scopes;
    uint64_t dropped_work, untimed_work;
    uint32_t work_lane; /* 1 more than the number of the lane that holds OP_WORK; or 0 */
    uint32_t sampler_failed;
    uint32_t switch_lane; /* as `work_lane`, for OP_SWITCHES */
    uint32_t switch_overflows;
    uint64_t lost_switches;
    uint32_t unwatched_threads;
    uint32_t unwatched_cause; /* of the last: an error number, or enum unwatched_cause */
    uint32_t patched;         /* bits of enum patch_effect */
};

/* A function id with this bit is a call that rules or the filter leave out. */
#define FUNCTION_HIDDEN (1U << 31)
#define NAME_LIMIT (1U << 18)
#define MIRROR_FRAMES 256
#define THREAD_NAME_BYTES 16

/* Body of a BLOCK_LANE: what a lane's events do not say yet. */
struct lane_state {
    uint32_t blocks;
    uint32_t settled; /* the events hold every count, so the ledger's counters add nothing */
    struct moment mirror_open;
    char name[THREAD_NAME_BYTES];
    /* Open quiet calls that have no event: depth d is at d % MIRROR_FRAMES. */
    uint32_t mirror[MIRROR_FRAMES];
};

/* `due - left` quiet calls have been made, modulo 2^32. */
union counter {
    uint64_t word;
    struct {
        uint32_t left;
        uint32_t due;
    };
};

#define COUNT_PERIOD_LIMIT 16384

/* Element of a BLOCK_LEDGER: defines a function and counts its quiet calls on one lane. */
struct ledger_entry {
    uint64_t offset;
    uint32_t module;
    uint32_t function; /* stored last; 0 marks an unused entry */
    union counter counter;
    uint32_t reported;
    uint32_t check;
};

static inline uint32_t ledger_check(uint64_t offset, uint32_t module, uint32_t function)
{
    return ~((uint32_t)offset ^ (uint32_t)(offset >> 32) ^ module ^ function);
}

/* Events are 16-bit words. Short forms hold the ticks since the last event:
 *     ticks:15 1                  exit
 *     ticks:14 10, function:16    enter
 *     words:8 op:6 00, operands   any other event, as varints; `words` includes this one */
#define SHORT_EXIT_TICKS (1U << 15)
#define SHORT_ENTER_TICKS (1U << 14)
#define SHORT_ENTER_FUNCTIONS (1U << 16)
#define RATE_SHIFT 32

static inline uint16_t short_exit(uint64_t ticks)
{
    return (uint16_t)(ticks * 2 + 1);
}

static inline uint32_t short_enter(uint64_t ticks, uint32_t function)
{
    return (uint32_t)ticks * 4 + 2 + (function << 16);
}

enum op {
    OP_CLOCK = 1,   /* ns, ns per tick << RATE_SHIFT */
    OP_TRACK,       /* kind, serial, tid, name (two operands of 8 bytes) */
    OP_STACK,       /* depth, listed, open scopes: `listed` OP_FRAME follow, outermost first */
    OP_FRAME,       /* function, quiet */
    OP_ENTER,       /* ticks, function */
    OP_ENTER_QUIET, /* ticks, function */
    OP_EXIT,        /* ticks */
    OP_UNWIND,      /* ticks */
    OP_SAMPLE,      /* weight in ticks */
    OP_COUNT,       /* function, calls, running total: the innermost open call was the last */
    OP_TALLY,       /* function, calls, running total: path unknown */
    OP_STALL,       /* ticks, length in ticks: the tick was late until now */
    OP_WAIT,        /* ticks */
    OP_CUT,         /* the open calls and scopes are no longer recorded */
    OP_TEXT,        /* bytes, not operands: the name or the value in the next event */
    OP_OPEN_SCOPE,  /* name, bound, depth of calls: the innermost ones come before an OP_STACK */
    OP_SCOPE,       /* ticks, name, may outlast its function */
    OP_SCOPE_END,   /* ticks, scopes above it, left by a jump, a CUDA call's result */
    OP_ARGUMENT,    /* key, type, value, 1 + scopes above its own; or 0 for the next event */
    OP_CUDA_CALL,   /* ticks, name, correlation: a scope; with no name, only a launch's place */
    OP_MARK,        /* ticks, name */
    OP_ACTIVITY,    /* ticks, name, id: it begins; with no name, it ends */
    OP_SPAN,        /* ticks, name, track, start ns, length ns */
    OP_COUNTER,     /* ticks, name, a double with its bytes reversed, sampled */
    OP_FLOW,        /* ticks, name, id, is the consumer */
    OP_ALLOCATE,    /* ticks, place, address, order, bytes */
    OP_FREE,        /* ticks, place, address, order */
    OP_STEP,        /* ticks, enum step_edge, step, epoch */
    OP_FIGURE,      /* ticks, enum step_figure, value */
    OP_CPU,         /* ticks, stage, enum cpu_owner, tid, user us, system us */
    OP_WORK,        /* enum work_operand */
    OP_SWITCHES,    /* enum switches_operand */
    OP_DELAY,       /* ticks, length in ticks: the runtime itself held the thread until now */
    OP_PROBE,       /* function, timed; ticks of a plain, ballasted, delayed and empty window */
    OP_SKIPPED,     /* calls: so many were left out, the last of them here */
    OPS
};

/* Reversed, a round number makes a short varint. */
static inline uint64_t real_operand(double value)
{
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return __builtin_bswap64(bits);
}

/* In the `number` of a CUDA call's name, above its callback id: it should give a device work. */
#define CUDA_CALL_LAUNCHES (1U << 31)
#define CUDA_CALL_ID_BITS (CUDA_CALL_LAUNCHES - 1)

#define RESIDENT_NAME "resident bytes"

enum step_edge { EDGE_STEP_END, EDGE_EPOCH_END, EDGE_STEP_BEGIN, STEP_EDGES };

/* The type of the name says what follows WORK_DETAILS; docs/format.md lists that. */
enum work_operand {
    WORK_NAME,
    WORK_CORRELATION,
    WORK_START_NS,
    WORK_LENGTH_NS,
    WORK_DEVICE,
    WORK_CONTEXT,
    WORK_STREAM,
    WORK_GRAPH,
    WORK_GRAPH_NODE,
    WORK_DETAILS,
    WORK_OPERAND_LIMIT = WORK_DETAILS + 14
};

enum thread_state { THREAD_RUNNING = 1, THREAD_BLOCKED, THREAD_PREEMPTED, THREAD_UNKNOWN };
#define THREAD_STATE_BITS 3

/* From SWITCHES_FIRST on, each is a change: ns since the last << THREAD_STATE_BITS | new state. */
enum switches_operand { SWITCHES_TID, SWITCHES_NS, SWITCHES_FIRST, SWITCHES_OPERAND_LIMIT = 34 };

#define OP_OPERAND_LIMIT 6
/* OP_TEXT, OP_WORK and OP_SWITCHES fit in the second, and any other event in the first. */
#define EVENT_LIMIT_WORDS 32
#define LONG_EVENT_LIMIT_WORDS 255
#define TEXT_LIMIT_BYTES 500

enum track_kind {
    TRACK_THREAD,
    TRACK_FIBER,
    TRACK_SIGNAL,
    TRACK_SERVICE, /* no calls: the sampler's or CUPTI's records */
    /* The reader makes these. Calls that overlap go on further tracks of the same name. */
    TRACK_ACTIVITY,
    TRACK_USER,
    TRACK_DEVICE,
    TRACK_OFF_CPU, /* a timeline's, directly after its thread */
    TRACK_KINDS
};

/* What a name stands for. */
enum name_type {
    NAME_FUNCTION,
    NAME_SCOPE,
    NAME_NVTX, /* a range */
    NAME_CUDA_CALL,
    NAME_MARK, /* a call of no length */
    NAME_ACTIVITY,
    NAME_SPAN, /* on a user's track */
    NAME_KERNEL,
    NAME_COPY,
    NAME_MEMSET,
    NAME_WAIT,     /* for a stream, an event or a device */
    NAME_OVERHEAD, /* CUPTI's or the driver's own work */
    NAME_PLACE,    /* of memory */
    NAME_LABEL,    /* of a counter, a flow, a stage, a track or an argument */
    NAME_TYPES
};

static inline const char *name_type_text(enum name_type type)
{
    static const char *const texts[NAME_TYPES] = {
        "function", "scope", "nvtx",   "cuda-api", "mark",     "activity", "span",
        "kernel",   "copy",  "memset", "wait",     "overhead", "place",    "label",
    };
    return texts[type];
}

enum value_type {
    VALUE_NULL,
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_REAL,
    VALUE_BOOL,
    VALUE_TEXT,
    VALUE_TYPES
};

enum cpu_owner { CPU_MACHINE, CPU_PROCESS, CPU_THREAD, CPU_OWNERS };

enum step_figure {
    FIGURE_BATCH_NS,
    FIGURE_PIPELINE_NS,
    FIGURE_PUSH_NS,
    FIGURE_QUEUE_SIZE,
    FIGURE_QUEUE_CAPACITY,
    STEP_FIGURES
};

/* In place of a device, a stream or an event. */
#define WORK_NONE UINT32_MAX

/* The numbers are CUPTI's. */
static inline const char *memory_kind_text(uint32_t kind)
{
    static const char *const texts[] = { "unknown", "pageable", "pinned",        "device",
                                         "array",   "managed",  "device static", "managed static" };
    return texts[kind < sizeof texts / sizeof *texts ? kind : 0];
}

#define PROBE_WINDOW_CALLS 128

/* A quiet call at least this long has an event, unless a stall is reported. */
#define SLOW_CALL_NS 1000000
/* A delay at least this long is on the timeline. */
#define LONG_DELAY_NS 100000
/* How long the ring waits for a snapshot that never reports back. */
#define SNAPSHOT_HOLD_NS 30000000000ULL
