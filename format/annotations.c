/* Decodes scopes, marks, activities, counters and the other events that are not calls. */
#include "format/categories.h"
#include "format/decoder.h"
#include "format/switches.h"

/* A scope that begins or ends this shortly before a call returns does so after the call: such a
 * call only wraps the annotation. */
#define WRAPPER_NS 2000
#define ARGUMENT_LIMIT_BYTES (32U << 10)
/* A graph's further nodes get no arrow. */
#define ARROWS_PER_LAUNCH 4096

static const struct name_use *find_name(const struct decoder *decoder, uint64_t id)
{
    static const struct name_use unknown;
    const GArray *names = decoder->trace->facts.names;
    return id < names->len ? &g_array_index(names, struct name_use, id) : &unknown;
}

/* A text before the event takes the place of the name's own. */
static bool take_name(struct decoder *decoder, uint64_t id, uint32_t *index)
{
    struct catalog *catalog = decoder->trace->catalog;
    *index = find_name(decoder, id)->index;
    const struct function *like = catalog_function(catalog, *index);
    if (decoder->has_text && *index != FUNCTION_UNKNOWN)
        *index = catalog_add_name(catalog, like->type, decoder->text, like->kind)->index;
    decoder->has_text = false;
    return *index != FUNCTION_UNKNOWN || decoder->trace->damage->len;
}

/* Takes the exits that follow at once, down to `depth`. */
static void pass_wrappers(struct decoder *decoder, size_t depth)
{
    uint64_t ticks = 0, operands[OP_OPERAND_LIMIT];
    while (decoder->after < decoder->end && decoder->nesting.depth > depth) {
        uint16_t word = *decoder->after;
        size_t length = event_length(word);
        operands[0] = word >> 1;
        if (!(word & 1) && ((word & 0xff) != OP_EXIT << 2 || !length ||
                            length > (size_t)(decoder->end - decoder->after) ||
                            !event_operands(decoder->after, operands)))
            return;
        if (decoder_ns(decoder, ticks += operands[0]) > WRAPPER_NS)
            return;
        decoder_advance(decoder, operands[0]);
        nesting_exit(&decoder->nesting, 0);
        decoder->after += length;
    }
}

static bool begin_scope(struct decoder *decoder, const uint64_t *operands)
{
    uint32_t name;
    if (!take_name(decoder, operands[1], &name) || decoder->nesting.scope_count >= DEPTH_LIMIT)
        return false;
    if (operands[2])
        pass_wrappers(decoder, 0);
    nesting_begin_scope(&decoder->nesting, name, !operands[2], 0);
    return true;
}

static void end_scope(struct decoder *decoder, const uint64_t *operands)
{
    struct nesting *nesting = &decoder->nesting;
    struct open_scope *scope = nesting_scope(nesting, operands[1]);
    if (scope && !scope->is_bound)
        pass_wrappers(decoder, scope->depth);
    if (scope && nesting->sink->take_detail && !operands[2] &&
        catalog_function(decoder->trace->catalog, scope->name)->type == NAME_CUDA_CALL) {
        arguments_add_number(nesting_arguments(scope), "result", operands[3]);
        decoder->trace->facts.launches_without_work += scope->lacks_work && !operands[3];
    }
    nesting_end_scope(nesting, operands[1], operands[2] ? CALL_UNWOUND : 0);
}

static double real_of(uint64_t operand)
{
    double value;
    operand = GUINT64_SWAP_LE_BE(operand);
    memcpy(&value, &operand, sizeof value);
    return value;
}

static bool take_argument(struct decoder *decoder, const uint64_t *operands)
{
    uint32_t key = find_name(decoder, operands[0])->index;
    bool has_text = decoder->has_text;
    decoder->has_text = false;
    if (operands[1] >= VALUE_TYPES || (key == FUNCTION_UNKNOWN && !decoder->trace->damage->len))
        return false;
    struct open_scope *scope = nesting_scope(&decoder->nesting, operands[3] - 1);
    if (!decoder->nesting.sink->take_detail || (operands[3] && !scope))
        return true;

    g_autofree char *mended = has_text && !g_utf8_validate(decoder->text, -1, NULL)
                                  ? g_utf8_make_valid(decoder->text, -1)
                                  : NULL;
    struct argument argument = { catalog_function(decoder->trace->catalog, key)->name,
                                 (enum value_type)operands[1], .natural = operands[2],
                                 .text = mended     ? mended
                                         : has_text ? decoder->text
                                                    : "" };
    if (argument.type == VALUE_SIGNED)
        argument.natural = operands[2] >> 1 ^ -(operands[2] & 1);
    else if (argument.type == VALUE_REAL)
        argument.real = real_of(operands[2]);
    GByteArray *list = scope ? nesting_arguments(scope) : decoder->arguments;
    if (list->len > ARGUMENT_LIMIT_BYTES)
        argument = (struct argument){ "[more arguments were dropped]", VALUE_BOOL, .natural = 1 };
    arguments_set(list, &argument);
    return true;
}

static void give_one(struct decoder *decoder, uint64_t index, size_t launch_depth)
{
    struct work work = *join_at(decoder->join, index);
    struct detail detail = { DETAIL_WORK, decoder->nesting.now_ns, work.name,
                             .work = join_link(decoder->join, index, &work, launch_depth,
                                               decoder->nesting.now_ns) };
    if (catalog_function(decoder->trace->catalog, work.name)->type == NAME_PLACE)
        detail =
            (struct detail){ work.memory.is_free ? DETAIL_FREE : DETAIL_ALLOCATE, work.start_ns,
                             work.name,
                             .memory = { work.memory.address, work.memory.bytes, work.start_ns } };
    else if (!launch_depth)
        decoder->trace->facts.work_without_launch++;
    nesting_give(&decoder->nesting, &detail);
}

void decoder_give_unlaunched(struct decoder *decoder)
{
    for (uint64_t i = 0; i < join_count(decoder->join); i++) {
        if (!join_is_linked(decoder->join, i)) {
            decoder->nesting.now_ns =
                MAX(decoder->nesting.now_ns, join_at(decoder->join, i)->start_ns);
            give_one(decoder, i, 0);
        }
    }
}

static bool take_cuda_call(struct decoder *decoder, const uint64_t *operands)
{
    struct nesting *nesting = &decoder->nesting;
    const struct name_use *use = find_name(decoder, operands[1]);
    uint64_t correlation = operands[2], first = 0, count = 0;
    if ((operands[1] && use->index == FUNCTION_UNKNOWN && !decoder->trace->damage->len) ||
        nesting->scope_count >= DEPTH_LIMIT)
        return false;
    /* A driver call inside a runtime call has the same id, and the outer one takes the work. */
    bool is_outer = correlation != decoder->last_correlation;
    decoder->last_correlation = correlation;
    if (decoder->join && is_outer)
        count = join_find(decoder->join, correlation, &first);
    if (!operands[1] && !count)
        return true;

    uint32_t name =
        operands[1] ? use->index
                    : catalog_add_name(decoder->trace->catalog, NAME_MARK, "[launch]", NULL)->index;
    struct open_scope *scope = nesting_begin_scope(nesting, name, true, 0);
    scope->lacks_work = is_outer && !count && (use->number & CUDA_CALL_LAUNCHES) &&
                        (decoder->trace->status.filter_ever & CATEGORY_GPU);
    if (nesting->sink->take_detail) {
        if (operands[1])
            arguments_add_number(nesting_arguments(scope), "callback_id",
                                 use->number & CUDA_CALL_ID_BITS);
        arguments_add_number(nesting_arguments(scope), "correlation", (uint32_t)correlation);
    }
    for (uint64_t i = 0; i < count; i++)
        give_one(decoder, first + i,
                 i < ARROWS_PER_LAUNCH ? nesting->depth + nesting->scope_count : SIZE_MAX);
    if (!operands[1])
        nesting_end_scope(nesting, 0, 0);
    return true;
}

/* For the events whose second operand is a name, and that may follow their arguments. */
static bool take_named(struct decoder *decoder, enum op op, const uint64_t *operands)
{
    struct nesting *nesting = &decoder->nesting;
    struct arguments arguments = arguments_in(decoder->arguments);
    struct detail detail = { .time_ns = nesting->now_ns };
    decoder->arguments->len = 0;
    bool may_lack_name = op == OP_ACTIVITY || op == OP_CPU;
    if (!take_name(decoder, operands[1], &detail.name) && (operands[1] || !may_lack_name))
        return false;

    switch (op) {
    case OP_MARK:
        g_byte_array_append(nesting_arguments(nesting_begin_scope(nesting, detail.name, true, 0)),
                            arguments.at, (unsigned)(arguments.end - arguments.at));
        nesting_end_scope(nesting, 0, 0);
        return true;
    case OP_ACTIVITY:
        derived_add_activity(decoder->derived, operands[2], nesting->now_ns, detail.name,
                             arguments);
        return true;
    case OP_SPAN:
        derived_add_span(decoder->derived, find_name(decoder, operands[2])->index, detail.name,
                         operands[3] % TIME_LIMIT_NS, operands[4] % TIME_LIMIT_NS, arguments);
        return true;
    case OP_COUNTER:
        detail.kind = operands[3] ? DETAIL_GAUGE : DETAIL_COUNTER;
        detail.number = real_of(operands[2]);
        break;
    case OP_FLOW:
        detail.kind = operands[3] ? DETAIL_FLOW_IN : DETAIL_FLOW_OUT;
        detail.id = operands[2];
        break;
    case OP_CPU:
        if (operands[2] >= CPU_OWNERS)
            return false;
        detail.kind = DETAIL_CPU;
        detail.cpu.owner = (enum cpu_owner)operands[2];
        detail.cpu.tid = (uint32_t)operands[3];
        detail.cpu.user_ns = operands[4] * 1000 % TIME_LIMIT_NS;
        detail.cpu.system_ns = operands[5] * 1000 % TIME_LIMIT_NS;
        break;
    default:
        detail.kind = op == OP_FREE ? DETAIL_FREE : DETAIL_ALLOCATE;
        detail.memory.address = operands[2];
        detail.memory.order = operands[3];
        detail.memory.bytes = operands[4];
    }
    nesting_give(nesting, &detail);
    return true;
}

static bool take_progress(struct decoder *decoder, enum op op, const uint64_t *operands)
{
    static const enum detail_kind edges[STEP_EDGES] = { DETAIL_STEP_END, DETAIL_EPOCH_END,
                                                        DETAIL_STEP_BEGIN };
    uint64_t now_ns = decoder->nesting.now_ns;
    if (operands[1] >= (op == OP_STEP ? STEP_EDGES : STEP_FIGURES))
        return false;
    if (op == OP_STEP)
        nesting_give(&decoder->nesting, &(struct detail){ edges[operands[1]], now_ns,
                                                          .step = { operands[2], operands[3] } });
    else
        nesting_give(&decoder->nesting,
                     &(struct detail){ DETAIL_STEP_FIGURE, now_ns,
                                       .figure = { (enum step_figure)operands[1], operands[2] } });
    return true;
}

static bool take_work(struct decoder *decoder, const uint16_t *event)
{
    uint64_t operands[WORK_OPERAND_LIMIT];
    if (!event_read_operands(event, operands, WORK_OPERAND_LIMIT))
        return false;
    const struct function *name =
        catalog_function(decoder->trace->catalog, find_name(decoder, operands[WORK_NAME])->index);
    operands[WORK_START_NS] %= TIME_LIMIT_NS;
    operands[WORK_LENGTH_NS] %= TIME_LIMIT_NS;
    if (name->type == NAME_OVERHEAD) {
        derived_add_span(
            decoder->derived,
            catalog_add_name(decoder->trace->catalog, NAME_LABEL, "CUPTI overhead", NULL)->index,
            name->index, operands[WORK_START_NS], operands[WORK_LENGTH_NS],
            (struct arguments){ 0 });
        return true;
    }
    if (name->type < NAME_KERNEL || name->type > NAME_PLACE)
        return decoder->trace->damage->len;
    if (decoder->gathering)
        join_add(decoder->gathering, name, operands);
    return true;
}

bool decoder_take_annotation(struct decoder *decoder, enum op op, const uint16_t *event)
{
    uint64_t operands[OP_OPERAND_LIMIT];
    if (op == OP_TEXT) {
        *(char *)mempcpy(decoder->text, event + 1, (event_length(*event) - 1) * 2) = '\0';
        return decoder->has_text = true;
    }
    if (op == OP_WORK)
        return take_work(decoder, event);
    if (op == OP_SWITCHES)
        return switches_add(decoder->switches, decoder->trace, event);
    if (op >= OPS || !event_operands(event, operands))
        return false;
    if (op == OP_ARGUMENT)
        return take_argument(decoder, operands);
    if (op == OP_OPEN_SCOPE) {
        struct open_scope scope = { .is_bound = operands[1], .depth = operands[2] };
        bool valid = take_name(decoder, operands[0], &scope.name);
        g_array_append_val(decoder->statement.scopes, scope);
        return valid;
    }

    decoder_advance(decoder, operands[0]);
    switch (op) {
    case OP_SCOPE:
        return begin_scope(decoder, operands);
    case OP_SCOPE_END:
        end_scope(decoder, operands);
        return true;
    case OP_CUDA_CALL:
        return take_cuda_call(decoder, operands);
    case OP_STEP:
    case OP_FIGURE:
        return take_progress(decoder, op, operands);
    default:
        return take_named(decoder, op, operands);
    }
}
