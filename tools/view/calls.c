/* Turns profiles into the rows of `summary`. */
#include "tools/view/calls.h"

#include "tools/view/notes.h"
#include "tools/view/words.h"

enum {
    NAME,
    CALLS,
    TOTAL,
    SELF,
    SELF_ERROR,
    SHARE,
    MEAN,
    MIN_NS,
    P50,
    P90,
    P99,
    MAX_NS,
    GPU,
    OFF_CPU,
    BLOCKED,
    PREEMPTED,
    OFF_CPU_PARTIAL,
    TOTAL_ERROR,
    TOTAL_HOOKS,
    SELF_HOOKS,
    MOSTLY_OVERHEAD,
    ESTIMATED,
    SELF_ESTIMATED,
    PATCHED_OUT,
    TIMED_CALLS,
    MAY_MISS,
    UNFINISHED,
    UNWOUND,
    TYPE,
    KIND,
    FILE_NAME,
    LINE,
    MODULE,
    SLOWEST_RANK,
    SLOWEST_RANK_NS,
    RANK,
    PID,
    TID,
    THREAD,
    COLUMNS
};

static const struct column columns[COLUMNS + 1] = {
    [NAME] = { "name", "NAME", COLUMN_FUNCTION, 0 },
    [CALLS] = { "calls", "CALLS", COLUMN_COUNT, 0 },
    [TOTAL] = { "total_ns", "TOTAL", COLUMN_DURATION, 0 },
    [SELF] = { "self_ns", "SELF", COLUMN_DURATION, 0 },
    [SELF_ERROR] = { "self_error_ns", "+/-", COLUMN_DURATION, 3 },
    [SHARE] = { "share", "SHARE", COLUMN_SHARE, 0 },
    [MEAN] = { "mean_ns", "MEAN", COLUMN_DURATION, 3 },
    [MIN_NS] = { "min_ns", "MIN", COLUMN_DURATION, 6 },
    [P50] = { "p50_ns", "P50", COLUMN_DURATION, 5 },
    [P90] = { "p90_ns", NULL, COLUMN_DURATION, 0 },
    [P99] = { "p99_ns", "P99", COLUMN_DURATION, 4 },
    [MAX_NS] = { "max_ns", "MAX", COLUMN_DURATION, 2 },
    [GPU] = { "gpu_ns", "GPU", COLUMN_DURATION, 0 },
    [OFF_CPU] = { "off_cpu_ns", "OFF CPU", COLUMN_DURATION, 1 },
    [BLOCKED] = { "blocked_ns", NULL, COLUMN_DURATION, 0 },
    [PREEMPTED] = { "preempted_ns", "PREEMPTED", COLUMN_DURATION, 7 },
    [OFF_CPU_PARTIAL] = { "off_cpu_partial", NULL, COLUMN_BOOL, 0 },
    [TOTAL_ERROR] = { "total_error_ns", NULL, COLUMN_DURATION, 0 },
    [TOTAL_HOOKS] = { "total_overhead_ns", NULL, COLUMN_DURATION, 0 },
    [SELF_HOOKS] = { "self_overhead_ns", NULL, COLUMN_DURATION, 0 },
    [MOSTLY_OVERHEAD] = { "mostly_overhead", NULL, COLUMN_BOOL, 0 },
    [ESTIMATED] = { "estimated", NULL, COLUMN_BOOL, 0 },
    [SELF_ESTIMATED] = { "self_estimated", NULL, COLUMN_BOOL, 0 },
    [PATCHED_OUT] = { "patched_out", NULL, COLUMN_BOOL, 0 },
    [TIMED_CALLS] = { "timed_calls", NULL, COLUMN_COUNT, 0 },
    [MAY_MISS] = { "max_may_miss_below_ns", NULL, COLUMN_DURATION, 0 },
    [UNFINISHED] = { "unfinished_calls", NULL, COLUMN_COUNT, 0 },
    [UNWOUND] = { "unwound_calls", NULL, COLUMN_COUNT, 0 },
    [TYPE] = { "type", NULL, COLUMN_TEXT, 0 },
    [KIND] = { "kind", NULL, COLUMN_TEXT, 0 },
    [FILE_NAME] = { "file", NULL, COLUMN_TEXT, 0 },
    [LINE] = { "line", NULL, COLUMN_ID, 0 },
    [MODULE] = { "module", NULL, COLUMN_TEXT, 0 },
    [SLOWEST_RANK] = { "slowest_rank", "SLOWEST RANK", COLUMN_ID, 0 },
    [SLOWEST_RANK_NS] = { "slowest_rank_total_ns", "ITS TOTAL", COLUMN_DURATION, 1 },
    [RANK] = { "rank", "RANK", COLUMN_ID, 0 },
    [PID] = { "pid", "PID", COLUMN_ID, 1 },
    [TID] = { "tid", "TID", COLUMN_ID, 0 },
    [THREAD] = { "thread", "THREAD", COLUMN_TEXT, 0 },
};
#define COLUMN_BITS(first, last) ((2ULL << (last)) - (1ULL << (first)))

enum profile_part calls_part;

struct slowest_rank {
    uint64_t total_ns, rank;
};

struct filler {
    struct profile part;
    struct profile *whole;
    struct table *table;
    /* The name of a function's group, or NULL to pass over it; without this, rows are functions. */
    const char *(*group_name)(const struct function *function);
    GArray *slowest; /* struct slowest_rank, by row */
    bool has_quiet, has_unfinished, has_overhead, is_patched;
};

/* The length of one call is the clock's, but no call is longer than the corrected total. */
static uint64_t within_total(const struct row *row, uint64_t length_ns)
{
    return row->total.hooks_ns ? MIN(length_ns, row->total_ns) : length_ns;
}

static struct cell percentile(const struct row *row, double fraction)
{
    uint64_t ns = histogram_quantile(&row->lengths, fraction);
    ns = within_total(row, CLAMP(ns, row->min_ns, row->max_ns));
    return cell_marked(cell_number_if(row->timed_calls, ns), row->has_quiet ? '~' : 0);
}

static void set_figures(struct cell *cells, const struct row *row, uint64_t all_ns)
{
    char mark = row_is_estimated(row) ? '~' : 0;
    bool knows_self = row_knows(row, row->self_ns);
    cells[CALLS] = cell_number(row_calls(row));
    cells[TOTAL] = cell_marked(cell_number_if(row_knows(row, row->total_ns), row->total_ns),
                               blur_mark(&row->total, row->total_ns, mark));
    cells[SELF] = cell_marked(cell_number_if(knows_self, row->self_ns),
                              blur_mark(&row->self, row->self_ns, mark || row->has_quiet_child));
    uint64_t error_ns = blur_error_ns(&row->self, row->has_quiet || row->has_quiet_child);
    cells[SELF_ERROR] = cell_number_if(error_ns, error_ns);
    error_ns = blur_error_ns(&row->total, row->has_quiet);
    cells[TOTAL_ERROR] = cell_number_if(error_ns, error_ns);
    cells[TOTAL_HOOKS] = cell_number((uint64_t)row->total.hooks_ns);
    cells[SELF_HOOKS] = cell_number((uint64_t)row->self.hooks_ns);
    cells[MOSTLY_OVERHEAD] = cell_number(cells[SELF].mark == '!' || cells[TOTAL].mark == '!');
    cells[SHARE] =
        cell_ratio((double)row->self_ns, row->is_aside || !knows_self ? 0 : (double)all_ns);
    uint64_t sum_ns = row->has_quiet ? row->total_ns : row->timed_ns;
    if (!row->has_quiet && row->total.hooks_ns)
        sum_ns = (uint64_t)((double)sum_ns / (1 + row->total.hooks_ns / (double)row->total_ns));
    cells[MEAN] = cell_marked(
        cell_number_if(row_calls(row) && row_knows(row, sum_ns), sum_ns / MAX(row_calls(row), 1)),
        cells[TOTAL].mark);
    cells[MIN_NS] = cell_marked(cell_number_if(row->timed_calls, within_total(row, row->min_ns)),
                                row->has_quiet ? '~' : 0);
    cells[P50] = percentile(row, 0.5);
    cells[P90] = percentile(row, 0.9);
    cells[P99] = percentile(row, 0.99);
    cells[MAX_NS] =
        cell_marked(cell_number_if(row_knows(row, row->max_ns), within_total(row, row->max_ns)),
                    row->has_quiet || row->unfinished_calls ? '>' : 0);
    cells[ESTIMATED] = cell_number(row_is_estimated(row));
    cells[SELF_ESTIMATED] = cell_number(row_is_estimated(row) || row->has_quiet_child);
    cells[TIMED_CALLS] = cell_number(row->timed_calls);
    cells[MAY_MISS] = cell_number_if(row->has_quiet, SLOW_CALL_NS);
    cells[UNFINISHED] = cell_number(row->unfinished_calls);
    cells[UNWOUND] = cell_number(row->unwound_calls);
}

/* The self time of a quiet function is an estimate, which its measured part must not exceed. */
static void set_off_cpu(struct cell *cells, const struct row *row)
{
    const struct off_cpu *off = &row->off_cpu;
    uint64_t blocked_ns = MIN(off->blocked_ns, row->self_ns);
    uint64_t preempted_ns = MIN(off->preempted_ns, row->self_ns - blocked_ns);
    bool knows = blocked_ns + preempted_ns || (!off->is_partial && row_knows(row, row->self_ns));
    char mark = (char)(off->is_partial ? '>' : cells[SELF].mark);
    cells[OFF_CPU] = cell_marked(cell_number_if(knows, blocked_ns + preempted_ns), mark);
    cells[BLOCKED] = cell_marked(cell_number_if(knows, blocked_ns), mark);
    cells[PREEMPTED] = cell_marked(cell_number_if(knows, preempted_ns), mark);
    cells[OFF_CPU_PARTIAL] = cell_number(off->is_partial);
}

/* `track` is the last of the part, or NULL for the whole run. */
static void add_rows(struct filler *filler, const struct profile *profile,
                     const struct track *track)
{
    uint64_t all_ns = profile_thread_ns(profile);
    g_autofree char *thread = track ? words_track(track) : NULL;
    for (unsigned i = 0; i < profile->used->len; i++) {
        uint32_t index = profile_used(profile, i);
        const struct row *row = &profile->rows[index];
        const struct function *function = catalog_function(&filler->table->run->catalog, index);
        if (row->is_work)
            continue;
        struct cell cells[COLUMNS] = {
            [NAME] = cell_function(function),
            [GPU] = cell_number_if(filler->part.has_work, row->gpu_ns),
            [TYPE] = cell_text(name_type_text(function->type)),
            [KIND] = cell_text(function->kind),
            [FILE_NAME] = cell_text(function->file),
            [LINE] = cell_number_if(function->file, function->line),
            [MODULE] = cell_text(function->binary ? function->binary->path : NULL),
            [THREAD] = cell_text(thread),
        };
        set_figures(cells, row, all_ns);
        bool lacks_calls = row->has_quiet && filler->is_patched;
        cells[CALLS].mark = lacks_calls ? '>' : 0;
        cells[PATCHED_OUT] = cell_number(lacks_calls);
        if (filler->part.wants_off_cpu)
            set_off_cpu(cells, row);
        if (track) {
            cells[RANK] = cell_number_if(track->trace->rank >= 0, (uint64_t)track->trace->rank);
            cells[PID] = cell_number(track->trace->pid);
            cells[TID] = cell_number_if(track->tid, track->tid);
        } else if (index < filler->slowest->len) {
            struct slowest_rank slowest =
                g_array_index(filler->slowest, struct slowest_rank, index);
            cells[SLOWEST_RANK] = cell_number_if(slowest.total_ns, slowest.rank);
            cells[SLOWEST_RANK_NS] =
                cell_marked(cell_number_if(slowest.total_ns, slowest.total_ns), cells[TOTAL].mark);
        }
        filler->has_quiet |= row->has_quiet;
        filler->has_overhead |= row->self.hooks_ns > 0 || row->total.hooks_ns > 0;
        filler->has_unfinished |= row->unfinished_calls != 0;
        table_add(filler->table, cells);
    }
}

static void take_part(struct profile *part, const struct track *track)
{
    struct filler *filler = (struct filler *)part;
    if (calls_part != PART_RUN) {
        add_rows(filler, part, track);
        return;
    }
    profile_merge(filler->whole, part);
    g_array_set_size(filler->slowest, MAX(filler->slowest->len, (unsigned)part->row_count));
    for (unsigned i = 0; track->trace->rank >= 0 && i < part->used->len; i++) {
        uint32_t index = profile_used(part, i);
        struct slowest_rank *slowest = &g_array_index(filler->slowest, struct slowest_rank, index);
        if (part->rows[index].total_ns > slowest->total_ns)
            *slowest =
                (struct slowest_rank){ part->rows[index].total_ns, (uint64_t)track->trace->rank };
    }
}

/* A group's number is that of its name in the catalog. */
static uint32_t group_of(struct profile *part, const struct function *function)
{
    struct filler *filler = (struct filler *)part;
    const char *name = function->type < NAME_KERNEL ? filler->group_name(function) : NULL;
    return name ? catalog_add_name(&filler->table->run->catalog, NAME_LABEL, name, NULL)->index
                : GROUP_NONE;
}

static bool has_several_ranks(const struct run *run)
{
    for (unsigned i = 1; i < run->traces->len; i++) {
        if (run_trace(run, i)->rank != run_trace(run, 0)->rank)
            return true;
    }
    return false;
}

static bool fill(struct filler *filler, GError **error)
{
    static const uint64_t omitted[] = {
        [PART_RUN] = COLUMN_BITS(RANK, THREAD),
        [PART_RANK] = COLUMN_BITS(PID, THREAD),
        [PART_PROCESS] = COLUMN_BITS(TID, THREAD),
        [PART_THREAD] = 0,
    };
    struct table *table = filler->table;
    bool compares_ranks = calls_part == PART_RUN && has_several_ranks(table->run);
    table->omitted = omitted[calls_part] | (filler->group_name ? COLUMN_BITS(TYPE, MODULE) : 0) |
                     (compares_ranks ? 0 : COLUMN_BITS(SLOWEST_RANK, SLOWEST_RANK_NS));
    g_autoptr(GArray) slowest = g_array_new(false, true, sizeof(struct slowest_rank));
    AUTO_PROFILE own = { 0 };
    filler->whole = filler->whole ?: &own;
    filler->whole->used = g_array_new(false, false, sizeof(uint32_t));
    filler->slowest = slowest;
    for (unsigned i = 0; i < table->run->traces->len; i++)
        filler->is_patched |= (run_trace(table->run, i)->status.patched & PATCHED_DURING) != 0;
    filler->part.take_part = take_part;
    filler->part.part = compares_ranks ? PART_RANK : calls_part;
    filler->part.wants_off_cpu = off_cpu_is_recorded(table->run);
    bool done = profile_build(&filler->part, table->run, error);
    profile_deinit(&filler->part);
    filler->whole->has_work = filler->part.has_work;
    filler->whole->has_memory = filler->part.has_memory;
    filler->whole->has_steps = filler->part.has_steps;
    add_rows(filler, filler->whole, NULL);
    filler->whole = NULL;

    notes_add_stalls(table->notes, filler->part.stalls);
    if (filler->has_quiet)
        g_string_append(
            table->legend,
            "~ Estimated from samples: cheap functions are counted exactly, but not timed.\n"
            "  Their MIN and percentiles are those of the calls that were timed.\n"
            "> At least: a cheap function's MAX may miss calls under 1 ms.\n"
            "  TRACE_LEVEL=3 times every call.\n");
    if (filler->has_overhead)
        g_string_append(table->legend,
                        OVERHEAD_LEGEND "  MIN, percentiles and MAX are raw, but at most TOTAL.\n");
    if (filler->part.wants_off_cpu)
        g_string_append(
            table->legend,
            "OFF CPU is the part of SELF in which the thread was blocked or preempted.\n"
            "> At least: the thread was not watched all the time, as in the first 100 ms.\n");
    if (filler->has_unfinished)
        g_string_append(
            table->legend,
            "> At least: a call was still open where the trace or the selection ends.\n");
    return done;
}

bool calls_fill(struct run *run, struct table *table, struct profile *whole, GError **error)
{
    (void)run;
    return fill(&(struct filler){ .table = table, .whole = whole }, error);
}

static const char *file_name(const struct function *function)
{
    return function->type != NAME_FUNCTION ? NULL : function->file ?: "[unknown]";
}

static const char *module_name(const struct function *function)
{
    return function->type != NAME_FUNCTION ? NULL
           : function->binary              ? function->binary->path
                                           : "[unknown]";
}

static bool is_scope(const struct function *function)
{
    return function->type == NAME_SCOPE || function->type == NAME_NVTX ||
           function->type == NAME_ACTIVITY || function->type == NAME_SPAN;
}

static const char *kind_name(const struct function *function)
{
    return is_scope(function) ? function->kind ?: "[none]" : NULL;
}

static uint32_t scope_of(struct profile *part, const struct function *function)
{
    (void)part;
    return is_scope(function) ? function->index : GROUP_NONE;
}

static bool fill_grouped(struct run *run, struct table *table, GError **error)
{
    (void)run;
    struct filler filler = { .table = table };
    filler.group_name = table->layout == by_file.layout     ? file_name
                        : table->layout == by_module.layout ? module_name
                        : table->layout == by_kind.layout   ? kind_name
                                                            : NULL;
    filler.part.group_of = filler.group_name                  ? group_of
                           : table->layout == by_scope.layout ? scope_of
                                                              : NULL;
    return fill(&filler, error);
}

#define LAYOUT(name) \
    &(const struct table_layout) \
    { \
        name, columns, "self_ns", SUMMARY_TEXT_ROWS \
    }
const struct grouping by_function = { "function", LAYOUT("functions"), fill_grouped };
const struct grouping by_file = { "file", LAYOUT("files"), fill_grouped };
const struct grouping by_module = { "module", LAYOUT("modules"), fill_grouped };
const struct grouping by_scope = { "scope", LAYOUT("scopes"), fill_grouped };
const struct grouping by_kind = { "kind", LAYOUT("kinds"), fill_grouped };
