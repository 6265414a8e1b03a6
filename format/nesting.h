/* The reader's stacks of calls and of scopes for one track, and the batch of events that it hands
 * to a sink. The sink sees one stack, and no call that was left out. */
#pragma once

#include "format/reader.h"

#define BATCH_EVENTS 1024
/* Beside enum event_flags, in an open call. */
#define CALL_LEFT_OUT (1U << 8)

struct open_call {
    uint32_t function;
    uint32_t flags;
};

struct open_scope {
    uint32_t name;
    uint32_t flags;
    size_t depth;          /* of the calls beneath it */
    bool is_bound;         /* it cannot outlast the call beneath it */
    bool is_over;          /* that call has ended, though the stream has yet to end the scope */
    bool lacks_work;       /* a launch for which no device work is known */
    GByteArray *arguments; /* may be NULL; stays with this place on the stack */
};

struct nesting {
    struct sink *sink;
    struct event *next;
    struct open_call *calls;
    size_t depth, capacity;
    size_t barrier; /* an exit at this depth or below has more to do */
    /* A block lists only so much of a deep stack. One call of FUNCTION_UNKNOWN, at `hidden_depth`,
     * then stands for the rest: itself and `hidden` more. */
    size_t hidden_depth, hidden;
    struct open_scope *scopes;
    size_t scope_count, scope_capacity;
    size_t unlisted_scopes; /* beneath those */
    uint64_t now_ns;
    struct event batch[BATCH_EVENTS];
};

void nesting_deinit(struct nesting *nesting);
void nesting_flush(struct nesting *nesting);
void nesting_grow(struct nesting *nesting);
void nesting_give(struct nesting *nesting, const struct detail *detail);
/* Ends every call and scope. */
void nesting_close(struct nesting *nesting, unsigned flags);

/* A stack as a block states it: the outermost calls, and the innermost scopes. */
struct statement {
    GArray *calls, *scopes; /* struct open_call, struct open_scope */
    size_t depth, scope_count;
};

/* Makes the stacks agree with that, changing as little as possible. */
void nesting_restate(struct nesting *nesting, const struct statement *statement);

struct open_scope *nesting_begin_scope(struct nesting *nesting, uint32_t name, bool is_bound,
                                       unsigned flags);
/* The one with so many above it; NULL if it is not known. */
struct open_scope *nesting_scope(struct nesting *nesting, uint64_t above);
GByteArray *nesting_arguments(struct open_scope *scope);
void nesting_end_scope(struct nesting *nesting, uint64_t above, unsigned flags);
/* The innermost call that the sink sees; NULL if there is none, or it is a scope. */
const struct open_call *nesting_innermost(const struct nesting *nesting);
bool nesting_exit_slowly(struct nesting *nesting, unsigned flags);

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
    if (G_LIKELY(!(flags & CALL_LEFT_OUT)))
        nesting_emit(nesting, EVENT_ENTER, nesting->now_ns, function, flags);
}

static inline void nesting_pop(struct nesting *nesting, unsigned flags)
{
    struct open_call call = nesting->calls[--nesting->depth];
    if (G_LIKELY(!(call.flags & CALL_LEFT_OUT)))
        nesting_emit(nesting, EVENT_EXIT, nesting->now_ns, call.function, call.flags | flags);
}

/* False if no call is open. */
static inline bool nesting_exit(struct nesting *nesting, unsigned flags)
{
    if (G_UNLIKELY(nesting->depth <= nesting->barrier))
        return nesting_exit_slowly(nesting, flags);
    nesting_pop(nesting, flags);
    return true;
}

static inline size_t nesting_true_depth(const struct nesting *nesting)
{
    return nesting->depth + nesting->hidden;
}
