/* summary --by kernel and --by copy. */
#include "tools/view/notes.h"
#include "tools/view/summary.h"

struct total {
    uint64_t key;
    uint32_t name, source_kind, destination_kind;
    uint64_t calls, total_ns, min_ns, max_ns, bytes;
};

struct totals {
    struct sink sink;
    const struct catalog *catalog;
    bool of_kernels;
    GHashTable *table;
    uint64_t all_ns;
};

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct totals *totals = (struct totals *)sink;
    if (detail->kind != DETAIL_WORK)
        return;
    const struct work *work = detail->work.work;
    enum name_type type = catalog_function(totals->catalog, work->name)->type;
    if (type == NAME_WAIT || (type == NAME_KERNEL) != totals->of_kernels)
        return;
    struct total first = { .name = work->name, .min_ns = UINT64_MAX };
    if (type != NAME_KERNEL) {
        first.source_kind = type == NAME_COPY ? work->copy.source_kind % 256 : 0;
        first.destination_kind =
            (type == NAME_COPY ? work->copy.destination_kind : work->memset.memory_kind) % 256;
    }
    first.key = (uint64_t)(first.source_kind << 8 | first.destination_kind) << 32 | work->name;
    struct total *total = g_hash_table_lookup(totals->table, &first);
    if (!total)
        g_hash_table_add(totals->table, total = g_memdup2(&first, sizeof first));
    uint64_t length_ns = work->end_ns - work->start_ns;
    total->calls++;
    total->total_ns += length_ns;
    total->min_ns = MIN(total->min_ns, length_ns);
    total->max_ns = MAX(total->max_ns, length_ns);
    total->bytes += type == NAME_KERNEL ? 0
                    : type == NAME_COPY ? work->copy.bytes
                                        : work->memset.bytes;
    totals->all_ns += length_ns;
}

static bool fill(struct run *run, struct table *table, bool of_kernels, GError **error)
{
    g_autoptr(GHashTable) found = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    struct totals totals = { { .take_detail = take_detail }, &run->catalog, of_kernels, found, 0 };
    if (!run_replay(run, &totals.sink, error))
        return false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, found);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct total *total = key;
        struct cell cells[] = {
            cell_function(catalog_function(&run->catalog, total->name)),
            cell_ratio((double)total->total_ns, (double)totals.all_ns),
            cell_number(total->total_ns),
            cell_number(total->calls),
            cell_number(total->total_ns / total->calls),
            cell_number(total->min_ns),
            cell_number(total->max_ns),
            cell_number(total->bytes),
            cell_ratio((double)total->bytes * 1e9, (double)total->total_ns),
            cell_text(total->source_kind ? memory_kind_text(total->source_kind) : NULL),
            cell_text(memory_kind_text(total->destination_kind)),
        };
        table_add(table, cells);
    }
    if (!g_hash_table_size(found))
        note(table->notes, "the trace has no %s; they need the `gpu` bit, and a GPU",
             of_kernels ? "kernels" : "copies");
    return true;
}

static bool fill_kernels(struct run *run, struct table *table, GError **error)
{
    return fill(run, table, true, error);
}

static bool fill_copies(struct run *run, struct table *table, GError **error)
{
    return fill(run, table, false, error);
}

#define TIME_COLUMNS \
    { "share", "SHARE", COLUMN_SHARE, 0 }, { "total_ns", "TOTAL", COLUMN_DURATION, 0 }, \
        { "calls", "CALLS", COLUMN_COUNT, 0 }, { "mean_ns", "MEAN", COLUMN_DURATION, 1 }, \
        { "min_ns", "MIN", COLUMN_DURATION, 3 }, \
    { \
        "max_ns", "MAX", COLUMN_DURATION, 2 \
    }

static const struct column kernel_columns[] = {
    { "name", "KERNEL", COLUMN_FUNCTION, 0 },
    TIME_COLUMNS,
    { 0 },
};

static const struct column copy_columns[] = {
    { "name", "WHAT", COLUMN_FUNCTION, 0 },
    TIME_COLUMNS,
    { "bytes", "BYTES", COLUMN_BYTES, 0 },
    { "bytes_per_second", "BANDWIDTH", COLUMN_BANDWIDTH, 0 },
    { "source_kind", "FROM", COLUMN_TEXT, 0 },
    { "destination_kind", "TO", COLUMN_TEXT, 0 },
    { 0 },
};

const struct grouping by_kernel = { "kernel",
                                    &(const struct table_layout){ "kernels", kernel_columns,
                                                                  "total_ns", SUMMARY_TEXT_ROWS },
                                    fill_kernels };
const struct grouping by_copy = {
    "copy", &(const struct table_layout){ "copies", copy_columns, "total_ns", SUMMARY_TEXT_ROWS },
    fill_copies
};
