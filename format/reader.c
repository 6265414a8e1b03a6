/* Decodes each lane's blocks in order, and ends it with what its state block and ledger add. */
#include "format/events.h"
#include "format/nesting.h"

/* No trace is this long, and sums of such times do not overflow. */
#define TIME_LIMIT_NS (1ULL << 62)

struct last_count {
    const struct lane_index *lane;
    uint32_t total;
};

struct decoder {
    struct nesting nesting;
    struct trace *trace;
    const struct lane_index *lane;
    struct event_codec codec;
    const uint32_t *functions;
    size_t function_count;

    uint64_t anchor_ns, rate, ticks; /* `ticks` have passed since the anchor */
    struct track track;
    bool in_track;
    GArray *listed; /* struct open_call: the frames of an OP_STACK so far */
    size_t frames_due, stated_depth;
    struct last_count *last_counts; /* by function id */
    uint64_t end_ns;                /* the last time at which the process is known to have lived */
};

static inline uint64_t to_ns(const struct decoder *decoder, uint64_t ticks)
{
    return (uint64_t)((unsigned __int128)ticks * decoder->rate >> RATE_SHIFT) % TIME_LIMIT_NS;
}

/* A new anchor can lie a few nanoseconds before the time reached from the old one. */
static inline void advance(struct decoder *decoder, uint64_t ticks)
{
    decoder->ticks += ticks;
    uint64_t ns = decoder->anchor_ns + to_ns(decoder, decoder->ticks);
    decoder->nesting.now_ns = MAX(decoder->nesting.now_ns, ns);
}

/* Id 0 is what the runtime writes for a function it could not define as the recording stopped. */
static inline bool look_up(const struct decoder *decoder, uint64_t id, uint32_t *function)
{
    *function = id < decoder->function_count ? decoder->functions[id] : FUNCTION_UNKNOWN;
    return G_LIKELY(*function != FUNCTION_UNKNOWN) || id == 0 || decoder->trace->damage->len;
}

static inline bool enter(struct decoder *decoder, uint64_t ticks, uint64_t id, unsigned flags)
{
    uint32_t function;
    if (G_UNLIKELY(!look_up(decoder, id, &function) || decoder->nesting.depth >= DEPTH_LIMIT))
        return false;
    advance(decoder, ticks);
    nesting_enter(&decoder->nesting, function, flags);
    return true;
}

static void end_track(struct decoder *decoder, unsigned flags)
{
    struct sink *sink = decoder->nesting.sink;
    nesting_close(&decoder->nesting, 0, flags);
    nesting_flush(&decoder->nesting);
    if (decoder->in_track && sink->end_track)
        sink->end_track(sink, &decoder->track);
    decoder->in_track = false;
}

static bool take_track(struct decoder *decoder, const uint64_t *operands)
{
    struct sink *sink = decoder->nesting.sink;
    bool is_new = !decoder->in_track || decoder->track.serial != operands[1];
    if (operands[0] > TRACK_SIGNAL)
        return false;
    if (is_new) {
        end_track(decoder, CALL_CUT);
        decoder->track = (struct track){ decoder->trace, (enum track_kind)operands[0], operands[1],
                                         (uint32_t)operands[2], .name = "" };
    }
    memcpy(decoder->track.name, &operands[3], THREAD_NAME_BYTES);
    if (is_new && sink->begin_track)
        sink->begin_track(sink, &decoder->track);
    decoder->in_track = true;
    return true;
}

static bool take_stack(struct decoder *decoder, enum op op, const uint64_t *operands)
{
    if (op == OP_STACK) {
        if (operands[0] > DEPTH_LIMIT || operands[1] > operands[0])
            return false;
        g_array_set_size(decoder->listed, 0);
        decoder->stated_depth = operands[0];
        decoder->frames_due = operands[1];
    } else {
        struct open_call call = { .flags = operands[1] ? CALL_QUIET : 0 };
        if (!decoder->frames_due || !look_up(decoder, operands[0], &call.function))
            return false;
        g_array_append_val(decoder->listed, call);
        decoder->frames_due--;
    }
    if (!decoder->frames_due)
        nesting_restate(&decoder->nesting, (const struct open_call *)decoder->listed->data,
                        decoder->listed->len, decoder->stated_depth);
    return true;
}

static bool take_count(struct decoder *decoder, enum op op, const uint64_t *operands)
{
    struct nesting *nesting = &decoder->nesting;
    uint32_t function;
    if (!look_up(decoder, operands[0], &function) || operands[1] > COUNT_PERIOD_LIMIT)
        return false;
    uint32_t calls = (uint32_t)operands[1], total = (uint32_t)operands[2];
    if (function != FUNCTION_UNKNOWN) {
        /* A hook that a signal handler jumped out of may have reported some of them already. */
        struct last_count *last = &decoder->last_counts[operands[0]];
        if (last->lane == decoder->lane && calls != total)
            calls = MIN(calls, total - last->total);
        *last = (struct last_count){ decoder->lane, total };
    }
    bool has_path =
        op == OP_COUNT && nesting->depth && nesting->calls[nesting->depth - 1].function == function;
    nesting_emit(nesting, has_path ? EVENT_COUNT : EVENT_TALLY, calls, function, 0);
    return true;
}

static bool take_long(struct decoder *decoder, const uint16_t *event)
{
    struct nesting *nesting = &decoder->nesting;
    enum op op = (*event >> 2) & 0x3f;
    uint64_t operands[OP_OPERAND_LIMIT];
    if (!event_operands(event, operands) || (!decoder->in_track && op > OP_TRACK))
        return false;
    switch (op) {
    case OP_CLOCK:
        decoder->anchor_ns = operands[0] % TIME_LIMIT_NS;
        decoder->rate = operands[1];
        decoder->ticks = 0;
        advance(decoder, 0);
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
        advance(decoder, operands[0]);
        return nesting_exit(nesting, op == OP_EXIT ? 0 : CALL_UNWOUND);
    case OP_SAMPLE:
        if (nesting->depth && (nesting->calls[nesting->depth - 1].flags & CALL_QUIET))
            nesting_emit(nesting, EVENT_SAMPLE, to_ns(decoder, operands[0]), 0, 0);
        return true;
    case OP_COUNT:
    case OP_TALLY:
        return take_count(decoder, op, operands);
    case OP_STALL:
        advance(decoder, operands[0]);
        nesting_emit(nesting, EVENT_STALL, nesting->now_ns,
                     (uint32_t)MIN(to_ns(decoder, operands[1]) / 1000, UINT32_MAX), 0);
        return true;
    case OP_WAIT:
        advance(decoder, operands[0]);
        return true;
    default:
        return false;
    }
}

/* Returns where it had to stop. */
static const uint16_t *take_words(struct decoder *decoder, struct event_words words)
{
    const uint16_t *at = words.start;
    while (at < words.end) {
        uint16_t word = *at;
        size_t length = event_length(word);
        if (word & 1) {
            advance(decoder, word >> 1);
            if (!nesting_exit(&decoder->nesting, 0))
                break;
        } else if (!length || length > (size_t)(words.end - at) ||
                   !(word & 2 ? decoder->in_track && enter(decoder, word >> 2, at[1], 0)
                              : take_long(decoder, at))) {
            break;
        }
        at += length;
    }
    return at;
}

static bool take_block(struct decoder *decoder, const struct extent *extent)
{
    struct event_words words;
    if (!event_codec_load(&decoder->codec, decoder->trace, extent, &words))
        return false;
    decoder->frames_due = 0;
    const uint16_t *stop = take_words(decoder, words);
    /* A live program may call a function that it defined after the ledgers were read. */
    if (stop != words.end && !trace_is_moving(decoder->trace))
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
             !(trace_is_moving(decoder->trace) && (int32_t)(last.total - count.reported) > 0)))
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
        uint32_t function;
        uint32_t id = state->mirror[(nesting_true_depth(nesting) + 1) % MIRROR_FRAMES];
        if (!id || !look_up(decoder, id, &function))
            break;
        nesting->now_ns = MAX(nesting->now_ns, start_ns);
        nesting_enter(nesting, function, CALL_QUIET);
    }
    nesting->now_ns = MAX(nesting->now_ns, decoder->end_ns);
}

static void end_lane(struct decoder *decoder, bool whole, uint32_t block_count)
{
    struct trace *trace = decoder->trace;
    struct lane_state state;
    if (!trace_read_lane_state(trace, decoder->lane, &state) && !trace_is_moving(trace))
        trace_note_damage(trace, decoder->lane->state.offset, "a thread's state is missing");
    if (state.blocks > block_count) {
        whole = false;
        if (!trace_is_moving(trace))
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
    end_track(decoder, whole || trace_is_moving(trace) ? CALL_OPEN : CALL_CUT);
}

static void take_lane(struct decoder *decoder, const struct lane_index *lane)
{
    struct trace *trace = decoder->trace;
    uint32_t expected = 0;
    bool whole = true;
    decoder->lane = lane;
    decoder->nesting.now_ns = 0;
    for (size_t i = lane_first_block(trace, lane); i < lane->blocks->len; i++) {
        const struct extent *extent = &g_array_index(lane->blocks, struct extent, i);
        if (extent->sequence != expected) {
            whole = false;
            if (trace->ring_bytes)
                trace->dropped = true;
            else if (!trace_is_moving(trace))
                trace_note_damage(trace, extent->offset, "events before this block are missing");
        }
        if (extent->sequence < expected)
            continue;
        if (!whole)
            nesting_close(&decoder->nesting, 0, CALL_CUT);
        whole = take_block(decoder, extent);
        trace->dropped = trace->dropped || (!whole && trace->live && trace->ring_bytes);
        expected = extent->sequence + 1;
    }
    end_lane(decoder, whole, expected);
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
            take_block(decoder, &g_array_index(lane->blocks, struct extent, lane->blocks->len - 1));
        end_track(decoder, 0);
        end_ns = MAX(end_ns, decoder->nesting.now_ns);
    }
    return end_ns;
}

void trace_replay(struct trace *trace, struct sink *sink)
{
    g_autofree struct decoder *decoder = g_new0(struct decoder, 1);
    g_autoptr(GArray) listed = g_array_new(false, false, sizeof(struct open_call));
    g_autofree struct last_count *last_counts = g_new0(struct last_count, trace->functions->len);
    decoder->trace = trace;
    decoder->listed = listed;
    decoder->last_counts = last_counts;
    decoder->functions = (const uint32_t *)trace->functions->data;
    decoder->function_count = trace->functions->len;
    decoder->nesting.next = decoder->nesting.batch;
    event_codec_init(&decoder->codec);

    static struct sink nowhere;
    decoder->nesting.sink = &nowhere;
    decoder->end_ns = find_end(decoder);
    decoder->nesting.sink = sink;
    for (unsigned i = 0; i < trace->lanes->len; i++)
        take_lane(decoder, trace->lanes->pdata[i]);

    event_codec_deinit(&decoder->codec);
    g_free(decoder->nesting.calls);
}
