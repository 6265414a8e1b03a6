/* Sorts a table's rows, and prints them as CSV or JSON. */
#include "tools/view/table.h"

#include "tools/view/command.h"
#include "tools/view/notes.h"
#include "tools/view/table_text.h"
#include "tools/view/words.h"

/* Unsorted text takes its widths from this many rows, and holds no more. */
#define MEASURED_ROWS 4096

static bool choose_order(struct table *table, const char *wanted, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (table->order = 0; table->order < (int)table->column_count; table->order++) {
        const struct column *column = &table->layout->columns[table->order];
        g_autofree char *word = g_strndup(
            column->key, strlen(column->key) - 3 * (size_t)g_str_has_suffix(column->key, "_ns"));
        if (g_ascii_strcasecmp(wanted, column->key) == 0 ||
            g_ascii_strcasecmp(wanted, column->head ?: word) == 0)
            return true;
        g_strv_builder_add(builder, word);
    }
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return choose("--sort", wanted, (const char *const *)words, &table->order, error);
}

bool table_init(struct table *table, const struct table_layout *layout,
                const struct table_options *options, struct run *run, GError **error)
{
    static const char *const formats[] = { TABLE_FORMATS, NULL };
    *table = (struct table){ .out = stdout,
                             .notes = g_ptr_array_new_with_free_func(g_free),
                             .legend = g_string_new(""),
                             .rest = json_object(),
                             .layout = layout,
                             .run = run,
                             .order = -1,
                             .held = g_array_new(false, false, sizeof(struct cell)),
                             .strings = g_string_chunk_new(4096) };
    while (layout->columns[table->column_count].key)
        table->column_count++;
    int format;
    if (!choose("--format", options->format, formats, &format, error))
        return false;
    if (options->top < -1)
        return fail_usage(error, "--top takes a number from 0 up");
    table->format = (enum table_format)format;
    int limit = options->top >= 0 ? options->top : format == TABLE_TEXT ? layout->text_rows : 0;
    table->limit = limit ? (size_t)limit : SIZE_MAX;
    const char *order = options->sort ?: layout->order;
    return !order || choose_order(table, order, error);
}

void table_deinit(struct table *table)
{
    if (!table->layout)
        return;
    g_ptr_array_unref(table->notes);
    g_string_free(table->legend, true);
    json_decref(table->rest);
    g_array_unref(table->held);
    g_string_chunk_free(table->strings);
    g_free(table->widths);
}

static const char *text_of(enum column_type type, const struct cell *cell)
{
    return type == COLUMN_FUNCTION ? cell->function->name : cell->text;
}

static void add_value(struct piece *piece, enum column_type type, const struct cell *cell,
                      bool is_json)
{
    if (!cell->known && is_json)
        piece_add_text(piece, "null");
    else if (!cell->known)
        return;
    else if (type == COLUMN_JSON && is_json)
        piece_add_text(piece, cell->text);
    else if (type <= COLUMN_JSON)
        (is_json ? json_add_text : csv_add_text)(piece, text_of(type, cell));
    else if (type == COLUMN_BOOL)
        piece_add_text(piece, cell->number ? "true" : "false");
    else if (type < COLUMN_BOOL || (type >= COLUMN_COUNT_CHANGE && cell->change >= 0))
        piece_add_number(piece, cell->number, 1);
    else if (type < COLUMN_COUNT_CHANGE)
        json_print(json_real(cell->real), piece_flush(piece));
    else
        fprintf(piece_flush(piece), "%" G_GINT64_FORMAT, cell->change);
}

void table_print_cells(const struct column *columns, uint64_t omitted, const struct cell *cells,
                       bool is_json, FILE *out)
{
    struct piece piece;
    piece_init(&piece, out);
    bool is_first = true;
    for (size_t i = 0; columns[i].key; i++) {
        if (omitted >> i & 1)
            continue;
        if (is_json && is_first)
            piece_add_text(&piece, "{\"");
        else if (is_json)
            piece_add_text(&piece, ", \"");
        else if (!is_first)
            piece_add_text(&piece, ",");
        is_first = false;
        if (is_json || !cells)
            piece_add_text(&piece, columns[i].key);
        if (is_json)
            piece_add_text(&piece, "\": ");
        if (cells)
            add_value(&piece, columns[i].type, &cells[i], is_json);
    }
    piece_add(&piece, is_json ? "}" : "\n", 1);
    piece_flush(&piece);
}

static void print_record(const struct table *table, const struct cell *cells)
{
    if (table->format == TABLE_JSON)
        fputs(table->printed ? ",\n" : "\n", table->out);
    table_print_cells(table->layout->columns, table->omitted, cells, table->format == TABLE_JSON,
                      table->out);
}

static int compare_cells(enum column_type type, const struct cell *a, const struct cell *b)
{
    if (!a->known || !b->known)
        return b->known - a->known;
    if (type <= COLUMN_JSON)
        return strcmp(text_of(type, a), text_of(type, b));
    if (type == COLUMN_ID)
        return (a->number > b->number) - (a->number < b->number);
    if (type <= COLUMN_BOOL)
        return (a->number < b->number) - (a->number > b->number);
    if (type < COLUMN_COUNT_CHANGE)
        return (a->real < b->real) - (a->real > b->real);
    return (llabs(a->change) < llabs(b->change)) - (llabs(a->change) > llabs(b->change));
}

/* Names and ids rise, figures fall, and the first column breaks ties. */
static int compare_rows(const void *a, const void *b, void *data)
{
    const struct table *table = data;
    const struct column *columns = table->layout->columns;
    const struct cell *left = a, *right = b;
    return compare_cells(columns[table->order].type, left + table->order, right + table->order)
               ?: compare_cells(columns[0].type, left, right);
}

static void print_held(struct table *table)
{
    struct cell *cells = (struct cell *)table->held->data;
    size_t count = table->held->len / table->column_count;
    if (table->order >= 0 && count)
        qsort_r(cells, count, table->column_count * sizeof *cells, compare_rows, table);
    count = MIN(count, table->limit - table->printed);
    if (!table->printed && table->format == TABLE_TEXT)
        table_text_begin(table, cells, count);
    else if (!table->printed && table->format == TABLE_CSV)
        print_record(table, NULL);
    else if (!table->printed)
        fprintf(table->out, "{\"%s\": [", table->layout->name);
    for (size_t i = 0; i < count; i++, table->printed++)
        (table->format == TABLE_TEXT ? table_text_row
                                     : print_record)(table, cells + i * table->column_count);
    g_array_set_size(table->held, 0);
    g_string_chunk_clear(table->strings);
}

void table_add(struct table *table, const struct cell *cells)
{
    size_t first = table->held->len;
    g_array_append_vals(table->held, cells, (unsigned)table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        struct cell *cell = &g_array_index(table->held, struct cell, first + i);
        enum column_type type = table->layout->columns[i].type;
        if (cell->known && type >= COLUMN_NAME && type <= COLUMN_JSON)
            cell->text = (table->order < 0 ? g_string_chunk_insert : g_string_chunk_insert_const)(
                table->strings, cell->text);
    }
    if (++table->added % MEASURED_ROWS == 0 && table->order < 0)
        print_held(table);
}

void table_print(struct table *table)
{
    print_held(table);
    if (table->format == TABLE_JSON) {
        json_object_set_new(table->rest, "notes", json_texts(table->notes));
        fputs("\n], ", table->out);
        json_dumpf(table->rest, table->out, JSON_STYLE | JSON_EMBED);
        fputs("}\n", table->out);
    } else if (table->format == TABLE_TEXT) {
        if (table->printed < table->added)
            fprintf(table->out, "\n%s more %s; --top 0 shows all.\n",
                    words_count(table->added - table->printed).text, table->layout->name);
        if (table->legend->len)
            fprintf(table->out, "\n%s", table->legend->str);
    }
}

void table_finish(struct table *table)
{
    GPtrArray *notes = notes_collect(table->run);
    g_ptr_array_extend_and_steal(notes, table->notes);
    table->notes = notes;
    table_print(table);
    notes_say(notes);
}

void table_say_notes(const struct table *table)
{
    g_autoptr(GPtrArray) notes = notes_collect(table->run);
    notes_say(notes);
    notes_say(table->notes);
}
