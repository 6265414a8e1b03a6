/* A lane's hash table of the functions it has seen, by address, and its ledger in the file. */
#pragma once

#include "runtime/lane.h"

/* A key's marks do not reach the bits that choose the slot. */
static inline uintptr_t table_offset(uintptr_t function)
{
    return (function * 0x61c88647) >> 22;
}

static inline struct entry *table_slot(const struct lane *lane, uintptr_t offset)
{
    return (struct entry *)((char *)lane->table + (offset & lane->table_mask));
}

/* NULL if the function is new or in doubt. */
static inline struct entry *table_probe(const struct lane *lane, uintptr_t function)
{
    for (uintptr_t offset = table_offset(function);; offset += sizeof(struct entry)) {
        struct entry *entry = table_slot(lane, offset);
        if (likely((entry->key & ~ENTRY_TIMED) == function))
            return entry;
        if (!entry->key)
            return NULL;
    }
}

static inline struct entry *table_end(const struct lane *lane)
{
    return table_slot(lane, lane->table_mask) + 1;
}

/* Makes the table, or empties it. */
bool table_init(struct lane *lane);
struct entry *table_add(struct lane *lane, uintptr_t function);

/* The entry is valid until one is added or favoured. NULL if the recording had to stop. */
static inline struct entry *table_find(struct lane *lane, uintptr_t function)
{
    struct entry *entry = table_probe(lane, function);
    return likely(entry) ? entry : table_add(lane, function);
}

/* Moves a quiet function to the slot that hooks try first, unless a busier one has that. */
void table_favour(struct lane *lane, struct entry *entry);
/* Has each function judged again by the rules, at its next call. */
void table_doubt_all(struct lane *lane);
/* Puts in doubt every function whose module may have been unloaded since the last call. */
void table_notice_unloads(struct lane *lane);
/* Gives the entry a counter in the ledger, and tells other lanes that the function is cheap. */
bool table_prepare_quiet(struct lane *lane, struct entry *entry);
