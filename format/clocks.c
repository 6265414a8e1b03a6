/* Finds how far each file's clock is from the run's, and moves its times by that. */
#include "format/clocks.h"

/* The time of day drifts, and may be set, but two boots of a host are further apart than this. */
#define SAME_BOOT_NS 10000000000ULL
/* A header that asks for more is not believed, so that no time overflows. */
#define SHIFT_LIMIT_NS (1ULL << 61)
#define SHIFTED_EVENTS 256

static uint64_t booted_at(const struct trace *trace)
{
    return trace->start_unix_ns - trace->start_ns;
}

static const struct trace *first_of_boot(GPtrArray *firsts, struct trace *trace)
{
    for (unsigned i = firsts->len; i-- > 0;) {
        const struct trace *first = firsts->pdata[i];
        if (booted_at(trace) - booted_at(first) + SAME_BOOT_NS < 2 * SAME_BOOT_NS &&
            strcmp(trace->host, first->host) == 0)
            return first;
    }
    trace->boot = firsts->len;
    g_ptr_array_add(firsts, trace);
    return trace;
}

void clocks_align(struct run *run)
{
    g_autoptr(GPtrArray) firsts = g_ptr_array_new();
    uint64_t earliest_ns = UINT64_MAX;
    for (unsigned i = 0; i < run->traces->len; i++) {
        struct trace *trace = run_trace(run, i);
        const struct trace *first = first_of_boot(firsts, trace);
        trace->boot = first->boot;
        trace->shift_ns = booted_at(first);
        earliest_ns = MIN(earliest_ns, trace->shift_ns);
    }
    run->clocks = firsts->len;
    run->start_ns = UINT64_MAX;
    for (unsigned i = 0; i < run->traces->len; i++) {
        struct trace *trace = run_trace(run, i);
        trace->shift_ns = (trace->shift_ns - earliest_ns) % SHIFT_LIMIT_NS;
        if (trace->start_ns + trace->shift_ns <= run->start_ns) {
            run->start_ns = trace->start_ns + trace->shift_ns;
            run->start_unix_ns = trace->start_unix_ns;
        }
    }
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct sink *next = ((struct shifter *)sink)->next;
    next->begin_track(next, track);
}

static void end_track(struct sink *sink, const struct track *track)
{
    struct sink *next = ((struct shifter *)sink)->next;
    next->end_track(next, track);
}

static void take(struct sink *sink, const struct event *events, size_t count)
{
    const struct shifter *shifter = (struct shifter *)sink;
    struct event shifted[SHIFTED_EVENTS];
    for (size_t done = 0; done < count; done += SHIFTED_EVENTS) {
        size_t size = MIN(count - done, SHIFTED_EVENTS);
        for (size_t i = 0; i < size; i++) {
            shifted[i] = events[done + i];
            shifted[i].value += event_has_time(&shifted[i]) ? shifter->shift_ns : 0;
        }
        shifter->next->take(shifter->next, shifted, size);
    }
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    const struct shifter *shifter = (struct shifter *)sink;
    struct detail shifted = *detail;
    struct work work;
    shifted.time_ns += shifter->shift_ns;
    if (detail->kind == DETAIL_WORK) {
        work = *detail->work.work;
        shifted.work.work = &work;
        uint64_t *times[] = { &work.start_ns, &work.end_ns, &work.kernel.completed_ns,
                              &work.kernel.queued_ns, &work.kernel.submitted_ns };
        bool is_kernel = catalog_function(shifter->catalog, work.name)->type == NAME_KERNEL;
        for (size_t i = 0; i < (is_kernel ? G_N_ELEMENTS(times) : 2); i++)
            *times[i] += *times[i] ? shifter->shift_ns : 0;
    }
    shifter->next->take_detail(shifter->next, &shifted);
}

struct sink *shifter_init(struct shifter *shifter, uint64_t shift_ns, const struct catalog *catalog,
                          struct sink *next)
{
    *shifter = (struct shifter){ *next, next, catalog, shift_ns };
    shifter->sink.begin_track = next->begin_track ? begin_track : NULL;
    shifter->sink.take = next->take ? take : NULL;
    shifter->sink.end_track = next->end_track ? end_track : NULL;
    shifter->sink.take_detail = next->take_detail ? take_detail : NULL;
    return &shifter->sink;
}
