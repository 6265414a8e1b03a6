/* trace-view replay: each thread's calls in time order, with repeats folded.
 *
 * A line needs its call's length, so lines wait in a buffer. A call that outlasts the buffer is
 * printed without one, and gets a second line where it ends. */
#include "format/work.h"
#include "tools/view/command.h"
#include "tools/view/labels.h"
#include "tools/view/notes.h"
#include "tools/view/table.h"
#include "tools/view/words.h"

#include <unistd.h>

#define HELD_LINES (1U << 16)
/* A repeat is a run of up to this many calls, with all that they call, made again. */
#define PERIOD_LIMIT 8
#define INDENT_LIMIT 100
#define MIX 0x9e3779b97f4a7c15ULL

static struct table_options table_options = TABLE_DEFAULTS;
static gboolean no_fold;

static const GOptionEntry options[] = {
    TABLE_FORMAT_OPTION(table_options),
    { "no-fold", 0, 0, G_OPTION_ARG_NONE, &no_fold, "a line for every call, repeats too", NULL },
    { 0 },
};

static const struct column columns[] = {
    { "pid", NULL, COLUMN_ID, 0 },
    { "tid", "TID", COLUMN_ID, 2 },
    { "start_ns", NULL, COLUMN_DURATION, 0 },
    { "start", "START", COLUMN_TEXT, 3 },
    { "depth", NULL, COLUMN_ID, 0 },
    { "name", "NAME", COLUMN_NAME, 0 },
    { "type", NULL, COLUMN_TEXT, 0 },
    { "total_ns", "TOTAL", COLUMN_DURATION, 0 },
    { "calls", "CALLS", COLUMN_COUNT, 0 },
    { "max_ns", "MAX", COLUMN_DURATION, 1 },
    { "approximate", NULL, COLUMN_BOOL, 0 },
    { "arguments", NULL, COLUMN_JSON, 0 },
    { 0 },
};
#define TEXT_ONLY (1U << 3)

/* Lines are numbered from 1, and a line's subtree follows it. */
struct line {
    uint64_t start_ns, total_ns, max_ns, calls;
    uint64_t shape;   /* a hash of it and its subtree, once it has ended */
    uint64_t shapes;  /* of those of its elder siblings too */
    uint64_t sibling; /* the line of the next elder one, or 0 */
    char *arguments;
    uint32_t function, depth;
    unsigned flags;
    bool is_open, is_end;
};

struct level {
    uint64_t line, last_child, start_ns;
};

struct replayer {
    struct sink sink;
    struct table table;
    struct track track;
    GArray *levels;
    uint64_t first, next; /* the lines that are held */
    bool has_counts, has_folded;
    struct line lines[HELD_LINES];
};

static struct line *held(struct replayer *replayer, uint64_t number)
{
    return number >= replayer->first ? &replayer->lines[number % HELD_LINES] : NULL;
}

static struct level *innermost(struct replayer *replayer)
{
    return &g_array_index(replayer->levels, struct level, replayer->levels->len - 1);
}

static char *text_name(struct replayer *replayer, const struct line *line,
                       const struct function *function)
{
    GString *name = g_string_new("");
    if (line->depth > INDENT_LIMIT)
        g_string_printf(name, "[%u] ", line->depth);
    if (line->is_end || (line->flags & CALL_RESUMED))
        g_string_append(name, line->is_end ? "end of " : "more of ");
    if (function->type != NAME_FUNCTION)
        g_string_append_printf(name, "[%s] ", name_type_text(function->type));
    bool is_code = function->type == NAME_FUNCTION || function->type == NAME_KERNEL;
    g_string_append(name,
                    is_code ? label_of(&replayer->table.run->catalog, function) : function->name);
    if (line->arguments)
        g_string_append_printf(name, "  %s", line->arguments);
    return g_string_free(name, false);
}

static void print_first(struct replayer *replayer)
{
    struct table *table = &replayer->table;
    struct line *line = held(replayer, replayer->first);
    const struct function *function = catalog_function(&table->run->catalog, line->function);
    bool is_text = table->format == TABLE_TEXT;
    uint64_t start_ns = line->start_ns - MIN(line->start_ns, table->run->start_ns);
    g_autofree char *start = is_text ? g_strdup_printf("%.6fs", (double)start_ns / 1e9) : NULL;
    g_autofree char *text = is_text ? text_name(replayer, line, function) : NULL;
    struct cell name = cell_text(text ?: function->name);
    name.indent = 2 * MIN(line->depth, INDENT_LIMIT);
    char mark = line->flags & ~(CALL_SPLIT | CALL_RESUMED) ? '~' : 0;
    table_add(table,
              (struct cell[]){ cell_number(replayer->track.trace->pid),
                               cell_number_if(replayer->track.tid, replayer->track.tid),
                               cell_number(start_ns), cell_text(start), cell_number(line->depth),
                               name, cell_text(name_type_text(function->type)),
                               cell_marked(cell_number_if(!line->is_open, line->total_ns), mark),
                               cell_number(line->calls),
                               cell_marked(cell_number_if(!line->is_open, line->max_ns), mark),
                               cell_number(mark != 0), cell_text(line->arguments) });
    g_free(line->arguments);
    replayer->first++;
}

static uint64_t add_line(struct replayer *replayer, struct line line)
{
    if (replayer->next - replayer->first == HELD_LINES)
        print_first(replayer);
    line.depth = replayer->levels->len - 1;
    *held(replayer, replayer->next) = line;
    return replayer->next++;
}

/* Adds the lines from `later` on to the same lines before them, from `earlier` on. */
static void fold(struct replayer *replayer, uint64_t earlier, uint64_t later)
{
    for (uint64_t i = 0; i < later - earlier; i++) {
        struct line *kept = held(replayer, earlier + i), *repeat = held(replayer, later + i);
        kept->calls += repeat->calls;
        kept->total_ns += repeat->total_ns;
        kept->max_ns = MAX(kept->max_ns, repeat->max_ns);
        kept->flags |= repeat->flags;
        g_free(repeat->arguments);
    }
    replayer->next = later;
    replayer->has_folded = true;
}

static void fold_repeat(struct replayer *replayer, struct level *parent)
{
    uint64_t recent[2 * PERIOD_LIMIT];
    size_t count = 0;
    for (uint64_t at = parent->last_child; count < G_N_ELEMENTS(recent) && held(replayer, at);
         at = held(replayer, at)->sibling) {
        recent[count++] = at;
        size_t period = count / 2, same = 0;
        while (count % 2 == 0 && same < period &&
               held(replayer, recent[same])->shape == held(replayer, recent[same + period])->shape)
            same++;
        if (count % 2 == 0 && same == period &&
            replayer->next - recent[period - 1] == recent[period - 1] - at) {
            fold(replayer, at, recent[period - 1]);
            parent->last_child = recent[period];
            return;
        }
    }
}

static void enter(struct replayer *replayer, uint64_t ns, uint32_t function)
{
    struct line line = { ns, .calls = 1, .function = function, .is_open = true };
    struct level level = { add_line(replayer, line), .start_ns = ns };
    g_array_append_val(replayer->levels, level);
}

static void leave(struct replayer *replayer, uint64_t ns, uint32_t function, unsigned flags)
{
    struct level level = *innermost(replayer);
    g_array_set_size(replayer->levels, replayer->levels->len - 1);
    struct level *parent = innermost(replayer);
    bool is_whole = held(replayer, level.line);
    struct line *line = held(
        replayer,
        is_whole ? level.line
                 : add_line(replayer, (struct line){ ns, .function = function, .is_end = true }));
    line->total_ns = line->max_ns = ns - level.start_ns;
    line->calls = is_whole && !(flags & CALL_RESUMED);
    line->flags = flags;
    line->is_open = false;
    line->sibling = parent->last_child;
    parent->last_child = is_whole ? level.line : 0;
    if (!is_whole || no_fold)
        return;
    uint64_t own = function ^ (uint64_t)(line->arguments ? g_str_hash(line->arguments) : 0) << 32;
    line->shape =
        ((level.last_child ? held(replayer, level.last_child)->shapes : 0) ^ own * MIX) * MIX +
        (flags & CALL_RESUMED);
    line->shape ^= line->shape >> 29;
    line->shapes =
        (held(replayer, line->sibling) ? held(replayer, line->sibling)->shapes : 1) * MIX +
        line->shape;
    fold_repeat(replayer, parent);
}

static void take(struct sink *sink, const struct event *events, size_t count)
{
    struct replayer *replayer = (struct replayer *)sink;
    for (const struct event *event = events; event < events + count; event++) {
        if (event->kind == EVENT_ENTER)
            enter(replayer, event->value, event->function);
        else if (event->kind == EVENT_EXIT)
            leave(replayer, event->value, event->function, event->flags);
        replayer->has_counts |= event->kind == EVENT_COUNT || event->kind == EVENT_TALLY;
    }
}

/* Each CUDA call has a correlation id of its own, which would keep any two from folding. */
static bool is_routine(const struct replayer *replayer, const struct line *line,
                       struct arguments list)
{
    if (no_fold ||
        catalog_function(&replayer->table.run->catalog, line->function)->type != NAME_CUDA_CALL)
        return false;
    for (struct argument argument; arguments_next(&list, &argument);) {
        if (strcmp(argument.key, "result") == 0 && argument.natural)
            return false;
    }
    return true;
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct replayer *replayer = (struct replayer *)sink;
    if (detail->kind == DETAIL_WORK) {
        const struct work *work = detail->work.work;
        enter(replayer, work->start_ns, work->name);
        leave(replayer, work->end_ns, work->name, work->end_ns ? 0 : CALL_CUT);
    } else if (detail->kind == DETAIL_ARGUMENTS) {
        struct line *line = held(replayer, innermost(replayer)->line);
        if (line && !line->arguments && !is_routine(replayer, line, detail->arguments))
            line->arguments =
                (replayer->table.format == TABLE_TEXT ? words_arguments
                                                      : json_arguments)(detail->arguments);
    }
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct replayer *replayer = (struct replayer *)sink;
    replayer->track = *track;
    *innermost(replayer) = (struct level){ 0 };
}

static void end_track(struct sink *sink, const struct track *track)
{
    struct replayer *replayer = (struct replayer *)sink;
    (void)track;
    while (replayer->first < replayer->next)
        print_first(replayer);
}

static bool replay(struct replayer *replayer, struct invocation *invocation, GError **error)
{
    static const struct table_layout layout = { "calls", .columns = columns };
    struct table *table = &replayer->table;
    if (!table_init(table, &layout, &table_options, &invocation->run, error) ||
        !invocation_open(invocation, error))
        return false;
    table->omitted = table->format == TABLE_TEXT ? 0 : TEXT_ONLY;
    if (isatty(STDOUT_FILENO))
        invocation->run.progress.show = NULL;
    if (!run_replay(&invocation->run, &replayer->sink, error))
        return false;
    if (replayer->has_folded)
        g_string_append(table->legend, "Repeats are folded: START is the first call's, and TOTAL "
                                       "their sum. --no-fold shows each.\n");
    if (replayer->has_counts)
        note(table->notes, "most calls of cheap functions are missing, and the rest (~) began "
                           "earlier than shown; TRACE_LEVEL=3 records every call");
    table_finish(table);
    return true;
}

static bool run_replay_command(struct invocation *invocation, GError **error)
{
    g_autofree struct replayer *replayer = g_new0(struct replayer, 1);
    g_autoptr(GArray) levels = g_array_new(false, true, sizeof(struct level));
    replayer->sink = (struct sink){ begin_track, take, end_track, .take_detail = take_detail };
    replayer->levels = g_array_set_size(levels, 1);
    replayer->first = replayer->next = 1;
    bool done = replay(replayer, invocation, error);
    table_deinit(&replayer->table);
    return done;
}

const struct command replay_command = {
    "replay",
    "Print each thread's calls in time order, indented, with their durations.",
    "--from 1.2s --to 1.3s --min-duration 100us prog.fntrace",
    options,
    true,
    run_replay_command,
};
