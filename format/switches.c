/* Sorts the changes of state by thread and time, and walks through a thread's. */
#include "format/switches.h"

#include "format/decoder.h"

struct change {
    uint64_t tid, time_ns, state;
};

struct spool *switches_create(void)
{
    return spool_create(sizeof(struct change), true);
}

bool switches_add(struct spool *switches, const struct trace *trace, const uint16_t *event)
{
    uint64_t operands[SWITCHES_OPERAND_LIMIT + 1] = { 0 };
    if (!event_read_operands(event, operands, SWITCHES_OPERAND_LIMIT))
        return false;
    struct change change = { operands[SWITCHES_TID], operands[SWITCHES_NS], 0 };
    for (const uint64_t *operand = operands + SWITCHES_FIRST; *operand; operand++) {
        change.time_ns = (change.time_ns + (*operand >> THREAD_STATE_BITS)) % TIME_LIMIT_NS;
        change.state = *operand % (1U << THREAD_STATE_BITS);
        if (!change.state || change.state > THREAD_UNKNOWN)
            return false;
        /* Outside the selected time, only the state at its edges matters. */
        uint64_t next_ns = change.time_ns + trace->shift_ns + (operand[1] >> THREAD_STATE_BITS);
        if (switches && (!operand[1] || next_ns >= trace->from_ns))
            spool_add(switches, &change);
        if (change.time_ns + trace->shift_ns > trace->to_ns)
            break;
    }
    return true;
}

static const struct change *next_change(const struct stretch *stretch)
{
    if (!stretch->switches || stretch->next == spool_count(stretch->switches))
        return NULL;
    const struct change *change = spool_at(stretch->switches, stretch->next);
    return change->tid == stretch->tid ? change : NULL;
}

static void find_end(struct stretch *stretch)
{
    const struct change *next = next_change(stretch);
    stretch->end_ns = next ? next->time_ns + stretch->trace->shift_ns : UINT64_MAX;
    /* A thread that comes onto the CPU was not on it. */
    if (next && next->state == THREAD_RUNNING && stretch->state == THREAD_RUNNING)
        stretch->state = THREAD_UNKNOWN;
}

struct stretch stretch_first(const struct track *track)
{
    struct stretch stretch = { .state = THREAD_UNKNOWN, .trace = track->trace, .tid = track->tid };
    if (track->kind == TRACK_THREAD && track->trace->switches) {
        stretch.switches = track->trace->switches;
        stretch.next = spool_find(stretch.switches, track->tid);
    }
    find_end(&stretch);
    return stretch;
}

void stretch_seek(struct stretch *stretch, uint64_t time_ns)
{
    for (const struct change *next; stretch->end_ns <= time_ns && (next = next_change(stretch));) {
        stretch->start_ns = stretch->end_ns;
        stretch->state = (enum thread_state)next->state;
        stretch->next++;
        find_end(stretch);
    }
}
