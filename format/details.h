/* What a trace holds besides calls. The reader gives each detail at its place among the events. */
#pragma once

#include "format/arguments.h"
#include "format/layout.h"

/* One piece of device work, or a wait for it. Times are 0 where CUPTI gave none. */
struct work {
    uint64_t correlation; /* CUPTI's id, with the number of its wrap-arounds in the upper half */
    uint64_t start_ns, end_ns;
    uint32_t name; /* in the catalog, whose type says what kind of work this is */
    uint32_t device, context, stream;
    uint32_t graph; /* 0 unless it is a node of a graph */
    uint64_t graph_node;
    union {
        struct {
            uint32_t grid[3], block[3];
            uint32_t static_shared_bytes, dynamic_shared_bytes, registers, local_bytes;
            uint64_t local_total_bytes, completed_ns, queued_ns, submitted_ns;
        } kernel;
        struct {
            uint64_t bytes;
            uint32_t source_kind, destination_kind, source_device, destination_device;
        } copy;
        struct {
            uint64_t bytes;
            uint32_t value, memory_kind;
        } memset;
        struct {
            uint32_t event;
        } wait;
        struct {
            uint64_t address, bytes;
            bool is_free;
        } memory; /* the reader gives these as DETAIL_ALLOCATE and DETAIL_FREE */
    };
};

struct launched_work {
    const struct work *work;
    uint64_t serial;     /* tells the work apart within the run; from 1 */
    size_t launch_depth; /* of the call that launched it, at most; 0 if that is not known */
    bool is_early;       /* by the two clocks, it began before its launch */
};

enum detail_kind {
    /* Belongs to the innermost call, and comes directly before its last exit. */
    DETAIL_ARGUMENTS,
    /* On a thread: the innermost call launched it. On a device's track: it is the innermost call.
     * On a TRACK_SERVICE track: its launch is not known. */
    DETAIL_WORK,
    DETAIL_COUNTER, /* `name` has the value `number` from now on */
    DETAIL_GAUGE,   /* the same, as the sampler found it */
    DETAIL_CPU,
    DETAIL_FLOW_OUT, /* `name`, `id` */
    DETAIL_FLOW_IN,
    DETAIL_ALLOCATE, /* `name` is the place; the innermost call did it */
    DETAIL_FREE,
    DETAIL_STEP_END,    /* `step` */
    DETAIL_EPOCH_END,   /* `step.epoch` */
    DETAIL_STEP_BEGIN,  /* `step`: the call that TRACE_STEP names is about to begin */
    DETAIL_STEP_FIGURE, /* `figure` */
    DETAIL_KINDS
};

struct detail {
    enum detail_kind kind;
    uint64_t time_ns;
    uint32_t name; /* in the catalog */
    union {
        struct arguments arguments;
        struct launched_work work;
        double number;
        uint64_t id;
        /* Time used since the start. `name` is the thread's stage, or FUNCTION_UNKNOWN. */
        struct {
            enum cpu_owner owner;
            uint32_t tid;
            uint64_t user_ns, system_ns;
        } cpu;
        /* `order` grows from one use of an address to the next, whichever threads they are on. */
        struct {
            uint64_t address, bytes, order;
        } memory;
        struct {
            uint64_t number, epoch; /* both from 1 */
        } step;
        struct {
            enum step_figure which;
            uint64_t value;
        } figure;
    };
};

static inline bool detail_is_flow(const struct detail *detail)
{
    return detail->kind == DETAIL_FLOW_OUT || detail->kind == DETAIL_FLOW_IN;
}
