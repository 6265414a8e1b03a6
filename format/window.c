/* A binary search on the time with which every block begins. */
#include "format/window.h"

bool window_can_skip(const struct trace *trace)
{
    const GArray *names = trace->facts.names;
    for (unsigned i = 0; i < names->len; i++) {
        enum name_type type =
            catalog_function(trace->catalog, g_array_index(names, struct name_use, i).index)->type;
        if (type == NAME_ACTIVITY || type == NAME_SPAN)
            return false;
    }
    return !trace->status.work_lane;
}

/* The first block that begins at `ns` or later. False if one cannot be read. */
static bool find_block(struct read_ahead *ahead, const struct lane_index *lane, uint64_t ns,
                       size_t *low, size_t high)
{
    while (*low < high) {
        size_t middle = *low + (high - *low) / 2;
        const struct loaded_block *block = read_ahead_one(ahead, lane, middle);
        struct event_words words = block->words;
        uint64_t operands[OP_OPERAND_LIMIT];
        if (!block->is_loaded || words.start == words.end ||
            (*words.start & 0xff) != OP_CLOCK << 2 ||
            event_length(*words.start) > (size_t)(words.end - words.start) ||
            !event_operands(words.start, operands))
            return false;
        if (operands[0] + ahead->trace->shift_ns < ns)
            *low = middle + 1;
        else
            high = middle;
    }
    return true;
}

/* A block more on each side holds the counts and the clock's small steps back that cross an edge.
 */
void window_narrow(struct read_ahead *ahead, const struct lane_index *lane, size_t *first,
                   size_t *end)
{
    const struct trace *trace = ahead->trace;
    size_t inside = *first;
    if (*end - *first <= 2 || !find_block(ahead, lane, trace->from_ns, &inside, *end))
        return;
    size_t after = inside;
    if (trace->to_ns != UINT64_MAX && find_block(ahead, lane, trace->to_ns + 1, &after, *end))
        *end = MIN(*end, after + 1);
    *first = inside - MIN(inside - *first, 2);
}
