/* The program and its libraries: which one holds an address, and their records in the trace. */
#pragma once

#include "runtime/guest.h"
#include "runtime/rules.h"

#include <link.h>

/* One file, however often and wherever it is loaded. Never freed. */
struct module {
    struct module *next;
    uint64_t identity;
    uint32_t id;
    bool is_program;
    uintptr_t start, end; /* where it was last seen; empty once another has taken its place */
    uint32_t *cells;      /* the ids of its functions, by offset */
    uint32_t generation;  /* of the last file that got its record */
    struct effects effects;
};

struct place {
    struct module *module; /* NULL for code that no module holds */
    uint64_t offset;       /* the address as the module's ELF file gives it */
    uint32_t *cell;
};

struct segment {
    uintptr_t start, end;
    bool is_code;           /* that is not writable */
    const ElfW(Phdr) * all; /* of its module */
    size_t count;
    uintptr_t bias;
};

/* `address` must be in code that is running, so that no thread can unload it meanwhile. */
struct place module_place(uintptr_t address);
/* The start of the function that holds a running address, by the unwind table; or 0. `end` gets
 * the start of the next, or UINTPTR_MAX. */
uintptr_t module_function_bounds(uintptr_t address, uintptr_t *end);
/* False unless a segment that can be read holds the address. */
bool module_find_segment(struct segment *segment, uintptr_t address);
/* Grows whenever an address may have changed its meaning. */
uint32_t module_unloads(void);
void module_note_unload(void);

/* Finds a note among the loaded segments. Returns its contents or NULL. */
const void *module_note(const ElfW(Phdr) * segments, size_t count, uintptr_t bias,
                        const char *owner, uint32_t type, size_t *size_bytes);
