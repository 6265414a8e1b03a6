/* What all annotations share: getting hold of the lane, and writing names and arguments. */
#pragma once

#include "runtime/calls.h"
#include "runtime/fiber.h"
#include "runtime/names.h"
#include "runtime/stream.h"
#include "runtime/ticker.h"

#define ANNOTATION_INLINE static inline __attribute__((always_inline))

/* As calls_visit. Give the lane back with lane_leave. */
ANNOTATION_INLINE struct lane *annotation_visit(uintptr_t sp)
{
    struct lane *lane = fntrace_lane;
    if (unlikely(lane->gate != tick_now() || fibers_exist))
        return calls_visit(sp);
    lane_enter(lane, sp);
    if (lane->top->call.sp != sp && lane->top != lane->floor)
        calls_repair(lane, sp);
    return lane;
}

/* Reads the clock, and writes the open calls that have no event, as parents of what follows. */
ANNOTATION_INLINE uint64_t annotation_now(struct lane *lane)
{
    uint64_t now = stream_now(lane);
    if (lane->written != lane->top)
        stream_reveal(lane, now);
    stream_pass_delay(lane, now);
    return now;
}

/* A name as an event gives it. Text that was built goes into the stream, in place of the name's. */
struct label {
    const struct name *name; /* NULL if the recording had to stop */
    const char *text;
    size_t length;
};

ANNOTATION_INLINE struct label annotation_label(struct lane *lane, enum name_type type,
                                                struct fntrace_text_ text,
                                                struct fntrace_text_ kind)
{
    if (likely(text_is_constant(text)))
        return (struct label){ literals_find(lane, type, text, kind), NULL, 0 };
    return (struct label){ literals_find(lane, type, text_of(NULL), kind), text.chars,
                           text_length(text, TEXT_LIMIT_BYTES + 1) };
}

/* Makes room for an event, and puts the text before it. */
ANNOTATION_INLINE void annotation_reserve(struct lane *lane, const char *text, size_t length)
{
    stream_reserve_words(lane, length ? length / 2 + 2 : 0);
    if (length)
        stream_append_text(lane, text, length);
}

ANNOTATION_INLINE struct fntrace_text_ annotation_kind(const struct fntrace_arg_ *args)
{
    for (; args && args->type; args++) {
        if (args->type == FNTRACE_KIND_)
            return args->key;
    }
    return text_of(NULL);
}

/* `owner` is as OP_ARGUMENT has it. */
void annotation_put_args(struct lane *lane, const struct fntrace_arg_ *args, size_t owner);

/* Any annotation but a scope or a step. */
struct annotation {
    enum op op;
    enum name_type type; /* NAME_FUNCTION for an event whose name is 0, or that has none */
    struct fntrace_text_ name, track;
    const struct fntrace_arg_ *args;
    uint64_t operands[3]; /* those after the name and the track */
};

void annotation_put(const struct annotation *annotation, uintptr_t sp);
/* The `order` of an allocation, taken after it; or of a free, taken before it. */
uint64_t annotation_memory_order(uintptr_t address);
