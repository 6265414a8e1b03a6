/* Walks a trace's top-level objects. Past damage, it picks up again at the next intact one. */
#include "format/trace.h"

#include <sys/stat.h>

#define WINDOW_BYTES 4096
#define RECORD_LIMIT_BYTES (1U << 30)
#define LIVE_TRIES 5

struct scan {
    struct trace *trace;
    GArray *extents;
    uint64_t window_offset;
    bool stumbled;
    /* Damage could hold many false records, each of which takes a read to refute. */
    uint64_t doubt_budget_bytes;
    unsigned char window[WINDOW_BYTES];
};

static const unsigned char *peek(struct scan *scan, uint64_t offset)
{
    if (offset - scan->window_offset > WINDOW_BYTES - sizeof(struct block)) {
        scan->window_offset = offset;
        trace_read(scan->trace, offset, scan->window, WINDOW_BYTES);
    }
    return scan->window + (offset - scan->window_offset);
}

static bool is_block(const struct block *block)
{
    size_t size_bytes = block_size(block);
    return block->frame == block_frame(size_bytes, block->kind) && size_bytes >= sizeof *block &&
           size_bytes <= 2 * (size_t)EVENT_BLOCK_LIMIT_BYTES && size_bytes % OBJECT_ALIGN == 0;
}

static char *read_record(struct trace *trace, const struct extent *extent)
{
    char *record = g_malloc(extent->size_bytes);
    trace_read(trace, extent->offset, record, extent->size_bytes);
    return record;
}

/* Returns the size of the object at `offset`, or 0 if there is none. */
static size_t take_object(struct scan *scan, uint64_t offset, bool in_step)
{
    struct block block;
    memcpy(&block, peek(scan, offset), sizeof block);
    if (is_block(&block)) {
        struct extent extent = { offset, (uint32_t)block_size(&block), block.lane, block.sequence,
                                 block.kind };
        if (block.kind != BLOCK_UNREADY)
            g_array_append_val(scan->extents, extent);
        return extent.size_bytes;
    }

    bool may_be_torn = in_step && !scan->trace->sealed;
    size_t size_bytes = fields_record_size(&block);
    if (!size_bytes)
        return may_be_torn && (block.frame == RECORD_LEAD || block.frame == 0xce00 + RECORD_LEAD)
                   ? OBJECT_ALIGN
                   : 0;
    if (size_bytes > MIN(scan->trace->size_bytes - offset, RECORD_LIMIT_BYTES) ||
        size_bytes > scan->doubt_budget_bytes)
        return 0;
    struct extent extent = { .offset = offset, .size_bytes = (uint32_t)size_bytes };
    g_autofree char *record = read_record(scan->trace, &extent);
    AUTO_FIELDS fields = { 0 };
    if (fields_init(&fields, record, size_bytes)) {
        g_array_append_val(scan->extents, extent);
        return size_bytes;
    }
    scan->doubt_budget_bytes -= size_bytes;
    /* A record that a kill cut short ends in zeros. */
    return may_be_torn && record[size_bytes - 1] == 0 ? size_bytes : 0;
}

static void scan_objects(struct scan *scan)
{
    struct trace *trace = scan->trace;
    struct stat status;
    if (fstat(trace->fd, &status) == 0)
        trace->size_bytes = (uint64_t)status.st_size;
    g_array_set_size(scan->extents, 0);
    scan->window_offset = UINT64_MAX / 2;
    scan->stumbled = false;
    scan->doubt_budget_bytes = 2 * trace->size_bytes;

    bool in_step = true;
    for (uint64_t offset = 0; offset < trace->size_bytes;) {
        static const unsigned char zeros[OBJECT_ALIGN];
        bool is_padding = memcmp(peek(scan, offset), zeros, sizeof zeros) == 0;
        size_t size_bytes = is_padding ? 0 : take_object(scan, offset, in_step);
        if (!size_bytes && in_step && (!is_padding || trace->sealed)) {
            in_step = false;
            scan->stumbled = true;
            if (!trace->live)
                trace_note_damage(trace, offset, "no record or block starts here");
        }
        in_step = in_step || size_bytes;
        offset += size_bytes ? align_up(size_bytes, OBJECT_ALIGN) : OBJECT_ALIGN;
    }
}

static void lane_index_destroy(void *data)
{
    struct lane_index *lane = data;
    g_array_unref(lane->blocks);
    g_array_unref(lane->unreported);
    g_free(lane);
}

struct indexer {
    struct trace *trace;
    struct catalog *catalog;
    GHashTable *modules, *lanes;
};

static struct lane_index *lane_of(struct indexer *indexer, uint32_t number)
{
    struct lane_index *lane = g_hash_table_lookup(indexer->lanes, GUINT_TO_POINTER(number));
    if (!lane) {
        lane = g_new0(struct lane_index, 1);
        lane->number = number;
        lane->blocks = g_array_new(false, false, sizeof(struct extent));
        lane->unreported = g_array_new(false, false, sizeof(struct unreported));
        g_hash_table_insert(indexer->lanes, GUINT_TO_POINTER(number), lane);
        g_ptr_array_add(indexer->trace->lanes, lane);
    }
    return lane;
}

static void index_record(struct indexer *indexer, const struct extent *extent)
{
    struct trace *trace = indexer->trace;
    g_autofree char *record = read_record(trace, extent);
    AUTO_FIELDS fields = { 0 };
    if (!fields_init(&fields, record, extent->size_bytes) || fields_are(&fields, "seal"))
        return;
    if (fields_are(&fields, "names")) {
        catalog_read_names(indexer->catalog, &fields);
        return;
    }
    if (fields_are(&fields, "census")) {
        if (trace->sealed && !trace->census)
            trace->census = g_bytes_new(record, extent->size_bytes);
        return;
    }
    g_array_append_val(trace->kept, *extent);
    facts_take(&trace->facts, indexer->catalog, &fields);
    if (fields_are(&fields, "module")) {
        struct binary *binary = catalog_add_binary(indexer->catalog, &fields);
        binary->live_pid = trace->live ? trace->pid : binary->live_pid;
        g_hash_table_insert(indexer->modules,
                            GUINT_TO_POINTER(object_number(fields_get(&fields, "id"))), binary);
    }
}

static void check_moment(struct trace *trace, const struct extent *extent, struct moment *moment)
{
    if (moment->ns && moment->inverse != ~moment->ns) {
        moment->ns = 0;
        trace_note_damage(trace, extent->offset, "the time of the run's end is not valid");
    }
}

static void index_status(struct indexer *indexer, const struct extent *extent,
                         const struct block *block)
{
    struct trace *trace = indexer->trace;
    if (extent->size_bytes < sizeof *block + offsetof(struct status, request))
        return;
    memcpy(&trace->status, block + 1,
           MIN(sizeof trace->status, extent->size_bytes - sizeof *block));
    trace->status_offset = extent->offset + sizeof *block;
    check_moment(trace, extent, &trace->status.exited);
    check_moment(trace, extent, &trace->status.stopped);
}

static bool index_function(struct indexer *indexer, uint32_t lane, const struct ledger_entry *entry)
{
    struct trace *trace = indexer->trace;
    struct binary *binary = g_hash_table_lookup(indexer->modules, GUINT_TO_POINTER(entry->module));
    /* Each function has an entry, which keeps a false id from asking for much memory. */
    if (entry->check != ledger_check(entry->offset, entry->module, entry->function) ||
        entry->function > MIN(FUNCTION_LIMIT, trace->size_bytes / sizeof *entry + LANE_LIMIT))
        return false;
    if (entry->module && !binary && trace->live)
        return true;
    if (entry->function >= trace->functions->len)
        g_array_set_size(trace->functions, entry->function + 1);
    g_array_index(trace->functions, uint32_t, entry->function) =
        catalog_add_function(indexer->catalog, binary, entry->offset)->index;

    struct unreported count = { entry->function, entry->counter.due - entry->counter.left,
                                entry->reported };
    uint32_t calls = count.total - count.reported;
    if (calls > COUNT_PERIOD_LIMIT)
        return false;
    if (calls)
        g_array_append_val(lane_of(indexer, lane)->unreported, count);
    return binary || !entry->module;
}

static void index_ledger(struct indexer *indexer, const struct extent *extent,
                         const struct block *block)
{
    struct trace *trace = indexer->trace;
    const struct ledger_entry *entries = (const struct ledger_entry *)(block + 1);
    g_array_append_val(trace->kept, *extent);
    for (size_t i = 0; i < (extent->size_bytes - sizeof *block) / sizeof *entries; i++) {
        if (entries[i].function && !index_function(indexer, extent->lane, &entries[i]) &&
            !trace->live)
            trace_note_damage(trace, extent->offset + sizeof *block + i * sizeof *entries,
                              "a function's entry is not valid, or its module is missing");
    }
}

static void index_block(struct indexer *indexer, const struct extent *extent)
{
    if (extent->kind == BLOCK_EVENTS || extent->kind == BLOCK_PACKED) {
        g_array_append_val(lane_of(indexer, extent->lane)->blocks, *extent);
    } else if (extent->kind == BLOCK_LANE) {
        lane_of(indexer, extent->lane)->state = *extent;
    } else if (extent->kind == BLOCK_STATUS || extent->kind == BLOCK_LEDGER) {
        g_autofree struct block *block = g_malloc(extent->size_bytes);
        if (trace_read_block(indexer->trace, extent, block))
            (extent->kind == BLOCK_STATUS ? index_status : index_ledger)(indexer, extent, block);
    } else {
        trace_note_damage(indexer->trace, extent->offset, "a block is of no known kind");
    }
}

static int by_sequence(const void *a, const void *b)
{
    const struct extent *left = a, *right = b;
    return (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

static int by_number(const void *a, const void *b)
{
    const struct lane_index *const *left = a, *const *right = b;
    return ((*left)->number > (*right)->number) - ((*left)->number < (*right)->number);
}

static void check_whole(const struct indexer *indexer, const struct extent *last)
{
    struct trace *trace = indexer->trace;
    /* The runtime writes the status block next, into space that it has claimed with the header. */
    bool died_at_start =
        !trace->sealed && last->offset == 0 && trace->size_bytes == FIRST_CLAIM_BYTES;
    if (trace->live)
        return;
    if (trace->size_bytes < MAX(trace->status.size_bytes, last->offset + last->size_bytes))
        trace_note_damage(trace, trace->size_bytes, "the file is cut short");
    else if (!trace->status_offset && !died_at_start)
        trace_note_damage(trace, MIN(trace->size_bytes, last->offset + last->size_bytes),
                          "the status block is missing or the file is cut short");
    if (trace->lanes->len < trace->status.lanes && !trace->buffered_for)
        trace_note_damage(trace, trace->size_bytes, "the blocks of some threads are missing");
}

void trace_index(struct trace *trace, struct catalog *catalog)
{
    g_autoptr(GArray) extents = g_array_new(false, false, sizeof(struct extent));
    struct scan scan = { .trace = trace, .extents = extents };
    /* A scan can pass a live block's place before it is written, and then meet its events. */
    for (int tries = 0; tries == 0 || (trace->live && scan.stumbled && tries < LIVE_TRIES); tries++)
        scan_objects(&scan);

    g_autoptr(GHashTable) modules = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lanes = g_hash_table_new(NULL, NULL);
    struct indexer indexer = { trace, catalog, modules, lanes };
    trace->catalog = catalog;
    facts_init(&trace->facts);
    trace->kept = g_array_new(false, false, sizeof(struct extent));
    trace->functions = g_array_new(false, true, sizeof(uint32_t));
    trace->lanes = g_ptr_array_new_with_free_func(lane_index_destroy);
    const struct extent *all = (const struct extent *)extents->data;
    for (unsigned i = 0; i < extents->len; i++) {
        if (!all[i].kind)
            index_record(&indexer, &all[i]);
    }
    for (unsigned i = 0; i < extents->len; i++) {
        if (all[i].kind)
            index_block(&indexer, &all[i]);
    }
    g_ptr_array_sort(trace->lanes, by_number);
    for (unsigned i = 0; i < trace->lanes->len; i++)
        g_array_sort(((struct lane_index *)trace->lanes->pdata[i])->blocks, by_sequence);
    check_whole(&indexer, extents->len ? &all[extents->len - 1] : &(struct extent){ 0 });
}
