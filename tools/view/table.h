/* A table, printed as text, CSV or JSON from one description of its columns.
 *
 * Call table_init, table_add for each row, and table_finish. */
#pragma once

#include "format/run.h"
#include "tools/view/json.h"
#include "tools/view/terminal.h"

enum table_format { TABLE_TEXT, TABLE_CSV, TABLE_JSON };
#define TABLE_FORMATS "text", "csv", "json"

/* Says which cell_* function makes a column's cells, and how text shows them. */
enum column_type {
    COLUMN_FUNCTION, /* cell_function: shortened as text, where it is the last column */
    COLUMN_NAME,     /* cell_text: the last column as text, and cut to fit a terminal */
    COLUMN_TEXT,     /* cell_text */
    COLUMN_JSON,     /* cell_text, which is JSON already */
    COLUMN_ID,       /* cell_number */
    COLUMN_COUNT,
    COLUMN_DURATION, /* in ns */
    COLUMN_BYTES,
    COLUMN_BOOL,
    COLUMN_REAL,         /* cell_real */
    COLUMN_SHARE,        /* from 0 to 1 */
    COLUMN_BANDWIDTH,    /* bytes per second */
    COLUMN_COUNT_CHANGE, /* cell_change */
    COLUMN_DURATION_CHANGE,
};

/* Text leaves out a column that has no head, or no known cell. */
struct column {
    const char *key; /* in CSV and JSON; NULL ends the list */
    const char *head;
    enum column_type type;
    unsigned spare; /* a narrow terminal drops the column with the highest first; 0 never */
};

struct cell {
    union {
        uint64_t number;
        int64_t change;
        double real;
        const char *text; /* copied by table_add */
        const struct function *function;
    };
    bool known; /* otherwise null, or "-" */
    /* For text: */
    char mark;     /* before a figure, as '~' */
    uint8_t style; /* enum style */
    uint32_t indent;
};

struct table_layout {
    const char *name; /* of the rows, in the plural: JSON's array */
    const struct column *columns;
    const char *order; /* the key to sort by; NULL keeps the order of table_add */
    int text_rows;     /* how many text shows unless --top is given; 0 is all */
};

struct table_options {
    char *format, *sort;
    int top;
};

#define TABLE_DEFAULTS \
    { \
        .top = -1 \
    }
#define TABLE_FORMAT_OPTION(options) \
    { \
        "format", 0, 0, G_OPTION_ARG_STRING, &(options).format, "text (default), csv or json", \
            "FORMAT" \
    }
/* Entries for a command's GOptionEntry list. */
#define TABLE_OPTIONS(options) \
    TABLE_FORMAT_OPTION(options), \
        { "sort", \
          0, \
          0, \
          G_OPTION_ARG_STRING, \
          &(options).sort, \
          "the column to sort by, such as calls or total", \
          "COLUMN" }, \
    { \
        "top", 0, 0, G_OPTION_ARG_INT, &(options).top, \
            "rows to show; 0 is all, the default for csv and json", "N" \
    }

struct table {
    /* These may be set or added to, the first three before the first row. */
    FILE *out;
    size_t indent;    /* of text */
    uint64_t omitted; /* a bit for each column that no format shows */
    GPtrArray *notes; /* follow the run's own */
    GString *legend;  /* printed under text */
    json_t *rest;     /* further members of JSON's object */

    const struct table_layout *layout;
    struct run *run;
    enum table_format format;
    size_t column_count, limit, added, printed;
    int order;    /* a column, or -1 */
    GArray *held; /* the cells of the rows that wait for their order or the widths */
    GStringChunk *strings;
    size_t *widths; /* by column; 0 for one that text leaves out */
};

/* Checks the options. The run need not be open yet. */
bool table_init(struct table *table, const struct table_layout *layout,
                const struct table_options *options, struct run *run, GError **error);
/* One cell for each column. */
void table_add(struct table *table, const struct cell *cells);
/* Prints what is left. JSON gets the notes too. */
void table_print(struct table *table);
/* As table_print, with the run's notes first; then says the notes on stderr. */
void table_finish(struct table *table);
/* Only the last of that, for a command that has printed in a form of its own. */
void table_say_notes(const struct table *table);
void table_deinit(struct table *table);
#define AUTO_TABLE __attribute__((cleanup(table_deinit))) struct table

/* One row, as a JSON object or a line of CSV. With no cells, the CSV's head. */
void table_print_cells(const struct column *columns, uint64_t omitted, const struct cell *cells,
                       bool is_json, FILE *out);

static inline struct cell cell_number_if(bool known, uint64_t number)
{
    return (struct cell){ .number = number, .known = known };
}

static inline struct cell cell_number(uint64_t number)
{
    return cell_number_if(true, number);
}

static inline struct cell cell_change(int64_t change)
{
    return (struct cell){ .change = change, .known = true };
}

/* Not known unless it is finite. */
static inline struct cell cell_real(double real)
{
    return (struct cell){ .real = real, .known = __builtin_isfinite(real) };
}

/* Not known if `whole` is 0. */
static inline struct cell cell_ratio(double part, double whole)
{
    return whole != 0 ? cell_real(part / whole) : (struct cell){ 0 };
}

static inline struct cell cell_text(const char *text)
{
    return (struct cell){ .text = text, .known = text };
}

static inline struct cell cell_function(const struct function *function)
{
    return (struct cell){ .function = function, .known = true };
}

static inline struct cell cell_marked(struct cell cell, int mark)
{
    cell.mark = (char)mark;
    return cell;
}
