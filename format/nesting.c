/* Keeps a track's events balanced, whatever is missing from the file and however scopes end. */
#include "format/nesting.h"

void nesting_deinit(struct nesting *nesting)
{
    for (size_t i = 0; i < nesting->scope_capacity; i++)
        g_clear_pointer(&nesting->scopes[i].arguments, g_byte_array_unref);
    g_free(nesting->scopes);
    g_free(nesting->calls);
}

void nesting_flush(struct nesting *nesting)
{
    if (nesting->sink->take && nesting->next > nesting->batch)
        nesting->sink->take(nesting->sink, nesting->batch,
                            (size_t)(nesting->next - nesting->batch));
    nesting->next = nesting->batch;
}

void nesting_give(struct nesting *nesting, const struct detail *detail)
{
    if (nesting->sink->take_detail) {
        nesting_flush(nesting);
        nesting->sink->take_detail(nesting->sink, detail);
    }
}

void nesting_grow(struct nesting *nesting)
{
    nesting->capacity = MAX(1024, nesting->capacity * 2);
    nesting->calls = g_renew(struct open_call, nesting->calls, nesting->capacity);
}

static void set_barrier(struct nesting *nesting)
{
    size_t scope_depth = nesting->scope_count ? nesting->scopes[nesting->scope_count - 1].depth : 0;
    nesting->barrier = MAX(nesting->hidden_depth, scope_depth);
}

static void exit_scope(struct nesting *nesting, struct open_scope *scope, unsigned flags)
{
    if (scope->is_over)
        return;
    scope->is_over = !(flags & CALL_SPLIT);
    if (scope->is_over && scope->arguments && scope->arguments->len)
        nesting_give(nesting, &(struct detail){ DETAIL_ARGUMENTS, nesting->now_ns, scope->name,
                                                .arguments = arguments_in(scope->arguments) });
    nesting_emit(nesting, EVENT_EXIT, nesting->now_ns, scope->name, scope->flags | flags);
}

static void resume_scope(struct nesting *nesting, struct open_scope *scope)
{
    scope->flags |= CALL_RESUMED;
    scope->depth = nesting->depth;
    if (!scope->is_over)
        nesting_emit(nesting, EVENT_ENTER, nesting->now_ns, scope->name, scope->flags);
}

bool nesting_exit_slowly(struct nesting *nesting, unsigned flags)
{
    if (!nesting->depth)
        return false;
    if (nesting->depth == nesting->hidden_depth) {
        if (nesting->hidden) {
            nesting->hidden--;
            return true;
        }
        nesting->hidden_depth = 0;
    }
    /* The sink has not seen a call that was left out, so a scope passes it unharmed. */
    bool is_seen = !(nesting->calls[nesting->depth - 1].flags & CALL_LEFT_OUT);
    size_t first = nesting->scope_count;
    for (; first && nesting->scopes[first - 1].depth == nesting->depth; first--)
        is_seen |= nesting->scopes[first - 1].is_bound && !nesting->scopes[first - 1].is_over;
    for (size_t i = nesting->scope_count; is_seen && i-- > first;)
        exit_scope(nesting, &nesting->scopes[i],
                   nesting->scopes[i].is_bound ? CALL_UNWOUND : CALL_SPLIT);
    nesting_pop(nesting, flags);
    for (size_t i = first; i < nesting->scope_count; i++) {
        nesting->scopes[i].depth = nesting->depth;
        if (is_seen)
            resume_scope(nesting, &nesting->scopes[i]);
    }
    set_barrier(nesting);
    return true;
}

void nesting_close(struct nesting *nesting, unsigned flags)
{
    while (nesting->depth || nesting->scope_count) {
        if (nesting->scope_count &&
            nesting->scopes[nesting->scope_count - 1].depth == nesting->depth)
            exit_scope(nesting, &nesting->scopes[--nesting->scope_count], flags);
        else
            nesting_pop(nesting, flags);
    }
    nesting->barrier = nesting->hidden_depth = nesting->hidden = nesting->unlisted_scopes = 0;
}

struct open_scope *nesting_begin_scope(struct nesting *nesting, uint32_t name, bool is_bound,
                                       unsigned flags)
{
    if (nesting->scope_count == nesting->scope_capacity) {
        nesting->scope_capacity = MAX(16, nesting->scope_capacity * 2);
        nesting->scopes = g_renew(struct open_scope, nesting->scopes, nesting->scope_capacity);
        memset(nesting->scopes + nesting->scope_count, 0,
               (nesting->scope_capacity - nesting->scope_count) * sizeof *nesting->scopes);
    }
    struct open_scope *scope = &nesting->scopes[nesting->scope_count++];
    *scope =
        (struct open_scope){ name, flags, nesting->depth, is_bound, .arguments = scope->arguments };
    if (scope->arguments)
        scope->arguments->len = 0;
    nesting->barrier = nesting->depth;
    nesting_emit(nesting, EVENT_ENTER, nesting->now_ns, name, flags);
    return scope;
}

struct open_scope *nesting_scope(struct nesting *nesting, uint64_t above)
{
    return above < nesting->scope_count ? &nesting->scopes[nesting->scope_count - 1 - above] : NULL;
}

GByteArray *nesting_arguments(struct open_scope *scope)
{
    return scope->arguments ? scope->arguments : (scope->arguments = g_byte_array_new());
}

/* Ends what lies above the scope, then the scope, and has the rest go on. */
static void split_around(struct nesting *nesting, struct open_scope *scope, unsigned flags)
{
    size_t depth = nesting->depth;
    struct open_scope *end = nesting->scopes + nesting->scope_count;
    for (struct open_scope *other = end - 1; other >= scope; other--) {
        while (nesting->depth > other->depth)
            nesting_pop(nesting, CALL_SPLIT);
        exit_scope(nesting, other, other == scope ? flags : CALL_SPLIT);
        if (other == scope)
            break;
    }
    for (struct open_scope *other = scope + 1; other <= end; other++) {
        while (nesting->depth < (other < end ? other->depth : depth)) {
            struct open_call call = nesting->calls[nesting->depth];
            nesting_enter(nesting, call.function, call.flags | CALL_RESUMED);
        }
        if (other < end)
            resume_scope(nesting, other);
    }
}

void nesting_end_scope(struct nesting *nesting, uint64_t above, unsigned flags)
{
    struct open_scope *scope = nesting_scope(nesting, above);
    if (!scope) {
        nesting->unlisted_scopes -= nesting->unlisted_scopes != 0;
        return;
    }
    if (!scope->is_over)
        split_around(nesting, scope, flags);
    if (above) {
        struct open_scope ended = *scope;
        memmove(scope, scope + 1, above * sizeof *scope);
        scope[above] = ended;
    }
    nesting->scope_count--;
    set_barrier(nesting);
}

const struct open_call *nesting_innermost(const struct nesting *nesting)
{
    size_t scopes = nesting->scope_count;
    while (scopes && nesting->scopes[scopes - 1].is_over)
        scopes--;
    for (size_t depth = nesting->depth; depth > (scopes ? nesting->scopes[scopes - 1].depth : 0);
         depth--) {
        if (!(nesting->calls[depth - 1].flags & CALL_LEFT_OUT))
            return &nesting->calls[depth - 1];
    }
    return NULL;
}

void nesting_restate(struct nesting *nesting, const struct statement *statement)
{
    const struct open_call *listed = (const struct open_call *)statement->calls->data;
    const struct open_scope *scopes = (const struct open_scope *)statement->scopes->data;
    size_t count = statement->calls->len, scope_count = statement->scopes->len, same = 0;
    size_t known = nesting->hidden_depth ? nesting->hidden_depth - 1 : nesting->depth;
    if (statement->scope_count == nesting->scope_count + nesting->unlisted_scopes) {
        scope_count = 0;
    } else {
        nesting_close(nesting, CALL_UNWOUND);
        nesting->unlisted_scopes = statement->scope_count - scope_count;
        known = 0;
    }
    while (same < MIN(count, known) && nesting->calls[same].function == listed[same].function)
        same++;
    if (!scope_count && same == MIN(count, known) &&
        statement->depth == nesting_true_depth(nesting))
        return;

    nesting->hidden = 0;
    while (nesting->depth > same)
        nesting_exit(nesting, CALL_UNWOUND);
    size_t next = 0;
    for (; same < count; same++) {
        for (; next < scope_count && scopes[next].depth <= same; next++)
            nesting_begin_scope(nesting, scopes[next].name, scopes[next].is_bound, CALL_INHERITED);
        nesting_enter(nesting, listed[same].function, listed[same].flags | CALL_INHERITED);
    }
    if (statement->depth > count) {
        nesting_enter(nesting, FUNCTION_UNKNOWN, CALL_INHERITED);
        nesting->hidden_depth = nesting->depth;
        nesting->hidden = statement->depth - count - 1;
    }
    for (; next < scope_count; next++)
        nesting_begin_scope(nesting, scopes[next].name, scopes[next].is_bound, CALL_INHERITED);
    set_barrier(nesting);
}
