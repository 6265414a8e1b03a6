/* Decodes each lane's blocks in order, and ends it with what its state block and ledger add. */
#include "format/decoder.h"
#include "format/switches.h"
#include "format/window.h"

/* Below this, the ticks of a batch of short events times the rate fit in 64 bits. */
#define SHORT_RATE_LIMIT (UINT64_MAX / 2 / BATCH_EVENTS / SHORT_EXIT_TICKS)

/* Id 0 is what the runtime writes for a function it could not define as the recording stopped. */
static inline bool look_up(const struct decoder *decoder, uint64_t id, struct open_call *call)
{
    call->function = id < decoder->function_count ? decoder->functions[id] : FUNCTION_UNKNOWN;
    if (G_LIKELY(call->function != FUNCTION_UNKNOWN))
        return true;
    call->flags |= id >> 31 == 1 ? CALL_LEFT_OUT : 0;
    return id == 0 || id >> 31 == 1 || decoder->trace->damage->len;
}

static inline bool enter(struct decoder *decoder, uint64_t ticks, uint64_t id, unsigned flags)
{
    struct open_call call = { .flags = flags };
    if (G_UNLIKELY(!look_up(decoder, id, &call) || decoder->nesting.depth >= DEPTH_LIMIT))
        return false;
    decoder_advance(decoder, ticks);
    nesting_enter(&decoder->nesting, call.function, call.flags);
    return true;
}

static void end_track(struct decoder *decoder, unsigned flags)
{
    struct sink *sink = decoder->nesting.sink;
    nesting_close(&decoder->nesting, flags);
    nesting_flush(&decoder->nesting);
    if (decoder->in_track && sink->end_track)
        sink->end_track(sink, &decoder->track);
    decoder->in_track = false;
}

static void begin_track(struct decoder *decoder)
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
        end_track(decoder, CALL_CUT);
        decoder->track = (struct track){ decoder->trace, (enum track_kind)operands[0], operands[1],
                                         (uint32_t)operands[2], .name = "" };
        if (operands[0] == TRACK_THREAD)
            decoder->track.label = facts_label(&decoder->trace->facts, "thread", operands[2]);
    }
    memcpy(decoder->track.name, &operands[3], THREAD_NAME_BYTES);
    if (is_new)
        begin_track(decoder);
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
        if (!decoder->frames_due || !look_up(decoder, operands[0], &call))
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
    if (!look_up(decoder, operands[0], &call) || call.flags || operands[1] > COUNT_PERIOD_LIMIT)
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
    if (!look_up(decoder, operands[0], &call))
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
        if ((*at & 3) && decoder->in_track && decoder->nesting.calls)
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

static bool take_block(struct decoder *decoder, const struct loaded_block *block)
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

static void add_unreported(struct decoder *decoder)
{
    for (unsigned i = 0; i < decoder->lane->unreported->len; i++) {
        struct unreported count = g_array_index(decoder->lane->unreported, struct unreported, i);
        /* The events are ahead of the ledger after a kill between the two, and in a live trace. */
        struct last_count last = decoder->last_counts[count.function];
        if (last.lane != decoder->lane ||
            (last.total != count.total &&
             !(trace_is_uneven(decoder->trace) && (int32_t)(last.total - count.reported) > 0)))
            nesting_emit(&decoder->nesting, EVENT_TALLY, count.total - count.reported,
                         decoder->functions[count.function], 0);
    }
}

static void add_open_calls(struct decoder *decoder, const struct lane_state *state)
{
    struct nesting *nesting = &decoder->nesting;
    bool start_known = state->mirror_open.inverse == ~state->mirror_open.ns;
    uint64_t start_ns = start_known ? MIN(state->mirror_open.ns, decoder->end_ns) : decoder->end_ns;
    for (unsigned i = 0; i < MIRROR_FRAMES; i++) {
        struct open_call call = { .flags = CALL_QUIET };
        uint32_t id = state->mirror[(nesting_true_depth(nesting) + 1) % MIRROR_FRAMES];
        if (!id || !look_up(decoder, id, &call))
            break;
        nesting->now_ns = MAX(nesting->now_ns, start_ns);
        nesting_enter(nesting, call.function, call.flags);
    }
    nesting->now_ns = MAX(nesting->now_ns, decoder->end_ns);
}

static void end_lane(struct decoder *decoder, bool whole, uint32_t block_count)
{
    struct trace *trace = decoder->trace;
    struct lane_state state;
    if (!trace_read_lane_state(trace, decoder->lane, &state) && !trace_is_uneven(trace))
        trace_note_damage(trace, decoder->lane->state.offset, "a thread's state is missing");
    if (state.blocks > block_count) {
        whole = false;
        if (!trace_is_uneven(trace))
            trace_note_damage(trace, decoder->lane->state.offset,
                              "the last events of this thread are missing");
    }
    if (decoder->in_track && whole) {
        if (state.name[0])
            memcpy(decoder->track.name, state.name, sizeof state.name);
        add_open_calls(decoder, &state);
        if (!state.settled)
            add_unreported(decoder);
    }
    end_track(decoder, whole || trace_is_uneven(trace) ? CALL_OPEN : CALL_CUT);
}

static void take_lane(struct decoder *decoder, const struct lane_index *lane)
{
    struct trace *trace = decoder->trace;
    const struct extent *blocks = (const struct extent *)lane->blocks->data;
    size_t oldest = lane_first_block(trace, lane), first = oldest, end = lane->blocks->len;
    if (decoder->skips && !decoder->switches)
        window_narrow(decoder->ahead, lane, &first, &end);
    uint32_t expected = first > oldest ? blocks[first].sequence : 0;
    bool whole = true;
    trace->dropped =
        trace->dropped || (trace->ring_bytes && first > oldest && blocks[oldest].sequence);
    decoder->lane = lane;
    decoder->nesting.now_ns = 0;
    read_ahead_start(decoder->ahead, lane, first, end);
    for (const struct loaded_block *block; (block = read_ahead_next(decoder->ahead));) {
        const struct extent *extent = block->extent;
        if (extent->sequence != expected) {
            whole = false;
            if (trace->ring_bytes)
                trace->dropped = true;
            else if (!trace_is_uneven(trace))
                trace_note_damage(trace, extent->offset, "events before this block are missing");
        }
        if (extent->sequence < expected)
            continue;
        if (!whole) {
            nesting_close(&decoder->nesting, CALL_CUT);
            decoder->arguments->len = 0;
        }
        whole = take_block(decoder, block);
        trace->dropped = trace->dropped || (!whole && trace->live && trace->ring_bytes);
        expected = extent->sequence + 1;
    }
    if (end == lane->blocks->len) {
        end_lane(decoder, whole, expected);
    } else {
        end_track(decoder, CALL_CUT);
        decoder->arguments->len = 0;
    }
}

/* After a crash, the latest event of any thread is the last sign of life of them all. */
static uint64_t find_end(struct decoder *decoder)
{
    struct trace *trace = decoder->trace;
    uint64_t end_ns = trace->status.stopped.ns  ? trace->status.stopped.ns
                      : trace_has_exited(trace) ? trace->status.exited.ns
                                                : trace->ended_ns;
    if (end_ns)
        return end_ns % TIME_LIMIT_NS;
    if (trace->live && strcmp(trace->host, g_get_host_name()) == 0)
        return trace->opened_ns;
    for (unsigned i = 0; i < trace->lanes->len; i++) {
        const struct lane_index *lane = trace->lanes->pdata[i];
        decoder->nesting.now_ns = 0;
        if (lane->blocks->len)
            take_block(decoder, read_ahead_one(decoder->ahead, lane, lane->blocks->len - 1));
        end_track(decoder, 0);
        end_ns = MAX(end_ns, decoder->nesting.now_ns);
    }
    return end_ns;
}

static bool holds_work(const struct trace *trace, const struct lane_index *lane)
{
    return lane->number + 1 == trace->status.work_lane;
}

/* Device work comes late and in no order, so it is read before the calls that launched it. */
static bool gather_work(struct decoder *decoder, bool wanted, GError **error)
{
    struct trace *trace = decoder->trace;
    struct join *join = wanted && trace->status.work_lane ? join_create(trace->first_serial) : NULL;
    decoder->gathering = join;
    for (unsigned i = 0; trace->status.work_lane && i < trace->lanes->len; i++) {
        if (holds_work(trace, trace->lanes->pdata[i]))
            take_lane(decoder, trace->lanes->pdata[i]);
    }
    decoder->gathering = NULL;
    decoder->join = join;
    if (join)
        trace->facts.work_without_launch = trace->facts.launches_without_work = 0;
    return !join || join_close(join, error);
}

static bool holds_switches(const struct trace *trace, const struct lane_index *lane)
{
    return lane->number + 1 == trace->status.switch_lane;
}

/* A thread may have been blocked since long before the selected time, so no block is skipped. */
static bool gather_switches(struct decoder *decoder, bool wanted, GError **error)
{
    struct trace *trace = decoder->trace;
    decoder->switches = wanted && trace->status.switch_lane ? switches_create() : NULL;
    for (unsigned i = 0; trace->status.switch_lane && i < trace->lanes->len; i++) {
        if (holds_switches(trace, trace->lanes->pdata[i]))
            take_lane(decoder, trace->lanes->pdata[i]);
    }
    trace->switches = g_steal_pointer(&decoder->switches);
    return !trace->switches || spool_close(trace->switches, error);
}

static void take_tracks(struct decoder *decoder)
{
    struct trace *trace = decoder->trace;
    for (unsigned i = 0; i < trace->lanes->len; i++) {
        if (!holds_work(trace, trace->lanes->pdata[i]) &&
            !holds_switches(trace, trace->lanes->pdata[i]))
            take_lane(decoder, trace->lanes->pdata[i]);
    }
    if (decoder->join) {
        decoder->track = (struct track){ trace, TRACK_SERVICE, .name = "" };
        decoder->nesting.now_ns = 0;
        begin_track(decoder);
        decoder_give_unlaunched(decoder);
        end_track(decoder, 0);
    }
}

/* It starts with a sink that takes nothing. */
static struct decoder *decoder_create(struct trace *trace)
{
    static struct sink nowhere;
    struct decoder *decoder = g_new0(struct decoder, 1);
    decoder->trace = trace;
    decoder->statement.calls = g_array_new(false, false, sizeof(struct open_call));
    decoder->statement.scopes = g_array_new(false, false, sizeof(struct open_scope));
    decoder->arguments = g_byte_array_new();
    decoder->last_counts = g_new0(struct last_count, trace->functions->len);
    decoder->functions = (const uint32_t *)trace->functions->data;
    decoder->function_count = trace->functions->len;
    decoder->nesting.next = decoder->nesting.batch;
    decoder->nesting.sink = &nowhere;
    decoder->ahead = read_ahead_create(trace, false);
    decoder->end_ns = find_end(decoder);
    return decoder;
}

static void decoder_destroy(struct decoder *decoder)
{
    read_ahead_destroy(decoder->ahead);
    nesting_deinit(&decoder->nesting);
    g_array_unref(decoder->statement.calls);
    g_array_unref(decoder->statement.scopes);
    g_byte_array_unref(decoder->arguments);
    g_free(decoder->last_counts);
    estimator_deinit(&decoder->estimator);
    costs_deinit(&decoder->costs);
    g_free(decoder);
}

uint64_t trace_end_ns(struct trace *trace)
{
    struct decoder *decoder = decoder_create(trace);
    uint64_t end_ns = decoder->end_ns;
    decoder_destroy(decoder);
    return end_ns;
}

bool trace_replay(struct trace *trace, struct sink *sink, GError **error)
{
    struct decoder *decoder = decoder_create(trace);
    decoder->skips = sink->wants_window && window_can_skip(trace);
    decoder->derived = derived_create(trace);
    bool done = gather_switches(decoder, sink->wants_switches, error) &&
                gather_work(decoder, sink->take_detail, error);
    decoder->nesting.sink = sink;
    if (done) {
        take_tracks(decoder);
        done = derived_give(decoder->derived, &decoder->nesting,
                            sink->wants_devices ? decoder->join : NULL, decoder->end_ns, error);
    }

    g_clear_pointer(&decoder->join, join_destroy);
    spool_clear(&trace->switches);
    derived_destroy(decoder->derived);
    decoder_destroy(decoder);
    return done;
}
