/* Every event of a run as a plain record. All records have the same fields. */
#pragma once

#include "tools/view/table.h"

/* The last is `arguments`, which a writer gets beside the cells. */
extern const struct column record_columns[];
#define RECORD_COLUMNS 17

struct record_writer {
    void (*write)(struct record_writer *writer, struct cell *cells, struct arguments arguments);
    /* Frees the writer. Write errors may also be left in its file. */
    bool (*finish)(struct record_writer *writer, GError **error);
};

/* A record comes when it ends, and so after its children. */
bool records_write(struct run *run, struct record_writer *writer, uint64_t *count, GError **error);

struct record_writer *record_writer_for_text(FILE *out, bool is_json);
struct record_writer *record_writer_for_msgpack(FILE *out);
/* `path` is an empty file. */
struct record_writer *record_writer_for_sqlite(const char *path);
