/* Keeps a copy of each standing record. */
#include "runtime/standing.h"

#include "runtime/file.h"
#include "runtime/pool.h"
#include "runtime/session.h"

#include <string.h>

/* A server that names each new thread must not grow for ever. Later ones go to one file only. */
#define KEPT_LIMIT_BYTES (1U << 20)
#define TEXT_BYTES 384

struct kept {
    struct kept *next;
    size_t size_bytes;
    char bytes[];
};

static struct kept *first;
static struct kept **last = &first;
static size_t kept_bytes;

void standing_add(struct record *record)
{
    SHIELDED;
    if (!record_end(record))
        return;
    struct kept *kept = ADD(kept_bytes, record->size_bytes) < KEPT_LIMIT_BYTES
                            ? memory_take(sizeof *kept + record->size_bytes)
                            : NULL;
    if (kept) {
        kept->size_bytes = record->size_bytes;
        memcpy(kept->bytes, record->data, record->size_bytes);
        struct kept **place = __atomic_exchange_n(&last, &kept->next, __ATOMIC_SEQ_CST);
        STORE(*place, kept);
    }
    if (session_is_recording())
        file_add_bytes(record->data, record->size_bytes);
}

static void add_text(const char *kind, const char *what, uint64_t number, const char *text)
{
    char buffer[TEXT_BYTES + 128];
    struct record record;
    record_begin(&record, buffer, sizeof buffer, kind, what ? 3 : 1);
    if (what) {
        record_text(&record, "of", what);
        record_number(&record, "number", number);
    }
    record_bytes(&record, "text", text, strnlen(text, TEXT_BYTES));
    standing_add(&record);
}

void standing_add_label(const char *what, uint64_t number, const char *text)
{
    add_text("label", what, number, text);
}

void standing_add_notice(const char *text)
{
    guest_say(text);
    add_text("notice", NULL, 0, text);
}

void standing_repeat(void)
{
    for (const struct kept *kept = LOAD(first); kept; kept = LOAD(kept->next))
        file_add_bytes(kept->bytes, kept->size_bytes);
}
