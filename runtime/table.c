/* Adds functions to a lane's table, and defines new ones in its ledger. */
#include "runtime/table.h"

#include "runtime/file.h"
#include "runtime/module.h"
#include "runtime/names.h"
#include "runtime/pool.h"
#include "runtime/probe.h"
#include "runtime/quiet.h"
#include "runtime/rules.h"
#include "runtime/session.h"

#include <string.h>

#define FIRST_TABLE_BYTES (64 * sizeof(struct entry))
#define FIRST_LEDGER_BYTES 1024
#define LEDGER_LIMIT_BYTES (8U << 10)
/* Collisions cost mispredicted branches, so a table is kept sparse until its memory matters. */
#define SPARSE_TABLE_BYTES (256U << 10)
#define CELL_CHEAP (1U << 31)

_Static_assert(sizeof(struct entry) == 32, "the mask works on bytes");

static size_t table_bytes(const struct lane *lane)
{
    return lane->table_mask + sizeof(struct entry);
}

static struct entry *slot_for(const struct lane *lane, uintptr_t function)
{
    for (uintptr_t offset = table_offset(function);; offset += sizeof(struct entry)) {
        struct entry *entry = table_slot(lane, offset);
        if (!entry->key || ((entry->key ^ function) & ~(ENTRY_TIMED | ENTRY_IN_DOUBT)) == 0)
            return entry;
    }
}

static bool resize(struct lane *lane, size_t size_bytes)
{
    struct entry *old = lane->table, *table = memory_take(size_bytes);
    if (!table)
        return false;
    size_t old_bytes = old ? table_bytes(lane) : 0;
    lane->table = table;
    lane->table_mask = size_bytes - sizeof *table;
    for (size_t i = 0; i < old_bytes / sizeof *old; i++) {
        if (old[i].key)
            *slot_for(lane, old[i].key) = old[i];
    }
    probe_cancel(lane);
    memory_give(old, old_bytes);
    return true;
}

bool table_init(struct lane *lane)
{
    lane->unloads_seen = module_unloads();
    lane->uncounted = (struct ledger_entry){ .counter = { .left = 1, .due = 1 } };
    lane->table_used = 0;
    literals_forget(lane);
    probe_cancel(lane);
    if (lane->table)
        memory_clear(lane->table, table_bytes(lane));
    return lane->table || resize(lane, FIRST_TABLE_BYTES);
}

static struct ledger_entry *ledger_add(struct lane *lane, const struct place *place, uint32_t id)
{
    if (lane->ledger_next == lane->ledger_end) {
        if (lane->ledger_bytes < LEDGER_LIMIT_BYTES)
            lane->ledger_bytes = lane->ledger_bytes ? lane->ledger_bytes * 2 : FIRST_LEDGER_BYTES;
        struct block *block = file_add_block(BLOCK_LEDGER, lane->number, 0, lane->ledger_bytes);
        if (!block)
            return NULL;
        lane->ledger_next = (struct ledger_entry *)(block + 1);
        lane->ledger_end =
            lane->ledger_next + (lane->ledger_bytes - sizeof *block) / sizeof *lane->ledger_next;
    }
    struct ledger_entry *entry = lane->ledger_next++;
    entry->offset = place->offset;
    entry->module = place->module ? place->module->id : 0;
    entry->check = ledger_check(entry->offset, entry->module, id);
    STORE(entry->function, id);
    return entry;
}

/* Fills in a fresh entry. Two lanes may define one function at once; the reader merges them. */
static bool identify(struct lane *lane, struct entry *entry, const struct place *place)
{
    uint32_t known = place->cell ? LOAD(*place->cell) : 0;
    entry->id = known & ~CELL_CHEAP;
    entry->cheap_elsewhere = known & CELL_CHEAP;
    entry->unloadable = !place->module || !place->module->is_program;
    if (entry->id)
        return true;

    entry->id = ADD(session.last_function, 1);
    if (entry->id > FUNCTION_LIMIT) {
        session_stop(STOP_TOO_MANY_FUNCTIONS, 0);
        return false;
    }
    entry->ledger = ledger_add(lane, place, entry->id);
    if (entry->ledger && place->cell)
        SWAP_IF(*place->cell, known, entry->id);
    return entry->ledger;
}

struct entry *table_add(struct lane *lane, uintptr_t function)
{
    SHIELDED;
    if (!lane_is_recording(lane))
        return NULL;
    size_t size_bytes = table_bytes(lane), spread = size_bytes < SPARSE_TABLE_BYTES ? 8 : 2;
    if (lane->table_used * spread * sizeof(struct entry) >= size_bytes &&
        !resize(lane, size_bytes * 2))
        return NULL;

    struct entry *entry = slot_for(lane, function), fresh = { .key = function | ENTRY_TIMED };
    if (function == BALLAST_FUNCTION) {
        fresh.id = FUNCTION_HIDDEN;
    } else {
        struct place place = module_place(function);
        if (!session_is_recording() || !identify(lane, &fresh, &place))
            return NULL;
        rules_apply(&fresh, place.module ? &place.module->effects : NULL, place.offset);
    }
    if ((fresh.id & FUNCTION_HIDDEN) && !fresh.ruled) {
        fresh.key = function;
        fresh.ledger = &lane->uncounted;
    }
    if (entry->key && entry->id == fresh.id && !entry->ruled && !fresh.ruled) {
        entry->key &= ~ENTRY_IN_DOUBT;
        if (entry_is_quiet(entry) && session.settings.level >= LEVEL_QUIET)
            quiet_promote(lane, entry);
        return entry;
    }
    if (entry->key)
        quiet_tally_entry(lane, entry);
    else
        lane->table_used++;
    *entry = fresh;
    return entry;
}

void table_favour(struct lane *lane, struct entry *entry)
{
    struct entry *first = table_slot(lane, table_offset(entry->key));
    if (first == entry ||
        (entry_is_quiet(first) && first->ledger->reported / 2 > entry->ledger->reported / 3))
        return;
    /* The slots between the two are taken, so a probe still finds the one that moves down. */
    SHIELDED;
    struct entry displaced = *first;
    *first = *entry;
    *entry = displaced;
}

void table_doubt_all(struct lane *lane)
{
    for (struct entry *entry = lane->table; entry < table_end(lane); entry++)
        entry->key |= entry->key ? ENTRY_IN_DOUBT : 0;
}

void table_notice_unloads(struct lane *lane)
{
    uint32_t unloads = module_unloads();
    if (likely(lane->unloads_seen == unloads))
        return;
    for (struct entry *entry = lane->table; entry < table_end(lane); entry++) {
        if (entry->key && entry->unloadable)
            entry->key |= ENTRY_IN_DOUBT;
    }
    literals_forget(lane);
    lane->unloads_seen = unloads;
}

bool table_prepare_quiet(struct lane *lane, struct entry *entry)
{
    struct place place = module_place(entry->key & ~ENTRY_TIMED);
    if (place.cell)
        __atomic_fetch_or(place.cell, CELL_CHEAP, __ATOMIC_RELAXED);
    if (!entry->ledger)
        entry->ledger = ledger_add(lane, &place, entry->id);
    return entry->ledger;
}
