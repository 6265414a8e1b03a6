/* A hash table of names that needs no lock, their records, and each lane's memory of literals. */
#include "runtime/names.h"

#include "format/checksum.h"
#include "runtime/file.h"
#include "runtime/pool.h"
#include "runtime/session.h"

#include <link.h>
#include <sys/auxv.h>

#define BUCKETS 2048
#define NAME_LIMIT_BYTES 65536
#define RECORD_SPARE_BYTES 128

uintptr_t names_constant_start, names_constant_bytes;

static struct name *buckets[BUCKETS];
static uint32_t last_id;

void names_init(void)
{
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    uintptr_t bias = 0, end = 0;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        const ElfW(Phdr) *segment = &segments[i];
        if (segment->p_type == PT_PHDR)
            bias = (uintptr_t)segments - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W))
            break;
        if (segment->p_type == PT_LOAD)
            end = bias + segment->p_vaddr + segment->p_filesz;
    }
    names_constant_start = (uintptr_t)segments;
    names_constant_bytes = end > names_constant_start ? end - names_constant_start : 0;
}

static struct name *add(const struct name *like, struct fntrace_text_ text,
                        struct fntrace_text_ kind)
{
    SHIELDED;
    struct name *name = memory_take(sizeof *name + text.size + kind.size + 2);
    if (!name)
        return NULL;
    *name = *like;
    name->id = ADD(last_id, 1);
    memcpy(name->text, text.chars, text.size);
    name->kind = memcpy(name->text + text.size + 1, kind.chars, kind.size);
    /* Two threads may add one name at once; the reader merges the two. */
    struct name **bucket = &buckets[name->hash % BUCKETS];
    name->next = LOAD(*bucket);
    while (!SWAP_IF(*bucket, name->next, name))
        continue;
    return name;
}

static struct fntrace_text_ measured(struct fntrace_text_ text)
{
    return (struct fntrace_text_){ text.chars ? text.chars : "",
                                   text_length(text, NAME_LIMIT_BYTES) };
}

const struct name *name_find(enum name_type type, struct fntrace_text_ text,
                             struct fntrace_text_ kind, uint32_t number)
{
    static const char too_many[] = "[too many names]";
    text = measured(text);
    kind = measured(kind);
    /* 64 bits stand for the contents: two of NAME_LIMIT names agree once in 500 million runs. */
    uint64_t hash = XXH3_64bits_withSeed(
        text.chars, text.size,
        XXH3_64bits_withSeed(kind.chars, kind.size, (uint64_t)number << 32 | type));
    for (struct name *name = LOAD(buckets[hash % BUCKETS]); name; name = name->next) {
        if (name->hash == hash)
            return name;
    }
    if (LOAD(last_id) >= NAME_LIMIT && text.chars != too_many)
        return name_find(type, text_of(too_many), text_of(NULL), 0);
    return add(&(struct name){ .hash = hash, .type = type, .number = number }, text, kind);
}

static void define(struct name *name)
{
    SHIELDED;
    char small[256];
    size_t text_bytes = strlen(name->text), kind_bytes = strlen(name->kind);
    size_t size_bytes = text_bytes + kind_bytes + RECORD_SPARE_BYTES;
    /* Only large pieces can be given back. */
    size_bytes = size_bytes <= sizeof small ? sizeof small : align_up(size_bytes, OWN_BLOCK_BYTES);
    char *buffer = size_bytes == sizeof small ? small : memory_take(size_bytes);
    if (!buffer || !session_is_recording())
        return;
    struct record record;
    record_begin(&record, buffer, size_bytes, "name", 5);
    record_number(&record, "id", name->id);
    record_number(&record, "type", name->type);
    record_bytes(&record, "text", name->text, text_bytes);
    record_bytes(&record, "kind", name->kind, kind_bytes);
    record_number(&record, "number", name->number);
    if (file_add_record(&record))
        STORE(name->generation, session.generation);
    memory_give(buffer, size_bytes);
}

uint32_t name_id(const struct name *name)
{
    if (unlikely(LOAD(name->generation) != session.generation))
        define((struct name *)name);
    return name->id;
}

const struct name *literals_add(struct lane *lane, enum name_type type, struct fntrace_text_ text,
                                struct fntrace_text_ kind)
{
    const struct name *name = name_find(type, text, kind, 0);
    if (!name)
        return NULL;
    name_id(name);
    if (!lane->literals) {
        SHIELDED;
        lane->literals = memory_take(LITERAL_SLOTS * sizeof *lane->literals);
    }
    if (lane->literals && text_is_constant(text) && text_is_constant(kind)) {
        /* A handler that jumps out of here must leave no slot half filled. */
        struct literal *slot = &lane->literals[literal_slot(type, text.chars, kind.chars)];
        slot->type = NAME_FUNCTION;
        lane_fence();
        *slot = (struct literal){ text.chars, kind.chars, name, NAME_FUNCTION };
        lane_fence();
        slot->type = type;
    }
    return name;
}

void literals_forget(struct lane *lane)
{
    if (lane->literals)
        memset(lane->literals, 0, LITERAL_SLOTS * sizeof *lane->literals);
}
