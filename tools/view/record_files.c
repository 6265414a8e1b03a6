/* Writes records as JSON lines, CSV, msgpack maps or the rows of an SQLite table. */
#include "tools/view/records.h"

#include <sqlite3.h>

#define ARGUMENTS (RECORD_COLUMNS - 1)

struct file_writer {
    struct record_writer writer;
    FILE *out;
    bool is_json;
};

static bool finish_file(struct record_writer *writer, GError **error)
{
    (void)error;
    g_free(writer);
    return true;
}

static void write_text(struct record_writer *writer, struct cell *cells, struct arguments arguments)
{
    const struct file_writer *file = (struct file_writer *)writer;
    g_autofree char *text = arguments.at != arguments.end ? json_arguments(arguments) : NULL;
    cells[ARGUMENTS] = cell_text(text);
    table_print_cells(record_columns, 0, cells, file->is_json, file->out);
    if (file->is_json)
        putc_unlocked('\n', file->out);
}

struct record_writer *record_writer_for_text(FILE *out, bool is_json)
{
    struct file_writer file = { { write_text, finish_file }, out, .is_json = is_json };
    if (!is_json)
        table_print_cells(record_columns, 0, NULL, false, out);
    return g_memdup2(&file, sizeof file);
}

static void pack_text(msgpack_packer *packer, const char *text)
{
    msgpack_pack_str_with_body(packer, text, strlen(text));
}

static void pack_value(msgpack_packer *packer, const struct argument *value)
{
    if (value->type == VALUE_NULL)
        msgpack_pack_nil(packer);
    else if (value->type == VALUE_TEXT)
        pack_text(packer, value->text);
    else if (value->type == VALUE_REAL)
        msgpack_pack_double(packer, value->real);
    else if (value->type == VALUE_BOOL)
        (value->natural ? msgpack_pack_true : msgpack_pack_false)(packer);
    else if (value->type == VALUE_SIGNED)
        msgpack_pack_int64(packer, value->integer);
    else
        msgpack_pack_uint64(packer, value->natural);
}

static struct argument value_of(const struct column *column, const struct cell *cell)
{
    enum value_type type = !cell->known                  ? VALUE_NULL
                           : column->type <= COLUMN_JSON ? VALUE_TEXT
                           : column->type == COLUMN_REAL ? VALUE_REAL
                           : column->type == COLUMN_BOOL ? VALUE_BOOL
                                                         : VALUE_SIGNED;
    return (struct argument){ column->key, type, .natural = cell->number, .text = cell->text };
}

static int put_bytes(void *piece, const char *bytes, size_t size_bytes)
{
    piece_add(piece, bytes, size_bytes);
    return 0;
}

static void write_msgpack(struct record_writer *writer, struct cell *cells,
                          struct arguments arguments)
{
    struct piece piece;
    piece_init(&piece, ((struct file_writer *)writer)->out);
    msgpack_packer *packer = &(msgpack_packer){ &piece, put_bytes };
    struct argument value;
    msgpack_pack_map(packer, RECORD_COLUMNS);
    for (size_t i = 0; i < ARGUMENTS; i++) {
        value = value_of(&record_columns[i], &cells[i]);
        pack_text(packer, value.key);
        pack_value(packer, &value);
    }
    size_t count = 0;
    for (struct arguments list = arguments; arguments_next(&list, &value);)
        count++;
    pack_text(packer, record_columns[ARGUMENTS].key);
    if (count)
        msgpack_pack_map(packer, count);
    else
        msgpack_pack_nil(packer);
    while (arguments_next(&arguments, &value)) {
        pack_text(packer, value.key);
        pack_value(packer, &value);
    }
    piece_flush(&piece);
}

struct record_writer *record_writer_for_msgpack(FILE *out)
{
    struct file_writer file = { { write_msgpack, finish_file }, .out = out };
    return g_memdup2(&file, sizeof file);
}

struct database_writer {
    struct record_writer writer;
    sqlite3 *database;
    sqlite3_stmt *insert;
    int status; /* the first that was not SQLITE_OK */
};

static void write_row(struct record_writer *writer, struct cell *cells, struct arguments arguments)
{
    struct database_writer *self = (struct database_writer *)writer;
    if (self->status != SQLITE_OK)
        return;
    g_autofree char *text = arguments.at != arguments.end ? json_arguments(arguments) : NULL;
    cells[ARGUMENTS] = cell_text(text);
    for (int i = 0; i < RECORD_COLUMNS; i++) {
        struct argument value = value_of(&record_columns[i], &cells[i]);
        if (value.type == VALUE_NULL)
            sqlite3_bind_null(self->insert, i + 1);
        else if (value.type == VALUE_TEXT)
            sqlite3_bind_text(self->insert, i + 1, value.text, -1, SQLITE_STATIC);
        else if (value.type == VALUE_REAL)
            sqlite3_bind_double(self->insert, i + 1, value.real);
        else
            sqlite3_bind_int64(self->insert, i + 1, value.integer);
    }
    sqlite3_step(self->insert);
    self->status = sqlite3_reset(self->insert);
}

static bool finish_database(struct record_writer *writer, GError **error)
{
    g_autofree struct database_writer *self = (struct database_writer *)writer;
    sqlite3_finalize(self->insert);
    int status = self->status ?: sqlite3_exec(self->database, "commit", NULL, NULL, NULL);
    sqlite3_close(self->database);
    return status == SQLITE_OK ||
           fail(error, "cannot write the database: %s", sqlite3_errstr(status));
}

struct record_writer *record_writer_for_sqlite(const char *path)
{
    /* The file is renamed into place only when it is whole, so it needs no journal. */
    g_autoptr(GString) create = g_string_new("pragma journal_mode = off; pragma synchronous = off; "
                                             "begin; create table events (id integer primary key");
    g_autoptr(GString) insert = g_string_new("insert into events values (?");
    for (const struct column *column = record_columns + 1; column->key; column++) {
        g_string_append_printf(create, ", %s %s", column->key,
                               column->type <= COLUMN_JSON   ? "text"
                               : column->type == COLUMN_REAL ? "real"
                                                             : "integer");
        g_string_append(insert, ", ?");
    }
    g_string_append_c(create, ')');
    g_string_append_c(insert, ')');
    /* A name that starts with "file:" would be taken for a URI. */
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    struct database_writer self = { .writer = { write_row, finish_database } };
    self.status = sqlite3_open_v2(absolute, &self.database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL)
                      ?: sqlite3_exec(self.database, create->str, NULL, NULL, NULL)
                      ?: sqlite3_prepare_v2(self.database, insert->str, -1, &self.insert, NULL);
    return g_memdup2(&self, sizeof self);
}
