/* Reads each lane's blocks in order, and ends it with what its state block and ledger add. */
#include "format/decoder.h"
#include "format/switches.h"
#include "format/window.h"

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
        if (!id || !decoder_look_up(decoder, id, &call))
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
    decoder_end_track(decoder, whole || trace_is_uneven(trace) ? CALL_OPEN : CALL_CUT);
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
        whole = decoder_take_block(decoder, block);
        trace->dropped = trace->dropped || (!whole && trace->live && trace->ring_bytes);
        expected = extent->sequence + 1;
    }
    if (end == lane->blocks->len) {
        end_lane(decoder, whole, expected);
    } else {
        decoder_end_track(decoder, CALL_CUT);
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
            decoder_take_block(decoder,
                               read_ahead_one(decoder->ahead, lane, lane->blocks->len - 1));
        decoder_end_track(decoder, 0);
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
        decoder_begin_track(decoder);
        decoder_give_unlaunched(decoder);
        decoder_end_track(decoder, 0);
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
