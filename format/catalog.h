/* The binaries and functions of a run, each once however many processes used it, and the record
 * that stores their names. */
#pragma once

#include "format/fields.h"
#include "format/layout.h"

struct binary {
    char *key;      /* the build id in hex; without one, a hash of the path, size and time */
    char *path;     /* as recorded, so perhaps not UTF-8 */
    char *name;     /* the file name, for display */
    char *build_id; /* in hex; empty if there is none */
    uint64_t size_bytes, mtime_ns;
    uint64_t live_pid;     /* a running process that has it loaded, or 0 */
    GHashTable *functions; /* offset -> struct function */
    const char *problem;   /* why some of its functions have no name */
};

/* A function, or anything else with a name: a scope, a kernel, a counter. */
struct function {
    uint64_t offset;
    struct binary *binary; /* NULL for code that no module held */
    uint32_t index;
    uint32_t line;    /* 0 if unknown */
    const char *name; /* never NULL once the symbolizer has run */
    const char *file; /* NULL if unknown */
    bool named;       /* false for a name made up from the module and the offset */
    enum name_type type;
    const char *kind;  /* a scope's kind, an NVTX domain or a copy's direction; or NULL */
    const char *label; /* a view's shorter name for it */
};

/* Stands for calls that are known to have been open, but not to which function. */
#define FUNCTION_UNKNOWN 0

struct catalog {
    GHashTable *binaries; /* key -> struct binary */
    GPtrArray *functions; /* grows during a replay, as names that the program built are met */
    GHashTable *others;   /* those that are not of NAME_FUNCTION */
    GHashTable *loose;    /* address -> struct function, for those with no binary */
    GStringChunk *strings;
    GHashTable *labels; /* those that views have given or ruled out */
    unsigned labelled;  /* so many functions have been through that */
};

void catalog_init(struct catalog *catalog);
void catalog_deinit(struct catalog *catalog);
char *catalog_hex(const void *build_id, size_t size_bytes);
struct binary *catalog_add_binary(struct catalog *catalog, const struct fields *module_record);
struct function *catalog_add_function(struct catalog *catalog, struct binary *binary,
                                      uint64_t offset);
/* Finds or adds what is not a function. Copies the strings; `kind` may be NULL. */
struct function *catalog_add_name(struct catalog *catalog, enum name_type type, const char *name,
                                  const char *kind);
/* Copies the strings. `file` may be NULL. */
void catalog_set_name(struct catalog *catalog, struct function *function, const char *name,
                      const char *file, uint32_t line);

/* Takes the names in a "names" record, for the functions that have none yet. */
void catalog_read_names(struct catalog *catalog, const struct fields *names_record);
/* A "names" record of those functions, all of one binary, that have a name. */
GBytes *catalog_pack_names(const struct binary *binary, const GPtrArray *functions);

static inline struct function *catalog_function(const struct catalog *catalog, uint32_t index)
{
    return catalog->functions->pdata[index];
}
