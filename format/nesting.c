/* Keeps a track's events balanced, whatever is missing from the file. */
#include "format/nesting.h"

void nesting_flush(struct nesting *nesting)
{
    if (nesting->sink->take && nesting->next > nesting->batch)
        nesting->sink->take(nesting->sink, nesting->batch,
                            (size_t)(nesting->next - nesting->batch));
    nesting->next = nesting->batch;
}

void nesting_grow(struct nesting *nesting)
{
    nesting->capacity = MAX(64, nesting->capacity * 2);
    nesting->calls = g_renew(struct open_call, nesting->calls, nesting->capacity);
}

void nesting_close(struct nesting *nesting, size_t depth, unsigned flags)
{
    if (nesting->hidden_depth > depth)
        nesting->hidden = 0;
    while (nesting->depth > depth)
        nesting_exit(nesting, flags);
}

void nesting_restate(struct nesting *nesting, const struct open_call *listed, size_t count,
                     size_t depth)
{
    size_t known = nesting->hidden_depth ? nesting->hidden_depth - 1 : nesting->depth, same = 0;
    while (same < MIN(count, known) && nesting->calls[same].function == listed[same].function)
        same++;
    if (same == MIN(count, known) && depth == nesting_true_depth(nesting))
        return;

    nesting_close(nesting, same, CALL_UNWOUND);
    for (; same < count; same++)
        nesting_enter(nesting, listed[same].function, listed[same].flags | CALL_INHERITED);
    if (depth > count) {
        nesting_enter(nesting, FUNCTION_UNKNOWN, CALL_INHERITED);
        nesting->hidden_depth = nesting->depth;
        nesting->hidden = depth - count - 1;
    }
}
