/* summary --by allocation: what was allocated and never freed, by place and by site. */
#include "format/allocations.h"
#include "tools/view/labels.h"
#include "tools/view/notes.h"
#include "tools/view/origins.h"
#include "tools/view/summary.h"
#include "tools/view/words.h"

#define WHOLE_PLACE UINT32_MAX

struct account {
    uint32_t place, site;
    uint64_t count, bytes, left_count, left_bytes, peak_bytes;
    uint64_t live_bytes; /* in `trace` */
    const struct trace *trace;
    GHashTable *frees; /* site -> how many it freed */
    struct account *whole;
};

struct ledger {
    struct origins origins;
    struct allocations allocations;
    GHashTable *accounts;
};

static struct ledger *ledger_of(struct allocations *allocations)
{
    return (struct ledger *)((char *)allocations - offsetof(struct ledger, allocations));
}

static unsigned hash_account(const void *data)
{
    return ((const struct account *)data)->place * 65599 + ((const struct account *)data)->site;
}

static gboolean same_account(const void *a, const void *b)
{
    const struct account *left = a, *right = b;
    return left->place == right->place && left->site == right->site;
}

static void account_destroy(void *account)
{
    g_hash_table_unref(((struct account *)account)->frees);
    g_free(account);
}

static struct account *account_of(struct ledger *ledger, uint32_t place, uint32_t site)
{
    struct account wanted = { .place = place, .site = site };
    struct account *account = g_hash_table_lookup(ledger->accounts, &wanted);
    if (!account) {
        wanted.frees = g_hash_table_new(NULL, NULL);
        wanted.whole = site == WHOLE_PLACE ? NULL : account_of(ledger, place, WHOLE_PLACE);
        g_hash_table_add(ledger->accounts, account = g_memdup2(&wanted, sizeof wanted));
    }
    return account;
}

static void take_allocation(struct allocations *allocations, const struct allocation *allocation)
{
    struct account *account =
        account_of(ledger_of(allocations), allocation->place, allocation->site);
    void *freer = GUINT_TO_POINTER(allocation->free_site);
    if (allocation->fate == ALLOCATION_FREED)
        g_hash_table_insert(
            account->frees, freer,
            GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(account->frees, freer)) + 1));
    for (; account; account = account->whole) {
        account->count++;
        account->bytes += allocation->bytes;
        account->left_count += allocation->fate == ALLOCATION_LEFT;
        account->left_bytes += allocation->fate == ALLOCATION_LEFT ? allocation->bytes : 0;
    }
}

static void take_change(struct allocations *allocations, uint64_t time_ns, uint32_t place,
                        uint32_t site, int64_t bytes)
{
    (void)time_ns;
    struct ledger *ledger = ledger_of(allocations);
    for (struct account *account = account_of(ledger, place, site); account;
         account = account->whole) {
        account->live_bytes = account->trace == ledger->origins.trace ? account->live_bytes : 0;
        account->trace = ledger->origins.trace;
        account->live_bytes += (uint64_t)bytes;
        account->peak_bytes = MAX(account->peak_bytes, account->live_bytes);
    }
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct ledger *ledger = (struct ledger *)sink;
    if (detail->kind == DETAIL_ALLOCATE || detail->kind == DETAIL_FREE)
        allocations_add(&ledger->allocations, detail, origins_site(&ledger->origins));
}

static bool end_process(struct origins *origins, GError **error)
{
    return allocations_finish(&((struct ledger *)origins)->allocations, error);
}

/* The site that freed most of them. */
static const char *freed_by(const struct account *account, struct table *table)
{
    const struct function *best = NULL;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, account->frees);
    for (void *site, *count, *most = NULL; g_hash_table_iter_next(&iterator, &site, &count);) {
        if (GPOINTER_TO_SIZE(count) > GPOINTER_TO_SIZE(most)) {
            most = count;
            best = catalog_function(&table->run->catalog, GPOINTER_TO_UINT(site));
        }
    }
    return !best                         ? NULL
           : table->format == TABLE_TEXT ? label_of(&table->run->catalog, best)
                                         : best->name;
}

static bool fill(struct run *run, struct table *table, GError **error)
{
    g_autoptr(GHashTable) accounts =
        g_hash_table_new_full(hash_account, same_account, account_destroy, NULL);
    struct ledger ledger = { { .sink.take_detail = take_detail, .end_process = end_process },
                             { take_allocation, take_change, .events = NULL },
                             accounts };
    if (!origins_replay(&ledger.origins, run, error))
        return false;
    const struct function *whole = catalog_add_name(&run->catalog, NAME_LABEL, "[all]", NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, accounts);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct account *account = key;
        table_add(table,
                  (struct cell[]){
                      cell_function(account->whole ? catalog_function(&run->catalog, account->site)
                                                   : whole),
                      cell_text(catalog_function(&run->catalog, account->place)->name),
                      cell_number(account->count),
                      cell_number(account->bytes),
                      cell_number(account->peak_bytes),
                      cell_number(account->left_count),
                      cell_number(account->left_bytes),
                      cell_text(freed_by(account, table)),
                  });
    }
    struct allocations *counts = &ledger.allocations;
    json_object_set_new(table->rest, "unknown_frees",
                        json_integer((json_int_t)counts->unknown_frees));
    json_object_set_new(table->rest, "second_allocations",
                        json_integer((json_int_t)counts->replaced));
    if (counts->unknown_frees)
        note(table->notes, "frees of an address with no recorded allocation: %s",
             words_count(counts->unknown_frees).text);
    if (counts->replaced)
        note(table->notes,
             "allocations at an address that was in use, each taken to end the one before: %s",
             words_count(counts->replaced).text);
    if (!g_hash_table_size(accounts))
        note(table->notes,
             "the trace has no allocations; `trace-run --heap` records those of malloc");
    return true;
}

static const struct column columns[] = {
    { "site", "SITE", COLUMN_FUNCTION, 0 },
    { "place", "PLACE", COLUMN_TEXT, 0 },
    { "count", "COUNT", COLUMN_COUNT, 0 },
    { "bytes", "BYTES", COLUMN_BYTES, 0 },
    { "peak_bytes", "PEAK", COLUMN_BYTES, 0 },
    { "never_freed", "NEVER FREED", COLUMN_COUNT, 1 },
    { "never_freed_bytes", "LEFT", COLUMN_BYTES, 0 },
    { "freed_by", "FREED MOSTLY BY", COLUMN_TEXT, 2 },
    { 0 },
};

const struct grouping by_allocation = {
    "allocation",
    &(const struct table_layout){ "allocations", columns, "bytes", SUMMARY_TEXT_ROWS }, fill
};
