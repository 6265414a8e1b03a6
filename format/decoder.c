/* Decodes the events of one block. */
#include "format/decoder.h"

/* Below this, the ticks of a batch of short events times the rate fit in 64 bits. */
#define SHORT_RATE_LIMIT (UINT64_MAX / 2 / BATCH_EVENTS / SHORT_EXIT_TICKS)

static inline bool enter(struct decoder *decoder, uint64_t ticks, uint64_t id, unsigned flags)
{
    struct open_call call = { .flags = flags };
    if (G_UNLIKELY(!decoder_look_up(decoder, id, &call) || decoder->nesting.depth >= DEPTH_LIMIT))
        return false;
    decoder_advance(decoder, ticks);
    nesting_enter(&decoder->nesting, call.function, call.flags);
    return true;
}

void decoder_end_track(struct decoder *decoder, unsigned flags)
{
    struct sink *sink = decoder->nesting.sink;
    nesting_close(&decoder->nesting, flags);
    nesting_flush(&decoder->nesting);
    if (decoder->in_track && sink->end_track)
        sink->end_track(sink, &decoder->track);
    decoder->in_track = false;
}

void decoder_begin_track(struct decoder *decoder)
{
    struct sink *sink = decoder->nesting.sink;
    if (sink->begin_track)
        sink->begin_track(sink, &decoder->track);
    decoder->in_track = true;
}

static bool take_track(struct decoder *decoder, const uint64_t *operands)
{
    bool is_new = !decoder->in_track || decoder->track.serial != operands[1];
    if (operands[0] > TRACK_SERVICE)
        return false;
    if (is_new) {
        decoder_end_track(decoder, CALL_CUT);
        decoder->track = (struct track){ decoder->trace, (enum track_kind)operands[0], operands[1],
                                         (uint32_t)operands[2], .name = "" };
        if (operands[0] == TRACK_THREAD)
            decoder->track.label = facts_label(&decoder->trace->facts, "thread", operands[2]);
    }
    memcpy(decoder->track.name, &operands[3], THREAD_NAME_BYTES);
    if (is_new)
        decoder_begin_track(decoder);
    return true;
}

static bool take_stack(struct decoder *decoder, enum op op, const uint64_t *operands)
{
    struct statement *statement = &decoder->statement;
    if (op == OP_STACK) {
        if (operands[0] > DEPTH_LIMIT || operands[1] > operands[0] || operands[2] > DEPTH_LIMIT ||
            operands[2] < statement->scopes->len)
            return false;
        g_array_set_size(statement->calls, 0);
        statement->depth = operands[0];
        statement->scope_count = operands[2];
        decoder->frames_due = operands[1];
    } else {
        struct open_call call = { .flags = operands[1] ? CALL_QUIET : 0 };
        if (!decoder->frames_due || !decoder_look_up(decoder, operands[0], &call))
            return false;
        g_array_append_val(statement->calls, call);
        decoder->frames_due--;
    }
    if (!decoder->frames_due) {
        statement->scope_count = MAX(statement->scope_count, statement->scopes->len);
        nesting_restate(&decoder->nesting, statement);
        g_array_set_size(statement->scopes, 0);
    }
    return true;
}

static bool take_count(struct decoder *decoder, enum op op, const uint64_t *operands)
{
    struct nesting *nesting = &decoder->nesting;
    struct open_call call = { 0 };
    if (!decoder_look_up(decoder, operands[0], &call) || call.flags ||
        operands[1] > COUNT_PERIOD_LIMIT)
        return false;
    uint32_t function = call.function, calls = (uint32_t)operands[1], total = (uint32_t)operands[2];
    if (function != FUNCTION_UNKNOWN) {
        /* A hook that a signal handler jumped out of may have reported some of them already. */
        struct last_count *last = &decoder->last_counts[operands[0]];
        if (last->lane == decoder->lane && calls != total)
            calls = MIN(calls, total - last->total);
        *last = (struct last_count){ decoder->lane, total };
    }
    const struct open_call *innermost = op == OP_COUNT ? nesting_innermost(nesting) : NULL;
    bool has_path = innermost && innermost->function == function;
    nesting_emit(nesting, has_path ? EVENT_COUNT : EVENT_TALLY, calls, function, 0);
    return true;
}

static bool take_probe(struct decoder *decoder, const uint64_t *operands)
{
    struct open_call call = { 0 };
    if (!decoder_look_up(decoder, operands[0], &call))
        return false;
    if (!decoder->nesting.sink->wants_costs)
        return true;
    double ns[4];
    for (size_t i = 0; i < G_N_ELEMENTS(ns); i++)
        ns[i] = (double)decoder_ns(decoder, operands[2 + i]) / PROBE_WINDOW_CALLS;
    struct event events[2];
    estimator_add(&decoder->estimator, call.function, operands[1],
                  (struct probe_times){ ns[0], ns[1], ns[2], ns[3] }, events);
    for (const struct event *event = events; event < events + 2; event++) {
        costs_take(&decoder->costs, event);
        nesting_emit(&decoder->nesting, EVENT_COST, event->value, event->function, event->flags);
    }
    return true;
}

static bool take_long(struct decoder *decoder, const uint16_t *event)
{
    struct nesting *nesting = &decoder->nesting;
    enum op op = (*event >> 2) & 0x3f;
    uint64_t operands[OP_OPERAND_LIMIT];
    if (!decoder->in_track && op > OP_TRACK)
        return false;
    if (op >= OP_TEXT && op < OP_DELAY)
        return decoder_take_annotation(decoder, op, event);
    if (!event_operands(event, operands))
        return false;
    switch (op) {
    case OP_CLOCK:
        decoder->anchor_ns = operands[0] % TIME_LIMIT_NS;
        decoder->rate = operands[1];
        decoder->ticks = 0;
        decoder_advance(decoder, 0);
        return true;
    case OP_TRACK:
        return take_track(decoder, operands);
    case OP_STACK:
    case OP_FRAME:
        return take_stack(decoder, op, operands);
    case OP_ENTER:
    case OP_ENTER_QUIET:
        return enter(decoder, operands[0], operands[1], op == OP_ENTER ? 0 : CALL_QUIET);
    case OP_EXIT:
    case OP_UNWIND:
        decoder_advance(decoder, operands[0]);
        return nesting_exit(nesting, op == OP_EXIT ? 0 : CALL_UNWOUND);
    case OP_SAMPLE:
        if (nesting_innermost(nesting) && (nesting_innermost(nesting)->flags & CALL_QUIET))
            nesting_emit(nesting, EVENT_SAMPLE, decoder_ns(decoder, operands[0]), 0, 0);
        return true;
    case OP_COUNT:
    case OP_TALLY:
        return take_count(decoder, op, operands);
    case OP_STALL:
        decoder_advance(decoder, operands[0]);
        nesting_emit(nesting, EVENT_STALL, nesting->now_ns,
                     (uint32_t)MIN(decoder_ns(decoder, operands[1]) / 1000, UINT32_MAX), 0);
        return true;
    case OP_DELAY:
        decoder_advance(decoder, operands[0]);
        nesting_emit(nesting, EVENT_DELAY, nesting->now_ns,
                     (uint32_t)MIN(decoder_ns(decoder, operands[1]), UINT32_MAX), 0);
        return true;
    case OP_PROBE:
        return take_probe(decoder, operands);
    case OP_SKIPPED:
        if (nesting->sink->wants_costs)
            nesting_emit(nesting, EVENT_HOOKS,
                         (uint32_t)operands[0] *
                             costs_of_call(&decoder->costs, FUNCTION_UNKNOWN, false),
                         0, CALL_QUIET);
        return true;
    case OP_WAIT:
        decoder_advance(decoder, operands[0]);
        return true;
    case OP_CUT:
        nesting_close(nesting, CALL_CUT);
        return true;
    default:
        return false;
    }
}

/* Takes the short events that need no more than a push or a pop, with the state in registers: they
 * are nearly all that a large trace holds. Returns the first that is not one. */
static const uint16_t *take_short(struct decoder *decoder, const uint16_t *at, const uint16_t *end)
{
    struct nesting *nesting = &decoder->nesting;
    const uint64_t rate = decoder->rate,
                   start_ns = decoder->anchor_ns + decoder_ns(decoder, decoder->ticks);
    if (rate >= SHORT_RATE_LIMIT || start_ns != nesting->now_ns)
        return at;
    const uint32_t *functions = decoder->functions;
    const size_t function_count = decoder->function_count;
    const uint64_t fraction = (uint32_t)(decoder->ticks * rate);
    uint64_t ticks = 0;
    struct event *next = nesting->next;
    struct open_call *top = nesting->calls + nesting->depth,
                     *floor = nesting->calls + nesting->barrier;
    /* So many words cannot fill the batch or the stack, and an enter's second word is there. */
    size_t words = MIN((size_t)(end - at), (size_t)(nesting->batch + BATCH_EVENTS - next));
    words =
        MIN(words, 2 * (MIN(nesting->capacity, DEPTH_LIMIT) - MIN(nesting->depth, DEPTH_LIMIT)));
    for (end = at + words - 1; at < end; next++) {
        uint32_t word = *at;
        if (word & 1) {
            if (G_UNLIKELY(top <= floor || top[-1].flags))
                break;
            ticks += word >> 1;
            at++;
            *next = (struct event){ start_ns + ((fraction + ticks * rate) >> RATE_SHIFT),
                                    (--top)->function, EVENT_EXIT, 0 };
        } else {
            uint32_t function =
                G_LIKELY(at[1] < function_count) ? functions[at[1]] : FUNCTION_UNKNOWN;
            if (G_UNLIKELY(!(word & 2) || function == FUNCTION_UNKNOWN))
                break;
            ticks += word >> 2;
            at += 2;
            *top++ = (struct open_call){ function, 0 };
            *next = (struct event){ start_ns + ((fraction + ticks * rate) >> RATE_SHIFT), function,
                                    EVENT_ENTER, 0 };
        }
    }
    nesting->next = next;
    nesting->depth = (size_t)(top - nesting->calls);
    decoder_advance(decoder, ticks);
    return at;
}

/* Returns where it had to stop. */
static const uint16_t *take_words(struct decoder *decoder, struct event_words words)
{
    const uint16_t *at = words.start;
    decoder->end = words.end;
    while (at < words.end) {
        if ((*at & 3) && decoder->in_track && decoder->nesting.capacity)
            at = take_short(decoder, at, words.end);
        if (at == words.end)
            break;
        uint16_t word = *at;
        size_t length = event_length(word);
        if (word & 1) {
            decoder_advance(decoder, word >> 1);
            if (!nesting_exit(&decoder->nesting, 0))
                break;
            at++;
        } else if (!length || length > (size_t)(words.end - at)) {
            return at;
        } else if (word & 2) {
            if (!decoder->in_track || !enter(decoder, word >> 2, at[1], 0))
                break;
            at += 2;
        } else {
            decoder->after = at + length;
            if (!take_long(decoder, at))
                break;
            at = decoder->after;
        }
    }
    return at;
}

bool decoder_take_block(struct decoder *decoder, const struct loaded_block *block)
{
    const struct extent *extent = block->extent;
    struct event_words words = block->words;
    if (!block->is_loaded)
        return false;
    decoder->frames_due = decoder->statement.scopes->len = 0;
    decoder->has_text = false;
    const uint16_t *stop = take_words(decoder, words);
    /* A live program may call a function that it defined after the ledgers were read. */
    if (stop != words.end && !trace_is_uneven(decoder->trace))
        trace_note_damage(decoder->trace, extent->offset,
                          "a block has an event that is not valid, at byte %zu of its events",
                          (size_t)(stop - words.start) * 2);
    return stop == words.end;
}
