/* Names of anything but functions: each is kept once, and defined in a file at its first use. */
#pragma once

#include "runtime/include/fntrace.h"
#include "runtime/lane.h"

#include <string.h>

/* Never freed. */
struct name {
    struct name *next;
    uint64_t hash;
    uint32_t id;
    uint32_t generation; /* of the last file that got its record */
    enum name_type type;
    uint32_t number; /* a CUDA call's callback id and marks, or a device's number */
    const char *kind;
    char text[];
};

static inline struct fntrace_text_ text_of(const char *chars)
{
    return (struct fntrace_text_){ chars, FNTRACE_TERMINATED_ };
}

static inline size_t text_length(struct fntrace_text_ text, size_t limit)
{
    if (!text.chars)
        return 0;
    return text.size >= FNTRACE_TERMINATED_ ? strnlen(text.chars, limit)
           : text.size < limit              ? text.size
                                            : limit;
}

/* False for an empty `wanted`. */
static inline bool text_is(struct fntrace_text_ text, const char *wanted)
{
    size_t length = strlen(wanted);
    return length && text_length(text, length + 1) == length &&
           memcmp(text.chars, wanted, length) == 0;
}

/* Finds or adds a name by its contents. Past NAME_LIMIT, gives one that says so. NULL only if the
 * recording had to stop. */
const struct name *name_find(enum name_type type, struct fntrace_text_ text,
                             struct fntrace_text_ kind, uint32_t number);
/* Defines it in the present file, if that is still to be done. */
uint32_t name_id(const struct name *name);

/* What a lane remembers of constant strings, by their addresses. */
struct literal {
    const char *text, *kind;
    const struct name *name;
    enum name_type type;
};

#define LITERAL_SLOTS 128

/* The program's own read-only data, where any string is as good as a literal. */
extern uintptr_t names_constant_start, names_constant_bytes;
void names_init(void);

static inline bool text_is_constant(struct fntrace_text_ text)
{
    return text.size == FNTRACE_LITERAL_ || !text.chars ||
           (text.size == FNTRACE_TERMINATED_ &&
            (uintptr_t)text.chars - names_constant_start < names_constant_bytes);
}

static inline size_t literal_slot(enum name_type type, const char *text, const char *kind)
{
    return (((uintptr_t)text + 31 * (uintptr_t)kind + type) * 0x9e3779b97f4a7c15ULL >> 40) %
           LITERAL_SLOTS;
}

const struct name *literals_add(struct lane *lane, enum name_type type, struct fntrace_text_ text,
                                struct fntrace_text_ kind);
void literals_forget(struct lane *lane);

/* As name_find and then name_id, but at once for constant strings that the lane has met. */
static inline const struct name *literals_find(struct lane *lane, enum name_type type,
                                               struct fntrace_text_ text, struct fntrace_text_ kind)
{
    if (likely(lane->literals && text_is_constant(text) && text_is_constant(kind))) {
        const struct literal *known = &lane->literals[literal_slot(type, text.chars, kind.chars)];
        if (likely(known->text == text.chars && known->kind == kind.chars && known->type == type))
            return known->name;
    }
    return literals_add(lane, type, text, kind);
}
