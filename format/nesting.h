/* The reader's call stack for one track, and the batch of events that it hands to a sink. */
#pragma once

#include "format/reader.h"

#define BATCH_EVENTS 1024

struct open_call {
    uint32_t function;
    uint32_t flags;
};

struct nesting {
    struct sink *sink;
    struct event *next;
    struct open_call *calls;
    size_t depth, capacity;
    /* A block lists only so much of a deep stack. One call of FUNCTION_UNKNOWN, at `hidden_depth`,
     * then stands for the rest: itself and `hidden` more. */
    size_t hidden_depth, hidden;
    uint64_t now_ns;
    struct event batch[BATCH_EVENTS];
};

void nesting_flush(struct nesting *nesting);
void nesting_grow(struct nesting *nesting);
/* Ends the calls above `depth`. */
void nesting_close(struct nesting *nesting, size_t depth, unsigned flags);
/* Makes the stack `depth` deep, with those outermost calls, changing as little as possible. */
void nesting_restate(struct nesting *nesting, const struct open_call *listed, size_t count,
                     size_t depth);

static inline void nesting_emit(struct nesting *nesting, enum event_kind kind, uint64_t value,
                                uint32_t function, unsigned flags)
{
    *nesting->next++ = (struct event){ value, function, (uint8_t)kind, (uint8_t)flags };
    if (G_UNLIKELY(nesting->next == nesting->batch + BATCH_EVENTS))
        nesting_flush(nesting);
}

static inline void nesting_enter(struct nesting *nesting, uint32_t function, unsigned flags)
{
    if (G_UNLIKELY(nesting->depth == nesting->capacity))
        nesting_grow(nesting);
    nesting->calls[nesting->depth++] = (struct open_call){ function, flags };
    nesting_emit(nesting, EVENT_ENTER, nesting->now_ns, function, flags);
}

/* False if no call is open. */
static inline bool nesting_exit(struct nesting *nesting, unsigned flags)
{
    if (G_UNLIKELY(nesting->depth == nesting->hidden_depth)) {
        if (nesting->hidden || !nesting->depth) {
            nesting->hidden -= nesting->hidden != 0;
            return nesting->depth;
        }
        nesting->hidden_depth = 0;
    }
    struct open_call call = nesting->calls[--nesting->depth];
    nesting_emit(nesting, EVENT_EXIT, nesting->now_ns, call.function, call.flags | flags);
    return true;
}

static inline size_t nesting_true_depth(const struct nesting *nesting)
{
    return nesting->depth + nesting->hidden;
}
