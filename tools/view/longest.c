/* One replay measures the calls and picks some; a second makes a profile of each that was picked.
 */
#include "tools/view/longest.h"

#include "format/costs.h"
#include "format/names.h"
#include "format/work.h"
#include "tools/view/words.h"

#define SAMPLE_CALLS 1000

struct finder {
    struct sink sink;
    struct longest *longest;
    struct catalog *catalog;
    const char *pattern;
    GByteArray *matches; /* by function */
    struct pick place;
    long nesting; /* of the calls that match */
    struct long_call call;

    /* The first replay's: */
    unsigned wanted;
    uint64_t least_ns, timed;
    GArray *sample;
    GRand *random;

    /* The second's: */
    bool is_second;
    GArray *stack; /* its first `depth` functions are open */
    unsigned depth;
    uint64_t next_pick;
    struct long_call *picked; /* the open call, if it is among the longest */
    struct sink *typical, *feed;
    struct costs costs;
};

static int longest_first(const void *a, const void *b)
{
    return (long_call_ns(a) < long_call_ns(b)) - (long_call_ns(a) > long_call_ns(b));
}

/* nvcc gives a kernel's name to the host function that launches it too. */
static bool is_stub(const struct catalog *catalog, const struct function *function)
{
    return function->type == NAME_FUNCTION &&
           g_hash_table_contains(catalog->others,
                                 &(struct function){ .name = function->name, .type = NAME_KERNEL });
}

static void follow_catalog(struct finder *finder)
{
    for (unsigned i = finder->matches->len; i < finder->catalog->functions->len; i++) {
        const struct function *function = catalog_function(finder->catalog, i);
        uint8_t matches =
            name_matches(function, finder->pattern) && !is_stub(finder->catalog, function);
        g_byte_array_append(finder->matches, &matches, 1);
    }
}

static void keep_longest(struct finder *finder)
{
    GArray *calls = finder->longest->calls;
    g_array_sort(calls, longest_first);
    if (calls->len >= finder->wanted) {
        g_array_set_size(calls, finder->wanted);
        finder->least_ns =
            long_call_ns(&g_array_index(calls, struct long_call, calls->len - 1)) + 1;
    }
}

static void measure(struct finder *finder, const struct long_call *call)
{
    struct longest *longest = finder->longest;
    longest->count++;
    if (long_call_ns(call) >= finder->least_ns &&
        g_array_append_vals(longest->calls, call, 1)->len / 2 > finder->wanted)
        keep_longest(finder);
    if (call->flags & ~CALL_RESUMED)
        return;
    /* Every timed call is as likely as any other to be in the sample. */
    if (++finder->timed <= SAMPLE_CALLS) {
        g_array_append_vals(finder->sample, call, 1);
        return;
    }
    uint64_t slot = (uint64_t)((__uint128_t)g_rand_int(finder->random) * finder->timed >> 32);
    if (slot < SAMPLE_CALLS)
        g_array_index(finder->sample, struct long_call, slot) = *call;
}

static struct long_call *find(const GArray *calls, const struct pick *place)
{
    return calls->len
               ? bsearch(place, calls->data, calls->len, sizeof(struct long_call), pick_compare)
               : NULL;
}

/* The number of the track's next call that is among these. */
static uint64_t pick_after(const GArray *calls, const struct pick *place)
{
    for (unsigned i = 0; i < calls->len; i++) {
        const struct pick *next = &g_array_index(calls, struct long_call, i).place;
        if (next->trace == place->trace && next->track == place->track && next->call > place->call)
            return next->call;
    }
    return UINT64_MAX;
}

static void begin_call(struct finder *finder, uint64_t ns, uint32_t function)
{
    finder->place.call++;
    if (!finder->is_second) {
        finder->call.place = finder->place;
        finder->call.start_ns = ns;
        finder->call.function = function;
        return;
    }
    if (finder->place.call < finder->next_pick)
        return;
    finder->next_pick = MIN(pick_after(finder->longest->calls, &finder->place),
                            pick_after(finder->sample, &finder->place));
    struct long_call *call = finder->picked = find(finder->longest->calls, &finder->place);
    finder->feed = find(finder->sample, &finder->place) ? finder->typical : NULL;
    if (call) {
        call->launched_ns = ns;
        call->callers = g_array_set_size(g_array_copy(finder->stack), finder->depth);
        call->arguments = g_byte_array_new();
        finder->feed = profile_begin(&call->spent, finder->catalog);
    }
}

static void end_call(struct finder *finder, uint64_t ns, unsigned flags)
{
    finder->call.end_ns = ns;
    finder->call.flags = flags;
    if (!finder->is_second)
        measure(finder, &finder->call);
    if (finder->picked)
        profile_end(finder->feed);
    finder->picked = NULL;
    finder->feed = NULL;
}

static void feed(struct finder *finder, const struct event *first, const struct event *end)
{
    for (const struct event *event = first; finder->picked && event < end; event++)
        finder->picked->hooks_ps += costs_of_event(&finder->costs, event);
    if (finder->feed)
        finder->feed->take(finder->feed, first, (size_t)(end - first));
}

static void follow_stack(struct finder *finder, const struct event *event)
{
    GArray *stack = finder->stack;
    if (event->kind == EVENT_EXIT)
        finder->depth--;
    else if (G_UNLIKELY(finder->depth == stack->len))
        finder->depth = g_array_append_val(stack, event->function)->len;
    else
        g_array_index(stack, uint32_t, finder->depth++) = event->function;
}

static void take(struct sink *sink, const struct event *events, size_t count)
{
    struct finder *finder = (struct finder *)sink;
    follow_catalog(finder);
    const uint8_t *matches = finder->matches->data;
    const struct event *unfed = events;
    for (const struct event *event = events; event < events + count; event++) {
        if (G_UNLIKELY(event->kind > EVENT_EXIT)) {
            if (event->kind == EVENT_COST)
                costs_take(&finder->costs, event);
            finder->longest->has_quiet |=
                (event->kind == EVENT_COUNT || event->kind == EVENT_TALLY) &&
                matches[event->function];
            continue;
        }
        bool is_enter = event->kind == EVENT_ENTER;
        finder->nesting += matches[event->function] * (is_enter ? 1L : -1L);
        if (matches[event->function] && finder->nesting == is_enter) {
            if (is_enter)
                unfed = event;
            else
                feed(finder, unfed, event + 1);
            if (is_enter && !(event->flags & CALL_RESUMED))
                begin_call(finder, event->value, event->function);
            else if (!is_enter && !(event->flags & CALL_SPLIT))
                end_call(finder, event->value, event->flags);
        }
        if (finder->is_second)
            follow_stack(finder, event);
    }
    if (finder->nesting)
        feed(finder, unfed, events + count);
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct finder *finder = (struct finder *)sink;
    const struct work *work = detail->kind == DETAIL_WORK ? detail->work.work : NULL;
    follow_catalog(finder);
    if (work && !finder->nesting && finder->matches->data[work->name] && work->end_ns) {
        begin_call(finder,
                   finder->is_second ? MIN(detail->time_ns ?: work->start_ns, work->start_ns)
                                     : work->start_ns,
                   work->name);
        if (finder->picked)
            work_arguments(work, finder->catalog, finder->picked->arguments);
        end_call(finder, work->end_ns, 0);
    } else if (work && finder->feed) {
        finder->feed->take_detail(finder->feed, detail);
    } else if (detail->kind == DETAIL_ARGUMENTS && finder->picked &&
               finder->depth <= finder->picked->callers->len + 1) {
        g_byte_array_append(finder->picked->arguments, detail->arguments.at,
                            (unsigned)(detail->arguments.end - detail->arguments.at));
    }
}

static void begin_track(struct sink *sink, const struct track *track)
{
    pick_next_track(&((struct finder *)sink)->place, track);
    ((struct finder *)sink)->next_pick = 0;
}

static void end_track(struct sink *sink, const struct track *track)
{
    struct finder *finder = (struct finder *)sink;
    GArray *calls = finder->longest->calls;
    if (finder->picked)
        end_call(finder, 0, 0);
    for (unsigned i = 0; finder->is_second && i < calls->len; i++) {
        struct long_call *call = &g_array_index(calls, struct long_call, i);
        if (call->callers && !call->thread) {
            call->thread = words_track(track);
            call->tid = track->tid;
        }
    }
}

/* Keeps the middle fifth of the sample. */
static void keep_typical(struct finder *finder)
{
    GArray *sample = finder->sample;
    g_array_sort(sample, longest_first);
    if (!sample->len)
        return;
    finder->longest->typical_ns =
        long_call_ns(&g_array_index(sample, struct long_call, sample->len / 2));
    unsigned first = sample->len / 2 - sample->len / 10, count = 2 * (sample->len / 10) + 1;
    g_array_set_size(g_array_remove_range(sample, 0, first), count);
    g_array_sort(sample, pick_compare);
    finder->longest->typical_count = count;
}

static void finish(struct finder *finder)
{
    struct longest *longest = finder->longest;
    profile_end(finder->typical);
    for (unsigned i = longest->calls->len; i-- > 0;) {
        struct long_call *call = &g_array_index(longest->calls, struct long_call, i);
        /* A running program's ring may have dropped it since the first replay. */
        if (!call->callers)
            g_array_remove_index(longest->calls, i);
        else if (find(finder->sample, &call->place))
            profile_merge(&longest->typical, &call->spent);
    }
    g_array_sort(longest->calls, longest_first);
}

static void long_call_clear(void *data)
{
    struct long_call *call = data;
    g_free(call->thread);
    g_clear_pointer(&call->callers, g_array_unref);
    g_clear_pointer(&call->arguments, g_byte_array_unref);
    profile_deinit(&call->spent);
}

bool longest_init(struct longest *longest, struct run *run, const char *pattern, unsigned count,
                  GError **error)
{
    *longest = (struct longest){ .calls = g_array_new(false, false, sizeof(struct long_call)) };
    g_array_set_clear_func(longest->calls, long_call_clear);
    g_autoptr(GByteArray) matches = g_byte_array_new();
    g_autoptr(GArray) sample = g_array_new(false, false, sizeof(struct long_call));
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct finder finder = { { begin_track, take, end_track, .take_detail = take_detail },
                             longest,
                             &run->catalog,
                             pattern,
                             matches,
                             .wanted = count,
                             .sample = sample,
                             .random = random,
                             .stack = stack };
    if (!run_replay(run, &finder.sink, error))
        return false;
    keep_longest(&finder);
    keep_typical(&finder);
    g_array_sort(longest->calls, pick_compare);

    finder.is_second = true;
    finder.sink.wants_costs = !overhead_is_kept;
    finder.place = (struct pick){ 0 };
    finder.typical = profile_begin(&longest->typical, &run->catalog);
    bool done = !longest->count || run_replay(run, &finder.sink, error);
    finish(&finder);
    costs_deinit(&finder.costs);
    return done;
}

void longest_deinit(struct longest *longest)
{
    g_clear_pointer(&longest->calls, g_array_unref);
    profile_deinit(&longest->typical);
}
