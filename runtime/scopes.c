/* Keeps each lane's stack of open scopes, and writes their events. */
#include "runtime/scopes.h"

#include "runtime/annotation.h"
#include "runtime/cuda.h"
#include "runtime/file.h"
#include "runtime/pool.h"
#include "runtime/progress.h"
#include "runtime/session.h"
#include "runtime/snapshot.h"

#include <signal.h>

#define FIRST_SCOPES 8
/* Ending the oldest of n takes n steps, here and in the reader. */
#define LOOSE_SCOPE_LIMIT 4096

static void after_watched(struct lane *lane, const struct scope *scope, uint64_t ticks)
{
    if (scope->mirror_id)
        cuda_mirror_end(scope->mirror_id);
    if (scope->is_watched && ticks > scope->start_ticks)
        snapshot_consider(clock_ticks_to_ns(ticks - scope->start_ticks, lane->anchor.rate));
    if (scope->is_step)
        progress_end_step(lane);
}

ANNOTATION_INLINE void end(struct lane *lane, uint32_t index, bool left, uint64_t result,
                           uint64_t ticks)
{
    uint32_t above = lane->scope_count - 1 - index;
    if (likely(!lane->paused)) {
        uint64_t step = stream_advance(lane, ticks);
        if (likely(!above && !left && !result))
            stream_append(lane, OP_SCOPE_END, step);
        else
            stream_append(lane, OP_SCOPE_END, step, above, left, result);
    }
    struct scope *scope = &lane->scopes[index];
    lane->loose_scopes -= !scope->is_bound;
    if (likely(!above && !session.watches_scopes)) {
        lane->scope_count = index;
        return;
    }
    struct scope ended = *scope;
    memmove(scope, scope + 1, above * sizeof *scope);
    lane->scope_count--;
    if (session.watches_scopes)
        after_watched(lane, &ended, ticks);
}

__attribute__((noinline)) static void end_left(struct lane *lane, uint32_t index, uint64_t ticks)
{
    end(lane, index, true, 0, ticks);
}

void scopes_abandon(struct lane *lane, uint64_t ticks)
{
    while (lane->scope_count) {
        lane->scopes[lane->scope_count - 1].mirror_id = 0;
        end_left(lane, lane->scope_count - 1, ticks);
    }
}

void scopes_end_strays(struct lane *lane)
{
    if (!__atomic_exchange_n(&lane->has_strays, false, __ATOMIC_ACQUIRE))
        return;
    for (uint32_t i = lane->scope_count; i-- > 0;) {
        if (lane->scopes[i].is_stray)
            end_left(lane, i, stream_now(lane));
    }
}

/* A frame's second word is its return address. */
ANNOTATION_INLINE bool seems_left(const struct scope *scope, const uintptr_t *frame, uintptr_t site)
{
    return scope->frame &&
           (scope->frame < frame ||
            (scope->frame == frame && (scope->site == site || scope->frame_return != frame[1])));
}

/* A jump may have skipped the ends of bound scopes. */
__attribute__((noinline)) static void end_skipped(struct lane *lane, const uintptr_t *frame,
                                                  uintptr_t site)
{
    stack_t signal_stack = { 0 };
    SYS(sigaltstack, NULL, &signal_stack);
    while (!(signal_stack.ss_flags & SS_ONSTACK) && lane->scope_count &&
           seems_left(&lane->scopes[lane->scope_count - 1], frame, site))
        end_left(lane, lane->scope_count - 1, stream_now(lane));
}

__attribute__((noinline)) static bool grow(struct lane *lane)
{
    SHIELDED;
    uint32_t capacity = lane->scope_capacity ? lane->scope_capacity * 2 : FIRST_SCOPES;
    struct scope *scopes = capacity <= DEPTH_LIMIT ? memory_take(capacity * sizeof *scopes) : NULL;
    if (!scopes)
        return false;
    if (lane->scopes)
        memcpy(scopes, lane->scopes, lane->scope_count * sizeof *scopes);
    STORE(lane->scopes, scopes);
    lane->scope_capacity = capacity;
    return true;
}

/* The place for a scope that is about to begin; NULL past a limit. */
ANNOTATION_INLINE struct scope *prepare(struct lane *lane, bool is_bound)
{
    if (unlikely(lane->has_strays))
        scopes_end_strays(lane);
    if (unlikely((!is_bound && lane->loose_scopes >= LOOSE_SCOPE_LIMIT) ||
                 (lane->scope_count == lane->scope_capacity && !grow(lane)))) {
        ADD(file_status->lost_scopes, 1);
        return NULL;
    }
    struct scope *scope = &lane->scopes[lane->scope_count];
    scope->is_bound = is_bound;
    scope->is_stray = scope->is_watched = scope->is_step = false;
    scope->mirror_id = 0;
    scope->text[0] = '\0';
    return scope;
}

ANNOTATION_INLINE uint64_t commit(struct lane *lane, struct scope *scope, const struct name *name)
{
    scope->token = ++lane->last_token;
    scope->name = name;
    scope->depth = (uint32_t)(lane->top - lane->frames);
    lane->loose_scopes += !scope->is_bound;
    lane_fence();
    lane->scope_count++;
    return scope->token;
}

static bool is_in_step(const struct lane *lane)
{
    for (uint32_t i = 0; i < lane->scope_count; i++) {
        if (lane->scopes[i].is_step)
            return true;
    }
    return false;
}

/* Counting a step may resume the recording. */
__attribute__((noinline)) static void before_watched(struct lane *lane, struct scope *scope,
                                                     enum name_type type, struct fntrace_text_ text)
{
    scope->is_watched = text_is(text, session.settings.snapshot_function);
    scope->is_step = text_is(text, session.settings.step_name) && !is_in_step(lane);
    if (scope->is_step)
        progress_begin_step(lane);
    if (session.settings.nvtx_mirror && type == NAME_SCOPE && !lane->paused)
        scope->mirror_id = cuda_mirror_begin(text, scope->is_bound);
}

ANNOTATION_INLINE uint64_t begin(struct lane *lane, enum name_type type, struct fntrace_text_ text,
                                 const struct fntrace_arg_ *args, const uintptr_t *frame,
                                 uintptr_t site)
{
    if (frame && lane->scope_count &&
        unlikely(seems_left(&lane->scopes[lane->scope_count - 1], frame, site)))
        end_skipped(lane, frame, site);
    struct label label = annotation_label(lane, type, text, annotation_kind(args));
    struct scope *scope = likely(label.name) ? prepare(lane, frame) : NULL;
    if (unlikely(!scope))
        return 0;
    if (unlikely(session.watches_scopes))
        before_watched(lane, scope, type, text);
    scope->frame = frame;
    scope->frame_return = frame ? frame[1] : 0;
    scope->site = site;
    if (label.length) {
        size_t kept = label.length < sizeof scope->text ? label.length : sizeof scope->text - 1;
        *(char *)mempcpy(scope->text, label.text, size_unforeseen(kept)) = '\0';
        if (kept < label.length)
            memcpy(scope->text + kept - 3, "...", sizeof "...");
    }
    if (unlikely(lane->paused)) {
        scope->is_watched = false;
        return commit(lane, scope, label.name);
    }

    scope->start_ticks = annotation_now(lane);
    annotation_reserve(lane, label.text, label.length);
    uint64_t step = stream_step(lane, scope->start_ticks);
    if (likely(frame))
        stream_append(lane, OP_SCOPE, step, label.name->id);
    else
        stream_append(lane, OP_SCOPE, step, label.name->id, true);
    uint64_t token = commit(lane, scope, label.name);
    if (args->type)
        annotation_put_args(lane, args, 1);
    return token;
}

uint64_t scopes_begin(struct fntrace_text_ text, const struct fntrace_arg_ *args, const void *frame,
                      uintptr_t sp, uintptr_t site)
{
    struct lane *lane = annotation_visit(sp);
    if (unlikely(!lane))
        return 0;
    uint64_t token = begin(lane, NAME_SCOPE, text, args, frame, site);
    lane_leave(lane);
    return token;
}

uint64_t scopes_begin_nvtx(struct fntrace_text_ text, const struct fntrace_arg_ *args, uintptr_t sp)
{
    struct lane *lane = annotation_visit(sp);
    if (unlikely(!lane))
        return 0;
    uint64_t token = begin(lane, NAME_NVTX, text, args, NULL, 0);
    lane_leave(lane);
    return token;
}

uint64_t scopes_begin_cuda(const struct name *name, uint64_t correlation, uintptr_t sp)
{
    struct lane *lane = annotation_visit(sp);
    if (unlikely(!lane))
        return 0;
    uint64_t token = 0;
    struct scope *scope = name ? prepare(lane, true) : NULL;
    if (likely(!lane->paused)) {
        uint64_t id = scope ? name_id(name) : 0;
        uint64_t step = stream_advance(lane, annotation_now(lane));
        stream_append(lane, OP_CUDA_CALL, step, id, correlation);
        if (scope) {
            scope->frame = NULL;
            token = commit(lane, scope, name);
        }
    }
    lane_leave(lane);
    return token;
}

void scopes_put_past(struct lane *lane, struct fntrace_text_ literal,
                     const struct fntrace_arg_ *args, uint64_t start_ticks)
{
    const struct name *name = literals_find(lane, NAME_SCOPE, literal, annotation_kind(args));
    struct scope *scope = name ? prepare(lane, true) : NULL;
    if (!scope)
        return;
    scope->frame = NULL;
    stream_reveal(lane, start_ticks);
    uint64_t step = stream_advance(lane, start_ticks);
    stream_append(lane, OP_SCOPE, step, name->id, true);
    commit(lane, scope, name);
    annotation_put_args(lane, args, 1);
    end(lane, lane->scope_count - 1, false, 0, stream_now(lane));
}

/* One more than its index; 0 if the lane has no such scope. */
ANNOTATION_INLINE uint32_t find(const struct lane *lane, uint64_t token)
{
    uint32_t place = LOAD(lane->scope_count);
    const struct scope *scopes = LOAD(lane->scopes);
    while (place && unlikely(scopes[place - 1].token != token))
        place--;
    return place;
}

void scopes_add_args(uint64_t token, const struct fntrace_arg_ *args, uintptr_t sp)
{
    struct lane *lane = annotation_visit(sp);
    if (!lane)
        return;
    uint32_t place = find(lane, token);
    if (place && !lane->paused)
        annotation_put_args(lane, args, lane->scope_count - place + 1);
    lane_leave(lane);
}

/* Only its own thread can write its end. */
__attribute__((noinline)) static void mark_stray(uint64_t token)
{
    struct lane *owner = lane_numbered((uint32_t)(token >> TOKEN_SHIFT));
    uint32_t place = owner ? find(owner, token) : 0;
    if (place) {
        LOAD(owner->scopes)[place - 1].is_stray = true;
        STORE(owner->has_strays, true);
        progress_alert_lanes();
    }
}

void scopes_end(uint64_t token, uint64_t result, uintptr_t sp)
{
    struct lane *lane = annotation_visit(sp);
    if (unlikely(!lane))
        return;
    uint32_t place = find(lane, token);
    if (likely(place))
        end(lane, place - 1, false, result, stream_now(lane));
    else
        mark_stray(token);
    lane_leave(lane);
}
