/* Keeps the rows of a profile. */
#include "tools/view/profile.h"

struct row *profile_row(struct profile *profile, uint32_t index)
{
    if (index >= profile->row_count) {
        size_t count = (size_t)index + 1 + MIN(index, 65536);
        profile->rows = g_renew(struct row, profile->rows, count);
        memset(profile->rows + profile->row_count, 0,
               (count - profile->row_count) * sizeof *profile->rows);
        profile->row_count = count;
    }
    struct row *row = &profile->rows[index];
    if (!row->seen) {
        *row = (struct row){ .min_ns = UINT64_MAX, .seen = true };
        if (!profile->used)
            profile->used = g_array_new(false, false, sizeof index);
        g_array_append_val(profile->used, index);
    }
    return row;
}

void profile_clear(struct profile *profile)
{
    for (unsigned i = 0; i < profile->used->len; i++) {
        struct row *row = &profile->rows[profile_used(profile, i)];
        histogram_deinit(&row->lengths);
        *row = (struct row){ 0 };
    }
    g_array_set_size(profile->used, 0);
}

void profile_deinit(struct profile *profile)
{
    if (profile->used) {
        profile_clear(profile);
        g_array_unref(profile->used);
    }
    g_free(profile->rows);
}

static void row_merge(struct row *row, const struct row *other)
{
    row->timed_calls += other->timed_calls;
    row->quiet_calls += other->quiet_calls;
    row->total_ns += other->total_ns;
    row->self_ns += other->self_ns;
    row->timed_ns += other->timed_ns;
    row->min_ns = MIN(row->min_ns, other->min_ns);
    row->max_ns = MAX(row->max_ns, other->max_ns);
    row->gpu_ns += other->gpu_ns;
    blur_add(&row->total, &other->total);
    blur_add(&row->self, &other->self);
    off_cpu_merge(&row->off_cpu, &other->off_cpu);
    histogram_merge(&row->lengths, &other->lengths);
    row->unfinished_calls += other->unfinished_calls;
    row->unwound_calls += other->unwound_calls;
    row->has_length |= other->has_length;
    row->has_quiet |= other->has_quiet;
    row->has_quiet_child |= other->has_quiet_child;
    row->is_cut |= other->is_cut;
    row->is_aside |= other->is_aside;
    row->is_work |= other->is_work;
}

void profile_merge(struct profile *profile, const struct profile *other)
{
    for (unsigned i = 0; i < other->used->len; i++) {
        uint32_t index = profile_used(other, i);
        row_merge(profile_row(profile, index), &other->rows[index]);
    }
}

uint64_t profile_thread_ns(const struct profile *profile)
{
    uint64_t ns = 0;
    for (unsigned i = 0; i < profile->used->len; i++) {
        const struct row *row = &profile->rows[profile_used(profile, i)];
        ns += row->is_aside || row->is_work ? 0 : row->self_ns;
    }
    return ns;
}
