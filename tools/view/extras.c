/* Makes counters of the program's values, of memory in use and of CPU time; and pairs flows. */
#include "tools/view/extras.h"

#include "format/allocations.h"
#include "format/cpu.h"

/* CPU use is summed in these parts of a percent, so that the sum comes back to 0. */
#define PERCENT_PARTS 100

struct point {
    uint64_t series, time_ns;
    double value;
};

/* In a series, beside its name: its values are changes, to be added up; and it is a CPU's. */
#define SERIES_SUMMED (1ULL << 32)
#define SERIES_CPU (1ULL << 33)

struct flow_end {
    uint64_t id, time_ns;
    uint64_t track;
    uint32_t name, is_in;
};

struct extras {
    struct allocations allocations;
    struct timeline *timeline;
    struct catalog *catalog;
    struct slice_report *report;
    const struct trace *trace;
    struct spool *points, *flows, *cpu;
    uint32_t last_place, place_series;
    uint64_t last_arrow;
};

static void add_point(struct extras *extras, uint64_t series, uint64_t time_ns, double value)
{
    if (!extras->points)
        extras->points = spool_create(sizeof(struct point), true);
    spool_add(extras->points, &(struct point){ series, time_ns, value });
}

G_GNUC_PRINTF(2, 3) static uint32_t series_named(struct extras *extras, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return catalog_add_name(extras->catalog, NAME_LABEL, name, NULL)->index;
}

static void take_change(struct allocations *allocations, uint64_t time_ns, uint32_t place,
                        uint32_t site, int64_t bytes)
{
    (void)site;
    struct extras *extras = (struct extras *)allocations;
    if (place != extras->last_place || !extras->place_series)
        extras->place_series = series_named(extras, "bytes in use: %s",
                                            catalog_function(extras->catalog, place)->name);
    extras->last_place = place;
    add_point(extras, extras->place_series | SERIES_SUMMED, time_ns, (double)bytes);
}

static void add_cpu(struct extras *extras, const struct cpu_use *use, const char *owner)
{
    for (int system = 0; system < 2; system++) {
        double used_ns = (double)(system ? use->system_ns : use->user_ns);
        double parts = (double)(uint32_t)MIN(
            used_ns * 100 * PERCENT_PARTS / (double)(use->to_ns - use->from_ns), UINT32_MAX);
        if (parts == 0)
            continue;
        uint64_t series =
            series_named(extras, "CPU of %s: %s %%", owner, system ? "system" : "user");
        add_point(extras, series | SERIES_SUMMED | SERIES_CPU, use->from_ns, parts);
        add_point(extras, series | SERIES_SUMMED | SERIES_CPU, use->to_ns, -parts);
    }
}

static void take_cpu(void *context, const struct cpu_use *use)
{
    struct extras *extras = context;
    g_autofree char *thread = g_strdup_printf("thread %u", use->tid);
    add_cpu(extras, use,
            use->owner == CPU_MACHINE   ? "machine"
            : use->owner == CPU_PROCESS ? "process"
                                        : thread);
    if (use->stage) {
        g_autofree char *stage =
            g_strconcat("stage ", catalog_function(extras->catalog, use->stage)->name, NULL);
        add_cpu(extras, use, stage);
    }
}

struct extras *extras_create(struct timeline *timeline, struct catalog *catalog,
                             struct slice_report *report)
{
    struct extras *extras = g_new(struct extras, 1);
    *extras =
        (struct extras){ { .take_change = take_change }, timeline, catalog, .report = report };
    return extras;
}

void extras_destroy(struct extras *extras)
{
    spool_clear(&extras->allocations.events);
    spool_clear(&extras->points);
    spool_clear(&extras->flows);
    spool_clear(&extras->cpu);
    g_free(extras);
}

void extras_add(struct extras *extras, const struct detail *detail)
{
    if (detail->kind == DETAIL_COUNTER || detail->kind == DETAIL_GAUGE) {
        if (__builtin_isfinite(detail->number))
            add_point(extras, detail->name, detail->time_ns, detail->number);
    } else if (detail->kind == DETAIL_CPU) {
        cpu_add(&extras->cpu, detail);
    } else if (detail->kind == DETAIL_ALLOCATE || detail->kind == DETAIL_FREE) {
        allocations_add(&extras->allocations, detail, 0);
    } else if (detail_is_flow(detail)) {
        if (!extras->flows)
            extras->flows = spool_create(sizeof(struct flow_end), true);
        spool_add(extras->flows,
                  &(struct flow_end){ detail->id, detail->time_ns, extras->timeline->track,
                                      detail->name, detail->kind == DETAIL_FLOW_IN });
    } else if (detail->kind == DETAIL_STEP_END || detail->kind == DETAIL_STEP_BEGIN) {
        add_point(extras, series_named(extras, "step"), detail->time_ns,
                  (double)detail->step.number + (detail->kind == DETAIL_STEP_END));
    }
}

/* Of each `stride` points, the least, the greatest and the last are written. */
static uint64_t write_series(struct extras *extras, struct spool *points, uint64_t first,
                             uint64_t stride)
{
    struct timeline *timeline = extras->timeline;
    uint64_t series = ((const struct point *)spool_at(points, first))->series;
    uint64_t end = spool_find(points, series + 1), held = 0;
    double sum = 0, scale = series & SERIES_CPU ? 1.0 / PERCENT_PARTS : 1;
    struct point low = { 0 }, high = { 0 };
    timeline->begin_counter(timeline, extras->trace, series & SERIES_CPU ? "CPU" : NULL,
                            catalog_function(extras->catalog, (uint32_t)series)->name);
    for (uint64_t i = first; i < end; i++) {
        struct point point = *(const struct point *)spool_at(points, i);
        point.value = sum = series & SERIES_SUMMED ? sum + point.value : point.value;
        if ((series & SERIES_SUMMED) && i + 1 < end &&
            ((const struct point *)spool_at(points, i + 1))->time_ns == point.time_ns)
            continue;
        low = !held || point.value < low.value ? point : low;
        high = !held || point.value > high.value ? point : high;
        if (++held < stride && i + 1 < end)
            continue;
        const struct point *kept[] = { low.time_ns < high.time_ns ? &low : &high,
                                       low.time_ns < high.time_ns ? &high : &low, &point };
        for (size_t k = 0; k < G_N_ELEMENTS(kept); k++) {
            if (kept[k] == &point || kept[k]->time_ns != kept[k + 1]->time_ns) {
                timeline->point(timeline, kept[k]->time_ns, kept[k]->value * scale);
                held--;
            }
        }
        extras->report->thinned_points += held;
        held = 0;
    }
    return end;
}

/* Whole flows are left out, so no arrow loses an end. */
static void write_flows(struct extras *extras, struct spool *flows)
{
    struct timeline *timeline = extras->timeline;
    struct slice_report *report = extras->report;
    uint64_t count = spool_count(flows), seen = 0;
    struct flow_end source = { .is_in = true };
    for (uint64_t i = 0; i < count; i++) {
        struct flow_end end = *(const struct flow_end *)spool_at(flows, i);
        const struct flow_end *next = i + 1 < count ? spool_at(flows, i + 1) : NULL;
        if (!end.is_in)
            source = end;
        if (!end.is_in && next && next->id == end.id && next->is_in)
            continue;
        if (seen++ % report->flow_stride) {
            report->thinned_flows++;
            continue;
        }
        bool is_pair = end.is_in && !source.is_in && source.id == end.id;
        /* Those of device work have lower ids. */
        struct arrow arrow = { 1ULL << 63 | ++extras->last_arrow, true };
        if (is_pair)
            timeline->instant(timeline, source.track, source.time_ns,
                              catalog_function(extras->catalog, source.name)->name, &arrow);
        arrow.starts = false;
        timeline->instant(timeline, end.track, end.time_ns,
                          catalog_function(extras->catalog, end.name)->name,
                          is_pair ? &arrow : NULL);
        report->slices += 1 + is_pair;
    }
}

bool extras_write(struct extras *extras, const struct trace *trace, GError **error)
{
    extras->trace = trace;
    if (!allocations_finish(&extras->allocations, error) ||
        !cpu_finish(&extras->cpu, take_cpu, extras, error))
        return false;
    AUTO_SPOOL *points = g_steal_pointer(&extras->points);
    AUTO_SPOOL *flows = g_steal_pointer(&extras->flows);
    if ((points && !spool_close(points, error)) || (flows && !spool_close(flows, error)))
        return false;
    uint64_t count = points ? spool_count(points) : 0, limit = extras->report->point_limit;
    for (uint64_t i = 0; i < count;)
        i = write_series(extras, points, i, limit && count > limit ? 3 * count / limit + 1 : 1);
    if (flows)
        write_flows(extras, flows);
    return true;
}
