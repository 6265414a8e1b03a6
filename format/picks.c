/* Looks ahead for what a selection cannot know in time: a thread's last name, a call's arguments.
 */
#include "format/picks.h"

#define LISTED_LIMIT 8

struct picker {
    struct sink sink;
    struct pick place;
    GArray *picks;
    GPtrArray *others; /* a few of the names or keys that there are */
    char *const *threads;
    const char *key, *value;
    GArray *open, *split; /* uint64_t: the number of each call's first piece */
};

int pick_compare(const void *a, const void *b)
{
    const struct pick *left = a, *right = b;
    if (left->trace != right->trace)
        return (uintptr_t)left->trace < (uintptr_t)right->trace ? -1 : 1;
    if (left->track != right->track)
        return left->track < right->track ? -1 : 1;
    return (left->call > right->call) - (left->call < right->call);
}

static void begin_track(struct sink *sink, const struct track *track)
{
    pick_next_track(&((struct picker *)sink)->place, track);
}

/* Takes the text. */
static void list_other(struct picker *picker, char *text)
{
    if (picker->others->len <= LISTED_LIMIT &&
        !g_ptr_array_find_with_equal_func(picker->others, text, g_str_equal, NULL))
        g_ptr_array_add(picker->others, text);
    else
        g_free(text);
}

static GArray *pick(struct run *run, struct picker *picker, const char *lack, GError **error)
{
    g_autoptr(GArray) picks = picker->picks = g_array_new(false, false, sizeof(struct pick));
    g_autoptr(GPtrArray) others = picker->others = g_ptr_array_new_with_free_func(g_free);
    picker->sink.begin_track = begin_track;
    if (!run_replay(run, &picker->sink, error))
        return NULL;
    g_array_sort(picks, pick_compare);
    if (picks->len)
        return g_steal_pointer(&picks);
    g_autoptr(GString) list = g_string_new(others->len ? "" : "none");
    for (unsigned i = 0; i < others->len; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "",
                               i < LISTED_LIMIT ? (char *)others->pdata[i] : "and more");
    (void)fail(error, "%s. The trace has: %s", lack, list->str);
    return NULL;
}

static void try_thread(struct sink *sink, const struct track *track)
{
    struct picker *picker = (struct picker *)sink;
    g_autofree char *name = g_utf8_make_valid(track->label ?: track->name, -1);
    g_autofree char *tid = g_strdup_printf("%u", track->tid);
    if (track->kind == TRACK_SERVICE)
        return;
    for (char *const *wanted = picker->threads; *wanted; wanted++) {
        if (strcmp(*wanted, tid) == 0 || g_pattern_match_simple(*wanted, name)) {
            struct pick thread = pick_of_track(track);
            g_array_append_val(picker->picks, thread);
            return;
        }
    }
    list_other(picker, track->label ? g_strdup(name) : g_strdup_printf("%s (%s)", tid, name));
}

GArray *picks_of_threads(struct run *run, char *const *threads, GError **error)
{
    g_autofree char *wanted = g_strjoinv(" or ", (char **)threads);
    g_autofree char *lack = g_strdup_printf("there is no thread %s", wanted);
    /* A name may be given late, but a tid is known wherever its thread ran. */
    bool are_tids = true;
    for (char *const *thread = threads; *thread; thread++)
        are_tids = are_tids && !(*thread)[strspn(*thread, G_CSET_DIGITS)];
    return pick(run,
                &(struct picker){ { .end_track = try_thread, .wants_window = are_tids },
                                  .threads = threads },
                lack, error);
}

static uint64_t pop(GArray *stack)
{
    uint64_t top = g_array_index(stack, uint64_t, stack->len - 1);
    g_array_set_size(stack, stack->len - 1);
    return top;
}

static void count_calls(struct sink *sink, const struct event *events, size_t count)
{
    struct picker *picker = (struct picker *)sink;
    for (const struct event *event = events; event < events + count; event++) {
        if (event->kind == EVENT_ENTER) {
            uint64_t call = ++picker->place.call;
            call = (event->flags & CALL_RESUMED) && picker->split->len ? pop(picker->split) : call;
            g_array_append_val(picker->open, call);
        } else if (event->kind == EVENT_EXIT) {
            uint64_t call = pop(picker->open);
            if (event->flags & CALL_SPLIT)
                g_array_append_val(picker->split, call);
        }
    }
}

static bool has_value(const struct argument *argument, const char *value)
{
    switch (argument->type) {
    case VALUE_TEXT:
        return g_pattern_match_simple(value, argument->text);
    case VALUE_BOOL:
        return strcmp(value, argument->natural ? "true" : "false") == 0;
    case VALUE_NULL:
        return strcmp(value, "null") == 0;
    default:
        break;
    }
    char *end;
    unsigned base = g_str_has_prefix(value, "0x") ? 16 : 10;
    bool is_equal = argument->type == VALUE_REAL ? g_ascii_strtod(value, &end) == argument->real
                    : argument->type == VALUE_SIGNED
                        ? g_ascii_strtoll(value, &end, base) == argument->integer
                        : g_ascii_strtoull(value, &end, base) == argument->natural;
    return is_equal && end != value && !*end;
}

static void try_arguments(struct sink *sink, const struct detail *detail)
{
    struct picker *picker = (struct picker *)sink;
    if (detail->kind != DETAIL_ARGUMENTS || !picker->open->len)
        return;
    struct argument argument;
    for (struct arguments list = detail->arguments; arguments_next(&list, &argument);) {
        if (strcmp(argument.key, picker->key) == 0 && has_value(&argument, picker->value)) {
            struct pick call = picker->place;
            call.call = g_array_index(picker->open, uint64_t, picker->open->len - 1);
            g_array_append_val(picker->picks, call);
            return;
        }
        if (!picker->picks->len)
            list_other(picker, g_strdup(argument.key));
    }
}

GArray *picks_of_argument(struct run *run, const char *condition, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(condition, "=", 2);
    if (g_strv_length(parts) != 2) {
        (void)fail_usage(error, "--where \"%s\" is not valid. Accepted: KEY=VALUE", condition);
        return NULL;
    }
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) split = g_array_new(false, false, sizeof(uint64_t));
    g_autofree char *lack = g_strdup_printf("no call has the argument %s", condition);
    struct picker picker = { .sink = { .take = count_calls, .take_detail = try_arguments },
                             .key = parts[0],
                             .value = parts[1],
                             .open = open,
                             .split = split };
    return pick(run, &picker, lack, error);
}
