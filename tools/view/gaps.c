/* summary --by gap: how each device spent its time, and which call paths left it idle. */
#include "format/busy.h"
#include "tools/view/labels.h"
#include "tools/view/notes.h"
#include "tools/view/origins.h"
#include "tools/view/summary.h"

struct charge {
    const struct trace *trace;
    uint32_t device, path;
    enum device_state state;
    bool is_gap; /* otherwise it is the device's whole time in that state */
    uint64_t time_ns, device_ns, gaps, late_gaps, late_ns;
};

struct gaps {
    struct origins origins;
    struct paths paths;
    struct spool *work;
    GPtrArray *charges;
    GHashTable *by_path; /* of the present device */
    unsigned first;      /* its first charge */
};

static void take_detail(struct sink *sink, const struct detail *detail)
{
    struct gaps *gaps = (struct gaps *)sink;
    if (detail->kind == DETAIL_WORK)
        busy_add(&gaps->work, gaps->origins.catalog, detail,
                 origins_path(&gaps->origins, &gaps->paths));
}

static struct charge *add_charge(struct gaps *gaps, uint32_t device, enum device_state state)
{
    struct charge *charge = g_new(struct charge, 1);
    *charge = (struct charge){ .trace = gaps->origins.trace, .device = device, .state = state };
    g_ptr_array_add(gaps->charges, charge);
    return charge;
}

/* The launch came late if the device was idle already when it began. */
static void charge_to(struct charge *charge, const struct spell *spell)
{
    charge->time_ns += spell->to_ns - spell->from_ns;
    charge->gaps += spell->state == STATE_IDLE;
    if (spell->state == STATE_IDLE && spell->launch_ns > spell->from_ns) {
        charge->late_gaps++;
        charge->late_ns += MIN(spell->launch_ns, spell->to_ns) - spell->from_ns;
    }
}

static void take_spell(void *context, const struct spell *spell)
{
    struct gaps *gaps = context;
    const struct charge *first = gaps->charges->len ? gaps->charges->pdata[gaps->first] : NULL;
    if (!first || first->trace != gaps->origins.trace || first->device != spell->device) {
        gaps->first = gaps->charges->len;
        g_hash_table_remove_all(gaps->by_path);
        for (enum device_state state = 0; state < DEVICE_STATES; state++)
            add_charge(gaps, spell->device, state);
    }
    charge_to(gaps->charges->pdata[gaps->first + spell->state], spell);
    if (spell->state != STATE_IDLE)
        return;
    struct charge *charge = g_hash_table_lookup(gaps->by_path, GUINT_TO_POINTER(spell->origin));
    if (!charge) {
        charge = add_charge(gaps, spell->device, STATE_IDLE);
        charge->is_gap = true;
        charge->path = spell->origin;
        g_hash_table_insert(gaps->by_path, GUINT_TO_POINTER(spell->origin), charge);
    }
    charge_to(charge, spell);
}

static bool end_process(struct origins *origins, GError **error)
{
    return busy_finish(&((struct gaps *)origins)->work, take_spell, origins, error);
}

static char *path_text(struct gaps *gaps, uint32_t node, bool shorten)
{
    GString *text = g_string_new(node == PATH_ROOT ? "[unknown launch]" : "");
    for (; node != PATH_ROOT; node = gaps->paths.nodes[node].parent) {
        uint32_t index = gaps->paths.nodes[node].function;
        const struct function *function =
            index == PATH_ELISION ? NULL : catalog_function(gaps->origins.catalog, index);
        g_string_prepend(text, text->len ? " > " : "");
        g_string_prepend(text, !function ? "[...]"
                               : shorten ? label_of(gaps->origins.catalog, function)
                                         : function->name);
    }
    return g_string_free(text, false);
}

static int totals_then_longest(const void *a, const void *b)
{
    const struct charge *left = *(struct charge *const *)a, *right = *(struct charge *const *)b;
    if (!left->is_gap || !right->is_gap)
        return left->is_gap - right->is_gap;
    return (left->time_ns < right->time_ns) - (left->time_ns > right->time_ns);
}

static void add_rows(struct gaps *gaps, struct table *table)
{
    static const char *const states[] = { "compute", "copies", "communication", "idle" };
    struct charge **all = (struct charge **)gaps->charges->pdata;
    for (unsigned i = 0; i < gaps->charges->len; i++) {
        for (unsigned state = 0; !all[i]->is_gap && !all[i]->state && state < DEVICE_STATES;
             state++)
            all[i]->device_ns += all[i + state]->time_ns;
        all[i]->device_ns = all[i]->state ? all[i - 1]->device_ns : all[i]->device_ns;
    }
    g_ptr_array_sort(gaps->charges, totals_then_longest);
    for (unsigned i = 0; i < gaps->charges->len; i++) {
        const struct charge *charge = all[i];
        bool is_idle = charge->state == STATE_IDLE;
        bool is_launched = is_idle && (!charge->is_gap || charge->path != PATH_ROOT);
        g_autofree char *path =
            charge->is_gap ? path_text(gaps, charge->path, table->format == TABLE_TEXT) : NULL;
        table_add(table,
                  (struct cell[]){
                      cell_number_if(charge->trace->rank >= 0, (uint64_t)charge->trace->rank),
                      cell_number(charge->trace->pid),
                      cell_number(charge->device),
                      cell_text(charge->is_gap ? "gap" : states[charge->state]),
                      cell_ratio((double)charge->time_ns, (double)charge->device_ns),
                      cell_number(charge->time_ns),
                      cell_number_if(is_idle, charge->gaps),
                      cell_number_if(is_launched, charge->late_gaps),
                      cell_number_if(is_launched, charge->late_ns),
                      cell_text(path),
                  });
    }
}

static bool fill(struct run *run, struct table *table, GError **error)
{
    g_autoptr(GPtrArray) charges = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    struct gaps gaps = { { .sink.take_detail = take_detail, .end_process = end_process },
                         .charges = charges,
                         .by_path = by_path };
    paths_init(&gaps.paths);
    bool done = origins_replay(&gaps.origins, run, error);
    add_rows(&gaps, table);
    paths_deinit(&gaps.paths);
    if (!charges->len)
        note(table->notes, "the trace has no device work; that needs the `gpu` bit, and a GPU");
    g_string_append(table->legend,
                    "A gap is idle time, charged to the path that launched the next work. LATE\n"
                    "counts the launches that began only once the device was idle; LATE BY is the\n"
                    "idle time before they began.\n");
    return done;
}

static const struct column columns[] = {
    { "rank", "RANK", COLUMN_ID, 0 },
    { "pid", "PID", COLUMN_ID, 1 },
    { "device", "GPU", COLUMN_ID, 0 },
    { "state", "STATE", COLUMN_TEXT, 0 },
    { "share", "SHARE", COLUMN_SHARE, 0 },
    { "time_ns", "TIME", COLUMN_DURATION, 0 },
    { "gaps", "GAPS", COLUMN_COUNT, 0 },
    { "late_gaps", "LATE", COLUMN_COUNT, 0 },
    { "late_ns", "LATE BY", COLUMN_DURATION, 0 },
    { "path", "NEXT LAUNCH", COLUMN_NAME, 0 },
    { 0 },
};

const struct grouping by_gap = {
    "gap", &(const struct table_layout){ "gaps", columns, NULL, 2 * SUMMARY_TEXT_ROWS }, fill
};
