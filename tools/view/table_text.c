/* Lays a table out in columns that fit the terminal. */
#include "tools/view/table_text.h"

#include "tools/view/labels.h"
#include "tools/view/words.h"

/* Spare columns go until names have this much room. */
#define NAME_WIDTH 32
#define GAP 2

static struct word figure_word(enum column_type type, const struct cell *cell)
{
    struct word word;
    switch (type) {
    case COLUMN_COUNT:
        return words_count(cell->number);
    case COLUMN_DURATION:
        return words_duration(cell->number);
    case COLUMN_BYTES:
        return words_bytes((double)cell->number, "");
    case COLUMN_BANDWIDTH:
        return words_bytes(cell->real, "/s");
    case COLUMN_COUNT_CHANGE:
        return words_count((uint64_t)llabs(cell->change));
    case COLUMN_DURATION_CHANGE:
        return words_duration((uint64_t)llabs(cell->change));
    case COLUMN_BOOL:
        return cell->number ? (struct word){ "yes" } : (struct word){ "no" };
    case COLUMN_REAL:
        snprintf(word.text, sizeof word.text, "%.4g", cell->real);
        return word;
    case COLUMN_SHARE:
        snprintf(word.text, sizeof word.text, "%.1f%%", 100 * cell->real);
        return word;
    default:
        snprintf(word.text, sizeof word.text, "%" G_GUINT64_FORMAT, cell->number);
        return word;
    }
}

static char *cell_words(const struct table *table, enum column_type type, const struct cell *cell)
{
    if (!cell->known)
        return g_strdup("-");
    if (type <= COLUMN_TEXT)
        return words_printable(
            type == COLUMN_FUNCTION ? label_of(&table->run->catalog, cell->function) : cell->text);
    const char *sign = type < COLUMN_COUNT_CHANGE || !cell->change ? ""
                       : cell->change < 0                          ? "-"
                                                                   : "+";
    return g_strconcat((char[]){ cell->mark, 0 }, sign, figure_word(type, cell).text, NULL);
}

static size_t last_column(const struct table *table)
{
    size_t last = 0;
    while (last < table->column_count &&
           !(table->widths[last] && table->layout->columns[last].type <= COLUMN_NAME))
        last++;
    return last;
}

static void fit(struct table *table, size_t room)
{
    const struct column *columns = table->layout->columns;
    size_t last = last_column(table), *widths = table->widths;
    for (;;) {
        size_t used = table->indent, spare = 0;
        unsigned most_spare = 0;
        for (size_t i = 0; i < table->column_count; i++) {
            used += i != last && widths[i] ? widths[i] + GAP : 0;
            if (widths[i] && columns[i].spare > most_spare)
                most_spare = columns[spare = i].spare;
        }
        size_t wanted = last < table->column_count ? MIN(widths[last], NAME_WIDTH) : 0;
        if (room && used + wanted > room && most_spare) {
            widths[spare] = 0;
            continue;
        }
        if (wanted)
            widths[last] = !room || labels_are_full ? SIZE_MAX : MAX(room - MIN(room, used), 16);
        return;
    }
}

static void print_row(const struct table *table, const struct cell *cells)
{
    const struct column *columns = table->layout->columns;
    size_t last = last_column(table);
    int pending = (int)table->indent - GAP;
    for (size_t turn = 0; turn <= table->column_count; turn++) {
        size_t i = turn < table->column_count ? turn : last;
        if (turn == last || i == table->column_count || !table->widths[i])
            continue;
        g_autofree char *text =
            cells ? cell_words(table, columns[i].type, &cells[i]) : g_strdup(columns[i].head);
        size_t indent = cells ? MIN(cells[i].indent, table->widths[i] * 2 / 3) : 0;
        if (i == last)
            words_cut(text, table->widths[i] - indent);
        int slack =
            i == last ? 0 : (int)(table->widths[i] - MIN(table->widths[i], words_width(text)));
        bool is_left = columns[i].type <= COLUMN_TEXT;
        enum style style = cells ? cells[i].style : STYLE_BOLD;
        for (pending += GAP + (int)indent + (is_left ? 0 : slack); pending > 0; pending--)
            putc_unlocked(' ', table->out);
        if (style)
            fprintf(table->out, "%s%s%s", terminal_style(style), text, terminal_style(STYLE_PLAIN));
        else
            fputs_unlocked(text, table->out);
        pending = is_left ? slack : 0;
    }
    fputc('\n', table->out);
}

void table_text_begin(struct table *table, const struct cell *rows, size_t count)
{
    table->widths = g_new0(size_t, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->layout->columns[i];
        if (!column->head || table->omitted >> i & 1)
            continue;
        size_t width = strlen(column->head);
        bool is_known = !count;
        for (size_t row = 0; row < count; row++) {
            const struct cell *cell = &rows[row * table->column_count + i];
            g_autofree char *text = cell_words(table, column->type, cell);
            width = MAX(width, cell->indent + words_width(text));
            is_known |= cell->known;
        }
        table->widths[i] = is_known ? width : 0;
    }
    fit(table, terminal_width());
    print_row(table, NULL);
}

void table_text_row(const struct table *table, const struct cell *cells)
{
    print_row(table, cells);
}
