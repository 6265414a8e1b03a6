/* Shares a timed call's own time out among the quiet calls that were sampled in it. */
#pragma once

#include "tools/view/profile.h"

/* In place of an anchor, the row of the nearest timed caller: there is none. */
#define NO_ANCHOR UINT32_MAX

GHashTable *shares_create(void);
void shares_add(GHashTable *shares, uint32_t anchor, uint32_t row, uint64_t total_ns,
                uint64_t self_ns);
/* Moves the time to the quiet rows, and forgets the shares. */
void shares_give(GHashTable *shares, struct profile *profile);
