/* Adds up samples by anchor and row, and scales them to fit. */
#include "tools/view/shares.h"

/* What the samples under one anchor give one row, before scaling. */
struct share {
    uint64_t key;
    uint64_t total_ns, self_ns;
};

/* g_int64_hash keeps only the low half, and many anchors can share a row. */
static unsigned hash_share(const void *share)
{
    return (unsigned)((((const struct share *)share)->key * 0x9e3779b97f4a7c15ULL) >> 32);
}

GHashTable *shares_create(void)
{
    return g_hash_table_new_full(hash_share, g_int64_equal, g_free, NULL);
}

void shares_add(GHashTable *shares, uint32_t anchor, uint32_t row, uint64_t total_ns,
                uint64_t self_ns)
{
    uint64_t key = (uint64_t)anchor << 32 | row;
    struct share *share = g_hash_table_lookup(shares, &key);
    if (!share) {
        share = g_new0(struct share, 1);
        share->key = key;
        g_hash_table_add(shares, share);
    }
    share->total_ns += total_ns;
    share->self_ns += self_ns;
}

/* `self_ns` of a timed row is still all of its time outside timed calls. */
void shares_give(GHashTable *shares, struct profile *profile)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, shares);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        struct share *share = key;
        uint32_t anchor = (uint32_t)(share->key >> 32);
        if (anchor == NO_ANCHOR)
            continue;
        const struct row *caller = &profile->rows[anchor];
        if (caller->sampled_ns > caller->self_ns) {
            share->total_ns =
                (uint64_t)((__uint128_t)share->total_ns * caller->self_ns / caller->sampled_ns);
            share->self_ns =
                (uint64_t)((__uint128_t)share->self_ns * caller->self_ns / caller->sampled_ns);
        }
    }
    for (unsigned i = 0; i < profile->used->len; i++) {
        struct row *row = &profile->rows[profile_used(profile, i)];
        row->self_ns -= MIN(row->self_ns, row->sampled_ns);
    }
    g_hash_table_iter_init(&iterator, shares);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct share *share = key;
        profile->rows[(uint32_t)share->key].total_ns += share->total_ns;
        profile->rows[(uint32_t)share->key].self_ns += share->self_ns;
    }
    for (unsigned i = 0; i < profile->used->len; i++) {
        struct row *row = &profile->rows[profile_used(profile, i)];
        row->total_ns =
            row->is_work ? row->timed_ns : MAX(row->total_ns, MAX(row->max_ns, row->self_ns));
    }
    g_hash_table_remove_all(shares);
}
