/* An external merge sort. Input that is nearly in order makes one run, and needs no merge. */
#include "format/spool.h"

#include "format/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BUFFER_BYTES (8U << 20)
#define PAGE_RECORDS 64
#define CACHED_PAGES 256
#define MERGE_RECORDS 256

struct spool {
    size_t record_bytes;
    bool sorted;
    uint64_t count, written, hint;
    GByteArray *held;
    FILE *file;
    GError *error;
    GArray *run_starts; /* uint64_t */
    struct ranked last_written;
    GArray *page_keys; /* uint64_t: of each page's first record */
    char *cache;
    uint64_t cached[CACHED_PAGES]; /* one more than the page's number */
};

struct spool *spool_create(size_t record_bytes, bool sorted)
{
    struct spool *spool = g_new0(struct spool, 1);
    spool->record_bytes = record_bytes;
    spool->sorted = sorted;
    spool->held = g_byte_array_new();
    spool->run_starts = g_array_new(false, false, sizeof(uint64_t));
    spool->page_keys = g_array_new(false, false, sizeof(uint64_t));
    return spool;
}

void spool_clear(struct spool **place)
{
    struct spool *spool = g_steal_pointer(place);
    if (!spool)
        return;
    if (spool->file)
        fclose(spool->file);
    g_byte_array_unref(spool->held);
    g_array_unref(spool->run_starts);
    g_array_unref(spool->page_keys);
    g_clear_error(&spool->error);
    g_free(spool->cache);
    g_free(spool);
}

static struct ranked rank(const void *record, size_t index)
{
    struct ranked ranked = { .index = index };
    memcpy(ranked.keys, record, sizeof ranked.keys);
    return ranked;
}

static int in_order(const void *a, const void *b)
{
    return ranked_before(a, b) ? -1 : 1;
}

static void sort_held(struct spool *spool)
{
    size_t size = spool->record_bytes, count = spool->held->len / size;
    if (!spool->sorted)
        return;
    g_autofree struct ranked *order = g_new(struct ranked, count);
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        order[i] = rank(spool->held->data + i * size, i);
        is_sorted = is_sorted && (!i || ranked_before(&order[i - 1], &order[i]));
    }
    if (is_sorted)
        return;
    qsort(order, count, sizeof *order, in_order);
    g_autofree char *copy = g_memdup2(spool->held->data, spool->held->len);
    for (size_t i = 0; i < count; i++)
        memcpy(spool->held->data + i * size, copy + order[i].index * size, size);
}

static void note_failure(struct spool *spool)
{
    if (!spool->error)
        (void)fail_errno(&spool->error, "cannot use a temporary file in %s (see TMPDIR)",
                         g_get_tmp_dir());
}

static void put(struct spool *spool, const unsigned char *records, size_t count)
{
    if (!spool->file && !spool->error) {
        g_autofree char *path = NULL;
        int fd = g_file_open_tmp("fntrace-XXXXXX", &path, &spool->error);
        spool->file = fd >= 0 && unlink(path) == 0 ? fdopen(fd, "w+") : NULL;
    }
    for (size_t i = -spool->written % PAGE_RECORDS; i < count; i += PAGE_RECORDS)
        g_array_append_vals(spool->page_keys, records + i * spool->record_bytes, 1);
    spool->written += count;
    if (!spool->file || fwrite(records, spool->record_bytes, count, spool->file) != count)
        note_failure(spool);
}

static void spill(struct spool *spool, size_t count)
{
    struct ranked first = rank(spool->held->data, 1);
    if (!spool->written || (spool->sorted && ranked_before(&first, &spool->last_written)))
        g_array_append_val(spool->run_starts, spool->written);
    spool->last_written = rank(spool->held->data + (count - 1) * spool->record_bytes, 0);
    put(spool, spool->held->data, count);
    g_byte_array_remove_range(spool->held, 0, (unsigned)(count * spool->record_bytes));
}

void spool_add(struct spool *spool, const void *record)
{
    if (spool->held->len + spool->record_bytes > BUFFER_BYTES) {
        /* The latest wait for those that come a little out of order. */
        sort_held(spool);
        spill(spool, spool->held->len / spool->record_bytes * 3 / 4);
    }
    g_byte_array_append(spool->held, record, (unsigned)spool->record_bytes);
    spool->count++;
}

static void get(struct spool *spool, FILE *file, uint64_t index, size_t count, void *records)
{
    size_t size_bytes = count * spool->record_bytes;
    if (pread(fileno(file), records, size_bytes, (off_t)(index * spool->record_bytes)) !=
        (ssize_t)size_bytes) {
        memset(records, 0, size_bytes);
        note_failure(spool);
    }
}

static void merge(struct spool *spool)
{
    size_t runs = spool->run_starts->len, live = 0, size = spool->record_bytes;
    g_array_append_val(spool->run_starts, spool->count);
    const uint64_t *starts = (const uint64_t *)spool->run_starts->data;
    g_autofree uint64_t *taken = g_new0(uint64_t, runs);
    g_autofree unsigned char *buffers = g_malloc_n(runs * MERGE_RECORDS, size);
    g_autofree struct ranked *heap = g_new(struct ranked, runs);
    FILE *source = g_steal_pointer(&spool->file);
    spool->written = 0;
    g_array_set_size(spool->page_keys, 0);
    for (size_t run = 0; run < runs; run++) {
        unsigned char *buffer = buffers + run * MERGE_RECORDS * size;
        get(spool, source, starts[run], MIN(MERGE_RECORDS, starts[run + 1] - starts[run]), buffer);
        heap_add(heap, live++, rank(buffer, run));
    }
    while (live) {
        size_t run = heap->index;
        unsigned char *buffer = buffers + run * MERGE_RECORDS * size;
        put(spool, buffer + taken[run]++ % MERGE_RECORDS * size, 1);
        uint64_t next = starts[run] + taken[run], left = starts[run + 1] - next;
        if (left && taken[run] % MERGE_RECORDS == 0)
            get(spool, source, next, MIN(MERGE_RECORDS, left), buffer);
        live -= !left;
        heap_replace_first(
            heap, live, left ? rank(buffer + taken[run] % MERGE_RECORDS * size, run) : heap[live]);
    }
    fclose(source);
}

static bool is_flushed(struct spool *spool)
{
    if (!spool->error && fflush(spool->file) != 0)
        note_failure(spool);
    return !spool->error;
}

bool spool_close(struct spool *spool, GError **error)
{
    sort_held(spool);
    if (!spool->written)
        return true;
    spill(spool, spool->held->len / spool->record_bytes);
    g_free(g_byte_array_steal(spool->held, NULL));
    if (is_flushed(spool) && spool->run_starts->len > 1)
        merge(spool);
    spool->cache = g_malloc(spool->record_bytes * PAGE_RECORDS * CACHED_PAGES);
    if (is_flushed(spool))
        return true;
    spool->count = 0;
    g_propagate_error(error, g_steal_pointer(&spool->error));
    return false;
}

uint64_t spool_count(const struct spool *spool)
{
    return spool->count;
}

const void *spool_at(struct spool *spool, uint64_t index)
{
    if (!spool->cache)
        return spool->held->data + index * spool->record_bytes;
    uint64_t page = index / PAGE_RECORDS, first = page * PAGE_RECORDS;
    char *records = spool->cache + page % CACHED_PAGES * PAGE_RECORDS * spool->record_bytes;
    if (spool->cached[page % CACHED_PAGES] != page + 1) {
        spool->cached[page % CACHED_PAGES] = page + 1;
        get(spool, spool->file, first, MIN(PAGE_RECORDS, spool->count - first), records);
    }
    return records + (index - first) * spool->record_bytes;
}

static bool is_below(struct spool *spool, uint64_t index, uint64_t key)
{
    if (spool->cache && index % PAGE_RECORDS == 0)
        return g_array_index(spool->page_keys, uint64_t, index / PAGE_RECORDS) < key;
    return *(const uint64_t *)spool_at(spool, index) < key;
}

uint64_t spool_find(struct spool *spool, uint64_t key)
{
    uint64_t low = 0, high = spool->count, near = spool->hint;
    if (!near || is_below(spool, near - 1, key)) {
        for (low = near; low < MIN(high, near + 4); low++) {
            if (!is_below(spool, low, key))
                return spool->hint = low;
        }
    }
    /* Only the last steps read a page. */
    while (low < high) {
        uint64_t middle = low + (high - low) / 2, start = middle - middle % PAGE_RECORDS;
        middle = start >= low ? start : start + PAGE_RECORDS < high ? start + PAGE_RECORDS : middle;
        if (is_below(spool, middle, key))
            low = middle + 1;
        else
            high = middle;
    }
    return spool->hint = low;
}

uint64_t spool_add_bytes(struct spool *spool, const void *bytes, size_t size_bytes)
{
    uint64_t first = spool->count;
    char record[spool->record_bytes];
    for (size_t done = 0; done < size_bytes; done += sizeof record) {
        memset(record, 0, sizeof record);
        memcpy(record, (const char *)bytes + done, MIN(sizeof record, size_bytes - done));
        spool_add(spool, record);
    }
    return first;
}

void spool_append_bytes_to(struct spool *spool, uint64_t index, size_t size_bytes, GByteArray *out)
{
    for (size_t done = 0; done < size_bytes && index < spool->count; done += spool->record_bytes)
        g_byte_array_append(out, spool_at(spool, index++),
                            (unsigned)MIN(spool->record_bytes, size_bytes - done));
}
