/* The sink that numbers events and gives each its parent. */
#include "tools/view/records.h"

#include "format/work.h"
#include "tools/view/words.h"

enum {
    ID,
    PARENT,
    TYPE,
    NAME,
    KIND,
    START,
    END,
    PID,
    TID,
    TRACK,
    DEPTH,
    VALUE,
    APPROXIMATE,
    FILE_NAME,
    LINE,
    MODULE,
    ARGUMENTS
};

const struct column record_columns[RECORD_COLUMNS + 1] = {
    [ID] = { "id", NULL, COLUMN_ID, 0 },
    [PARENT] = { "parent", NULL, COLUMN_COUNT_CHANGE, 0 },
    [TYPE] = { "type", NULL, COLUMN_TEXT, 0 },
    [NAME] = { "name", NULL, COLUMN_TEXT, 0 },
    [KIND] = { "kind", NULL, COLUMN_TEXT, 0 },
    [START] = { "start_ns", NULL, COLUMN_ID, 0 },
    [END] = { "end_ns", NULL, COLUMN_ID, 0 },
    [PID] = { "pid", NULL, COLUMN_ID, 0 },
    [TID] = { "tid", NULL, COLUMN_ID, 0 },
    [TRACK] = { "track", NULL, COLUMN_ID, 0 },
    [DEPTH] = { "depth", NULL, COLUMN_ID, 0 },
    [VALUE] = { "value", NULL, COLUMN_REAL, 0 },
    [APPROXIMATE] = { "approximate", NULL, COLUMN_BOOL, 0 },
    [FILE_NAME] = { "file", NULL, COLUMN_TEXT, 0 },
    [LINE] = { "line", NULL, COLUMN_ID, 0 },
    [MODULE] = { "module", NULL, COLUMN_TEXT, 0 },
    [ARGUMENTS] = { "arguments", NULL, COLUMN_JSON, 0 },
};

struct open_record {
    int64_t id, parent;
    uint64_t start_ns;
    size_t depth;
};

struct recorder {
    struct sink sink;
    struct run *run;
    struct record_writer *writer;
    const struct trace *trace;
    int64_t next_id, track_id, process_id;
    uint32_t tid;
    uint64_t now_ns;
    GArray *open, *split;  /* struct open_record */
    GByteArray *arguments; /* of the next record */
};

static struct open_record new_record(struct recorder *recorder, uint64_t start_ns)
{
    GArray *open = recorder->open;
    return (struct open_record){ recorder->next_id++,
                                 open->len
                                     ? g_array_index(open, struct open_record, open->len - 1).id
                                     : -1,
                                 start_ns, open->len };
}

/* Completes the cells. `named` gives the name, and the type unless the cells have one. */
static void put(struct recorder *recorder, struct open_record record, const struct function *named,
                struct cell *cells)
{
    cells[ID] = cell_number((uint64_t)record.id);
    cells[PARENT] = cell_change(record.parent);
    cells[START] = cell_number_if(record.start_ns, record.start_ns);
    cells[PID] = cell_number(recorder->trace->pid);
    cells[TID] = cell_number_if(recorder->tid, recorder->tid);
    cells[TRACK] = cell_number_if(recorder->track_id >= 0, (uint64_t)recorder->track_id);
    cells[DEPTH] = cell_number(record.depth);
    cells[APPROXIMATE].known = true;
    if (named) {
        cells[TYPE] = cell_text(cells[TYPE].text ?: name_type_text(named->type));
        cells[NAME] = cell_text(named->name);
        cells[KIND] = cell_text(named->kind);
        cells[FILE_NAME] = cell_text(named->file);
        cells[LINE] = cell_number_if(named->file, named->line);
        cells[MODULE] = cell_text(named->binary ? named->binary->name : NULL);
    }
    recorder->writer->write(recorder->writer, cells, arguments_in(recorder->arguments));
    g_byte_array_set_size(recorder->arguments, 0);
}

static struct open_record pop(GArray *stack)
{
    struct open_record top = g_array_index(stack, struct open_record, stack->len - 1);
    g_array_set_size(stack, stack->len - 1);
    return top;
}

static void take_event(struct recorder *recorder, const struct event *event)
{
    static const char *const types[] = { [EVENT_SAMPLE] = "sample",
                                         [EVENT_COUNT] = "count",
                                         [EVENT_TALLY] = "count",
                                         [EVENT_STALL] = "stall",
                                         [EVENT_DELAY] = "delay" };
    struct cell cells[RECORD_COLUMNS] = { [TYPE] = cell_text(types[event->kind]) };
    bool is_named = event->kind != EVENT_SAMPLE && !event_has_length(event);
    struct open_record record =
        event->kind == EVENT_EXIT ? pop(recorder->open) : new_record(recorder, recorder->now_ns);
    if (event->kind == EVENT_EXIT && (event->flags & CALL_SPLIT)) {
        g_array_append_val(recorder->split, record);
        return;
    }
    if (event_has_length(event))
        record.start_ns -= MIN(record.start_ns, event_length_ns(event));
    if (event->kind == EVENT_TALLY || event->kind == EVENT_STALL)
        record.parent = -1, record.depth = 0;
    cells[END] = cell_number_if(event_has_time(event), event->value);
    cells[VALUE] = event_has_time(event) ? cells[VALUE] : cell_real((double)event->value);
    cells[APPROXIMATE].number = (event->flags & ~CALL_RESUMED) || !event_has_time(event);
    put(recorder, record,
        is_named ? catalog_function(&recorder->run->catalog, event->function) : NULL, cells);
}

static void take(struct sink *sink, const struct event *events, size_t count)
{
    struct recorder *recorder = (struct recorder *)sink;
    for (const struct event *event = events; event < events + count; event++) {
        recorder->now_ns = event_has_time(event) ? event->value : recorder->now_ns;
        if (event->kind == EVENT_ENTER) {
            struct open_record record = (event->flags & CALL_RESUMED) && recorder->split->len
                                            ? pop(recorder->split)
                                            : new_record(recorder, event->value);
            g_array_append_val(recorder->open, record);
        } else {
            take_event(recorder, event);
        }
    }
}

static void add_fields(GByteArray *fields, const struct detail *detail, struct cell *cells)
{
    static const char *const owners[] = { "machine", "process", "thread" };
    static const char *const figures[] = { "batch_ns", "pipeline_ns", "push_ns", "queue_size",
                                           "queue_capacity" };
    switch (detail->kind) {
    case DETAIL_COUNTER:
    case DETAIL_GAUGE:
        cells[VALUE] = cell_real(detail->number);
        break;
    case DETAIL_CPU:
        arguments_add_text(fields, "owner", owners[detail->cpu.owner]);
        arguments_add_number(fields, "tid", detail->cpu.tid);
        arguments_add_number(fields, "user_ns", detail->cpu.user_ns);
        arguments_add_number(fields, "system_ns", detail->cpu.system_ns);
        break;
    case DETAIL_FLOW_OUT:
    case DETAIL_FLOW_IN:
        arguments_add_number(fields, "id", detail->id);
        break;
    case DETAIL_ALLOCATE:
    case DETAIL_FREE:
        arguments_add_number(fields, "address", detail->memory.address);
        arguments_add_number(fields, "bytes", detail->memory.bytes);
        arguments_add_number(fields, "order", detail->memory.order);
        break;
    case DETAIL_STEP_END:
    case DETAIL_STEP_BEGIN:
        arguments_add_number(fields, "step", detail->step.number);
        __attribute__((fallthrough));
    case DETAIL_EPOCH_END:
        arguments_add_number(fields, "epoch", detail->step.epoch);
        break;
    case DETAIL_STEP_FIGURE:
        cells[NAME] = cell_text(figures[detail->figure.which]);
        cells[VALUE] = cell_real((double)detail->figure.value);
        break;
    default:
        break;
    }
}

static void take_detail(struct sink *sink, const struct detail *detail)
{
    static const char *const types[DETAIL_KINDS] = { [DETAIL_COUNTER] = "counter",
                                                     [DETAIL_GAUGE] = "gauge",
                                                     [DETAIL_CPU] = "cpu",
                                                     [DETAIL_FLOW_OUT] = "flow-out",
                                                     [DETAIL_FLOW_IN] = "flow-in",
                                                     [DETAIL_ALLOCATE] = "allocate",
                                                     [DETAIL_FREE] = "free",
                                                     [DETAIL_STEP_END] = "step-end",
                                                     [DETAIL_EPOCH_END] = "epoch-end",
                                                     [DETAIL_STEP_BEGIN] = "step-begin",
                                                     [DETAIL_STEP_FIGURE] = "step-figure" };
    struct recorder *recorder = (struct recorder *)sink;
    const struct catalog *catalog = &recorder->run->catalog;
    struct cell cells[RECORD_COLUMNS] = { [TYPE] = cell_text(types[detail->kind]) };
    if (detail->kind == DETAIL_ARGUMENTS) {
        g_byte_array_append(recorder->arguments, detail->arguments.at,
                            (unsigned)(detail->arguments.end - detail->arguments.at));
    } else if (detail->kind == DETAIL_WORK) {
        const struct work *work = detail->work.work;
        work_arguments(work, catalog, recorder->arguments);
        cells[END] = cell_number_if(work->end_ns, work->end_ns);
        put(recorder, new_record(recorder, work->start_ns), catalog_function(catalog, work->name),
            cells);
    } else {
        add_fields(recorder->arguments, detail, cells);
        put(recorder, new_record(recorder, detail->time_ns),
            detail->name ? catalog_function(catalog, detail->name) : NULL, cells);
    }
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct recorder *recorder = (struct recorder *)sink;
    const struct trace *trace = track->trace;
    if (recorder->trace != trace) {
        recorder->trace = trace;
        recorder->process_id = recorder->next_id;
        recorder->track_id = -1;
        recorder->tid = 0;
        arguments_add_text(recorder->arguments, "command", trace->command);
        arguments_add_text(recorder->arguments, "host", trace->host);
        arguments_add(recorder->arguments,
                      &(struct argument){ "rank", trace->rank < 0 ? VALUE_NULL : VALUE_SIGNED,
                                          .integer = trace->rank });
        arguments_add_number(recorder->arguments, "parent_pid", trace->parent_pid);
        arguments_add_number(recorder->arguments, "start_unix_ns", trace->start_unix_ns);
        put(recorder, new_record(recorder, trace->start_ns + trace->shift_ns), NULL,
            (struct cell[RECORD_COLUMNS]){
                [TYPE] = cell_text("process"), [NAME] = cell_text(trace->program) });
    }
    recorder->track_id = recorder->next_id++;
    recorder->tid = track->tid;
    recorder->now_ns = 0;
}

static void end_track(struct sink *sink, const struct track *track)
{
    struct recorder *recorder = (struct recorder *)sink;
    g_autofree char *name = words_track(track);
    put(recorder, (struct open_record){ recorder->track_id, .parent = recorder->process_id }, NULL,
        (struct cell[RECORD_COLUMNS]){ [TYPE] = cell_text("track"),
                                       [NAME] = cell_text(name),
                                       [KIND] = cell_text(words_track_kind(track->kind)) });
}

bool records_write(struct run *run, struct record_writer *writer, uint64_t *count, GError **error)
{
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(struct open_record));
    g_autoptr(GArray) split = g_array_new(false, false, sizeof(struct open_record));
    g_autoptr(GByteArray) arguments = g_byte_array_new();
    struct recorder recorder = { { begin_track, take, end_track, .take_detail = take_detail },
                                 run,
                                 writer,
                                 .open = open,
                                 .split = split,
                                 .arguments = arguments };
    bool done = run_replay(run, &recorder.sink, error);
    *count = (uint64_t)recorder.next_id;
    return done;
}
