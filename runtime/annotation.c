/* Writes marks, activities, spans, counters, flows, allocations and arguments. */
#include "runtime/annotation.h"

#include "runtime/session.h"
#include "runtime/snapshot.h"

#define ORDER_SHARDS 1024

_Static_assert((int)FNTRACE_INT_ == VALUE_SIGNED && (int)FNTRACE_UINT_ == VALUE_UNSIGNED &&
                   (int)FNTRACE_REAL_ == VALUE_REAL && (int)FNTRACE_BOOL_ == VALUE_BOOL &&
                   (int)FNTRACE_STRING_ == VALUE_TEXT,
               "types are written as the program gives them");

void annotation_put_args(struct lane *lane, const struct fntrace_arg_ *args, size_t owner)
{
    for (const struct fntrace_arg_ *arg = args; arg->type; arg++) {
        const struct name *key = arg->type == FNTRACE_KIND_
                                     ? NULL
                                     : literals_find(lane, NAME_LABEL, arg->key, text_of(NULL));
        if (!key)
            continue;
        uint64_t value = arg->value.natural, type = arg->type;
        size_t length = 0;
        if (arg->type == FNTRACE_INT_) {
            value = value << 1 ^ (uint64_t)(arg->value.integer >> 63);
        } else if (arg->type == FNTRACE_REAL_) {
            value = real_operand(arg->value.real);
        } else if (arg->type == FNTRACE_STRING_) {
            type = arg->value.text.chars ? VALUE_TEXT : VALUE_NULL;
            length = text_length(arg->value.text, TEXT_LIMIT_BYTES + 1);
            value = 0;
        }
        annotation_reserve(lane, arg->value.text.chars, length);
        stream_append(lane, OP_ARGUMENT, key->id, type, value, owner);
    }
}

uint64_t annotation_memory_order(uintptr_t address)
{
    static uint64_t orders[ORDER_SHARDS];
    return ADD(orders[(address * 0x9e3779b97f4a7c15ULL >> 40) % ORDER_SHARDS], 1);
}

static void put(struct lane *lane, const struct annotation *annotation)
{
    const uint64_t *rest = annotation->operands;
    struct label label = { 0 };
    const struct name *track = NULL;
    if (annotation->type != NAME_FUNCTION) {
        label = annotation_label(lane, annotation->type, annotation->name,
                                 annotation_kind(annotation->args));
        if (!label.name)
            return;
    }
    if (annotation->op == OP_SPAN &&
        !(track = literals_find(lane, NAME_LABEL, annotation->track, text_of(NULL))))
        return;

    uint64_t now = annotation_now(lane), id = label.name ? label.name->id : 0;
    if (annotation->args)
        annotation_put_args(lane, annotation->args, 0);
    annotation_reserve(lane, label.text, label.length);
    uint64_t step = stream_step(lane, now);
    if (annotation->op == OP_FIGURE)
        stream_append(lane, OP_FIGURE, step, rest[0], rest[1]);
    else if (track)
        stream_append(lane, OP_SPAN, step, id, track->id, rest[0], rest[1]);
    else if (rest[1] | rest[2])
        stream_append(lane, annotation->op, step, id, rest[0], rest[1], rest[2]);
    else
        stream_append(lane, annotation->op, step, id, rest[0]);
}

void annotation_put(const struct annotation *annotation, uintptr_t sp)
{
    struct lane *lane = annotation_visit(sp);
    if (!lane)
        return;
    if (!lane->paused)
        put(lane, annotation);
    if (unlikely(session.settings.snapshot_function[0]) && annotation->op == OP_ACTIVITY)
        snapshot_note_activity(annotation->operands[0],
                               annotation->type == NAME_FUNCTION ? NULL : &annotation->name);
    lane_leave(lane);
}
