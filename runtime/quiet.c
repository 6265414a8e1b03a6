/* Decides which functions are quiet on a lane, and writes their counts and samples. */
#include "runtime/quiet.h"

#include "runtime/control.h"
#include "runtime/follow.h"
#include "runtime/patch.h"
#include "runtime/probe.h"
#include "runtime/session.h"
#include "runtime/stream.h"
#include "runtime/table.h"
#include "runtime/ticker.h"

/* A function turns quiet below this mean, and is timed again above twice that. */
#define CHEAP_NS 1000
#define RETRIAL_NS 2000000
/* A count is reported, with its stack, after about 1/32 of the calls so far, within bounds. */
#define COUNT_SHARE 32
#define COUNT_PERIOD_LEAST 512
#define PROBED_FROM_CALLS 8192

static uint32_t running_total(const struct ledger_entry *ledger)
{
    return ledger->counter.due - ledger->counter.left;
}

static bool is_counted(const struct entry *entry)
{
    return entry->ledger && !(entry->id & FUNCTION_HIDDEN);
}

static void set_counter(struct ledger_entry *ledger, uint32_t total, uint32_t left)
{
    STORE(ledger->counter.word, ((union counter){ .left = left, .due = total + left }).word);
}

/* The period is random, so that it does not fall in step with a loop. */
static void restart_counter(struct lane *lane, struct ledger_entry *ledger, uint32_t total)
{
    uint32_t range = total / COUNT_SHARE * 2;
    range = range < COUNT_PERIOD_LEAST   ? COUNT_PERIOD_LEAST
            : range > COUNT_PERIOD_LIMIT ? COUNT_PERIOD_LIMIT
                                         : range;
    lane->random = random_next(lane->random);
    set_counter(ledger, total, 1 + (uint32_t)(lane->random >> 33) % range);
}

/* The event comes first. Its running total tells the reader that `reported` may lag. */
static void report(struct lane *lane, struct entry *entry, enum op op)
{
    uint32_t total = running_total(entry->ledger);
    stream_put(lane, op, entry->id, total - entry->ledger->reported, total);
    lane_fence();
    if (lane->block_end)
        entry->ledger->reported = total;
}

/* The counter then runs out when the patcher wants to hear again, if that is sooner. */
static void offer_to_patch(const struct call *call, struct ledger_entry *ledger)
{
    uint32_t period = call->function == BALLAST_FUNCTION ? 1 : patch_notice(call);
    if (period < ledger->counter.left)
        set_counter(ledger, running_total(ledger), period);
}

void quiet_report(struct lane *lane, const struct call *call, struct entry *entry)
{
    lane->state->settled = false;
    restart_counter(lane, entry->ledger, running_total(entry->ledger) + 1);
    if (patch_wants_quiet())
        offer_to_patch(call, entry->ledger);
    bool was_probed = entry->ledger->reported >= PROBED_FROM_CALLS;
    report(lane, entry, OP_COUNT);
    if (was_probed)
        probe_offer(lane, entry->id, false);
    else if (entry->ledger->reported >= PROBED_FROM_CALLS)
        probe_begin(lane, entry->id, false);
    table_favour(lane, entry);
}

/* Writes the open quiet calls that have no event, unless they are all left out. */
static void reveal(struct lane *lane, uint64_t ticks)
{
    if (lane->written < lane->top && lane->written[1].context < CONTEXT_OUTSIDE)
        stream_reveal(lane, ticks);
}

void quiet_report_left_out(struct lane *lane, const struct call *call, struct entry *entry)
{
    struct ledger_entry *uncounted = &lane->uncounted;
    uint32_t calls = running_total(uncounted) - uncounted->reported;
    uncounted->reported += calls;
    restart_counter(lane, uncounted, uncounted->reported);
    /* One that only its place or the level leaves out may be wanted elsewhere, or later. */
    bool is_never_wanted = entry && entry->ledger == uncounted && !(entry->id & HIDDEN_BY_DEFAULT);
    if (patch_wants_all() ||
        (patch_wants_quiet() && (is_never_wanted || lane->frames->context == CONTEXT_HIDDEN)))
        offer_to_patch(call, uncounted);
    /* This call is still to be counted. */
    set_counter(uncounted, uncounted->reported, uncounted->counter.left + 1);
    if (entry && entry->ledger == uncounted)
        table_favour(lane, entry);
    if (lane->paused || uncounted->reported < PROBED_FROM_CALLS)
        return;
    reveal(lane, stream_now(lane));
    stream_put(lane, OP_SKIPPED, calls);
    probe_offer(lane, 0, false);
}

void quiet_tally_entry(struct lane *lane, struct entry *entry)
{
    if (is_counted(entry) && running_total(entry->ledger) != entry->ledger->reported)
        report(lane, entry, OP_TALLY);
}

void quiet_tally(struct lane *lane)
{
    for (struct entry *entry = lane->table; lane->has_quiet && entry < table_end(lane); entry++)
        quiet_tally_entry(lane, entry);
}

void quiet_recover(struct lane *lane)
{
    for (struct entry *entry = lane->table; lane->has_quiet && entry < table_end(lane); entry++) {
        if (entry_is_quiet(entry) && !entry->ledger->counter.left)
            entry->ledger->counter.left = 1;
    }
    quiet_tally(lane);
}

void quiet_declare_settled(struct lane *lane)
{
    for (struct entry *entry = lane->table; lane->has_quiet && entry < table_end(lane); entry++) {
        if (is_counted(entry))
            set_counter(entry->ledger, running_total(entry->ledger), 1);
    }
    lane->state->settled = lane->block_end != NULL;
}

static uint64_t to_ns(const struct lane *lane, uint64_t ticks)
{
    return clock_ticks_to_ns(ticks, lane->anchor.rate);
}

void quiet_begin_track(struct lane *lane)
{
    lane->seen_stamp = lane->seen_at = lane->last_ticks;
}

static void demote(struct lane *lane, struct entry *entry)
{
    SHIELDED;
    if (!lane_is_recording(lane) || !ticker_keep_going() || !table_prepare_quiet(lane, entry))
        return;
    if (!lane->has_quiet) {
        lane->has_quiet = true;
        lane->seen_stamp = lane->seen_at = clock_ticks();
    }
    lane->state->settled = false;
    entry->calls = running_total(entry->ledger);
    restart_counter(lane, entry->ledger, entry->calls);
    entry->key &= ~ENTRY_TIMED;
}

void quiet_promote(struct lane *lane, struct entry *entry)
{
    quiet_tally_entry(lane, entry);
    entry->key |= ENTRY_TIMED;
    entry->calls = entry->spent_ticks = 0;
}

void quiet_weigh(struct lane *lane, struct entry *entry, uint64_t duration_ticks)
{
    if (quiet_weigh_in_passing(entry, duration_ticks))
        return;
    quiet_spend(entry, duration_ticks);
    bool cheap = to_ns(lane, entry->spent_ticks) < (entry->calls + 1ULL) * CHEAP_NS;
    entry->calls = entry->spent_ticks = 0;
    entry->cheap_elsewhere = false;
    if (cheap && session.settings.level < LEVEL_QUIET)
        demote(lane, entry);
}

static void retry(struct lane *lane, struct entry *entry)
{
    uint64_t spent_ns = to_ns(lane, entry->spent_ticks);
    if (spent_ns < RETRIAL_NS)
        return;
    uint32_t total = running_total(entry->ledger), calls = total - entry->calls;
    entry->calls = total;
    entry->spent_ticks = 0;
    if (spent_ns > (uint64_t)calls * 2 * CHEAP_NS)
        quiet_promote(lane, entry);
}

/* Samples are the only measure of a quiet function's time, and its counter of its calls. A
 * recursion is charged for all its frames before it is judged. */
static void reconsider(struct lane *lane, const struct frame *from, uint64_t weight_ticks)
{
    for (int judging = 0; judging < 2; judging++) {
        for (const struct frame *frame = from; frame <= lane->top; frame++) {
            struct entry *entry = table_probe(lane, frame->call.function);
            if (entry && entry_is_quiet(entry) && judging)
                retry(lane, entry);
            else if (entry && entry_is_quiet(entry))
                quiet_spend(entry, weight_ticks);
        }
    }
}

/* From the lane's last look at the tick until `end`, a slow call may have passed unseen. */
static void report_stall(struct lane *lane, uint64_t end, uint64_t doubt_ticks)
{
    if (end > lane->seen_at + doubt_ticks &&
        to_ns(lane, end - lane->seen_at - doubt_ticks) >= SLOW_CALL_NS) {
        uint64_t step = stream_advance(lane, end);
        stream_put(lane, OP_STALL, step, end - lane->seen_at);
    }
}

/* Samples the stack, which no hook has changed since the first tick that the lane missed. */
static void sample(struct lane *lane, uintptr_t tick)
{
    uintptr_t missed = lane->seen_tick + TICK_STEP;
    bool first_look = lane->seen_tick == GATE_STALE;
    lane->seen_tick = tick;
    if (!lane->has_quiet || lane->paused)
        return;

    uint64_t now = clock_ticks(), first = tick_stamp(missed), latest = tick_stamp(tick);
    /* An old stamp means that the tick thread was parked while this stack stayed as it is. */
    if (!latest || latest > now || to_ns(lane, now - latest) >= SLOW_CALL_NS)
        latest = now;
    if (!first || first > latest)
        first = latest;
    uint64_t weight = latest > lane->seen_stamp ? latest - lane->seen_stamp : 0;
    if (!first_look)
        report_stall(lane, first, (latest - first) / TICK_STAMP_PRECISION);

    struct frame *unseen = lane->written + 1;
    reveal(lane, first);
    if (lane->written->quiet && !first_look)
        stream_put(lane, OP_SAMPLE, weight);
    reconsider(lane, unseen, weight);

    if (!ticker_keep_going()) {
        for (struct entry *entry = lane->table; entry < table_end(lane); entry++) {
            if (entry_is_quiet(entry))
                quiet_promote(lane, entry);
        }
        lane->has_quiet = false;
    }
    lane->seen_stamp = latest;
    lane->seen_at = stream_now(lane);
}

void quiet_catch_up(struct lane *lane)
{
    uintptr_t tick = tick_now();
    if (unlikely(lane->news_seen != LOAD(control.news)))
        follow_news(lane);
    if (tick % TICK_STEP && tick != lane->seen_tick) {
        sample(lane, tick);
        table_notice_unloads(lane);
    } else if (lane->has_quiet && !lane->paused) {
        uint64_t now = clock_ticks();
        report_stall(lane, now, 0);
        lane->seen_at = now;
    }
}
