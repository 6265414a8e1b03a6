/* Copies a trace's objects into their sealed form. */
#include "format/seal.h"

#include "format/ahead.h"
#include "format/checksum.h"
#include "format/record.h"

#define REASON_LIMIT_BYTES 2048

struct sealer {
    struct trace *trace;
    FILE *out;
    struct read_ahead *ahead;
    struct block *block; /* being put together */
};

static void put(struct sealer *sealer, const void *bytes, size_t size_bytes)
{
    static const char zeros[OBJECT_ALIGN];
    fwrite(bytes, 1, size_bytes, sealer->out);
    fwrite(zeros, 1, align_up(size_bytes, OBJECT_ALIGN) - size_bytes, sealer->out);
}

static void put_block(struct sealer *sealer, enum block_kind kind, uint32_t lane, uint32_t sequence,
                      size_t body_bytes)
{
    struct block *block = sealer->block;
    block->frame = block_frame(align_up(sizeof *block + body_bytes, OBJECT_ALIGN), kind);
    block->lane = lane;
    block->sequence = sequence;
    block->checkpoint = block_checkpoint(block, body_bytes);
    put(sealer, block, sizeof *block + body_bytes);
}

static void put_status(struct sealer *sealer, uint64_t size_bytes)
{
    struct status status = sealer->trace->status;
    status.size_bytes = size_bytes;
    status.hold_until_ns = 0;
    status.lanes = 0;
    for (unsigned i = 0; i < sealer->trace->lanes->len; i++)
        status.lanes += ((struct lane_index *)sealer->trace->lanes->pdata[i])->state.size_bytes > 0;
    memcpy(sealer->block + 1, &status, sizeof status);
    put_block(sealer, BLOCK_STATUS, 0, 0, sizeof status);
}

static void put_seal_record(struct sealer *sealer)
{
    const struct trace *trace = sealer->trace;
    const char *reason = trace->snapshot_reason;
    char buffer[REASON_LIMIT_BYTES + 128];
    struct record record;
    record_begin(&record, buffer, sizeof buffer, "seal", 1U + trace->has_wait_status + !!reason);
    record_number(&record, "ended_ns", trace->ended_ns);
    if (trace->has_wait_status)
        record_number(&record, "wait_status", (uint64_t)trace->wait_status);
    if (reason)
        record_bytes(&record, "snapshot", reason, strnlen(reason, REASON_LIMIT_BYTES));
    record_end(&record);
    put(sealer, buffer, record.size_bytes);
}

/* In a live trace, only what the index has seen: a later entry could name a later module. */
static void put_ledger(struct sealer *sealer, const struct extent *extent)
{
    const struct trace *trace = sealer->trace;
    if (!trace_read_block(sealer->trace, extent, sealer->block))
        return;
    struct ledger_entry *entries = (struct ledger_entry *)(sealer->block + 1);
    size_t kept = 0;
    for (size_t i = 0; i < (extent->size_bytes - sizeof(struct block)) / sizeof *entries; i++) {
        struct ledger_entry entry = entries[i];
        if (trace->live &&
            entry.counter.due - entry.counter.left - entry.reported > COUNT_PERIOD_LIMIT)
            entry.reported = entry.counter.due - entry.counter.left;
        if (entry.function < trace->functions->len &&
            g_array_index(trace->functions, uint32_t, entry.function))
            entries[kept++] = entry;
    }
    put_block(sealer, BLOCK_LEDGER, extent->lane, 0, kept * sizeof *entries);
}

static void put_kept(struct sealer *sealer, const struct extent *extent)
{
    if (extent->kind == BLOCK_LEDGER) {
        put_ledger(sealer, extent);
        return;
    }
    g_autofree char *record = g_malloc(extent->size_bytes);
    trace_read(sealer->trace, extent->offset, record, extent->size_bytes);
    put(sealer, record, extent->size_bytes);
}

/* Every block begins with the time. */
static bool begins_after(struct sealer *sealer, const struct extent *extent, uint64_t ns)
{
    uint16_t start[sizeof(struct block) / 2 + UINT8_MAX];
    const uint16_t *event = start + sizeof(struct block) / 2;
    uint64_t operands[OP_OPERAND_LIMIT];
    trace_read(sealer->trace, extent->offset, start, sizeof start);
    return (*event & 0xff) != OP_CLOCK << 2 || !event_operands(event, operands) || operands[0] > ns;
}

static void put_lane(struct sealer *sealer, struct lane_index *lane)
{
    struct trace *trace = sealer->trace;
    GArray *blocks = lane->blocks;
    while (trace_is_moving(trace) && blocks->len &&
           begins_after(sealer, &g_array_index(blocks, struct extent, blocks->len - 1),
                        trace->ended_ns))
        g_array_set_size(blocks, blocks->len - 1);

    read_ahead_start(sealer->ahead, lane, lane_first_block(trace, lane), blocks->len);
    for (const struct loaded_block *loaded; (loaded = read_ahead_next(sealer->ahead));) {
        if (loaded->is_loaded) {
            memcpy(sealer->block + 1, loaded->packed, loaded->packed_bytes);
            put_block(sealer, BLOCK_PACKED, lane->number, loaded->extent->sequence,
                      loaded->packed_bytes);
        }
    }
    if (trace_read_lane_state(trace, lane, (struct lane_state *)(sealer->block + 1)))
        put_block(sealer, BLOCK_LANE, lane->number, 0, sizeof(struct lane_state));
}

static void put_names(struct sealer *sealer, const struct catalog *catalog)
{
    g_autoptr(GHashTable) by_binary =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (unsigned id = 0; id < sealer->trace->functions->len; id++) {
        struct function *function =
            catalog_function(catalog, g_array_index(sealer->trace->functions, uint32_t, id));
        if (function->binary && !g_hash_table_contains(by_binary, function->binary))
            g_hash_table_insert(by_binary, function->binary, g_ptr_array_new());
        if (function->binary)
            g_ptr_array_add(g_hash_table_lookup(by_binary, function->binary), function);
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, by_binary);
    for (void *binary, *functions; g_hash_table_iter_next(&iterator, &binary, &functions);) {
        g_autoptr(GBytes) record = catalog_pack_names(binary, functions);
        put(sealer, g_bytes_get_data(record, NULL), g_bytes_get_size(record));
    }
}

void trace_seal(struct trace *trace, const struct catalog *catalog, FILE *out)
{
    g_autofree struct block *block = g_malloc(2 * (size_t)EVENT_BLOCK_LIMIT_BYTES);
    struct sealer sealer = { .trace = trace, .out = out, .block = block };
    const struct extent *kept = (const struct extent *)trace->kept->data;
    if (!trace->kept->len)
        return;
    sealer.ahead = read_ahead_create(trace, true);

    put_kept(&sealer, &kept[0]);
    put_seal_record(&sealer);
    off_t status_offset = ftello(out);
    put_status(&sealer, 0);
    for (unsigned i = 0; i < trace->lanes->len; i++)
        put_lane(&sealer, trace->lanes->pdata[i]);
    for (unsigned i = 1; i < trace->kept->len; i++)
        put_kept(&sealer, &kept[i]);
    put_names(&sealer, catalog);

    off_t size_bytes = ftello(out);
    fseeko(out, status_offset, SEEK_SET);
    put_status(&sealer, (uint64_t)size_bytes);
    read_ahead_destroy(sealer.ahead);
}
