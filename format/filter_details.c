/* Selects details. One stays with its call, and device work with its launch. */
#include "format/filter_state.h"

/* A launch depth that no timeline reaches. */
#define NO_ARROW SIZE_MAX

/* Work is moved if the call that launched it is left out, but a caller is kept. */
enum fate { WORK_DROPPED, WORK_MOVED, WORK_KEPT };

static void pass_detail(struct filter *filter, const struct detail *detail)
{
    /* The calls around it stay, however short, so that it keeps its place. */
    filter_catch_up(filter, UINT64_MAX);
    filter_flush(filter);
    if (filter->next->take_detail)
        filter->next->take_detail(filter->next, detail);
}

static bool overlaps_window(const struct filter *filter, const struct work *work)
{
    return work->start_ns < filter->track.trace->to_ns &&
           work->end_ns >= filter->track.trace->from_ns;
}

static uint8_t *fate_of(struct filter *filter, const struct detail *detail)
{
    uint64_t number = detail->work.serial - filter->track.trace->first_serial;
    while (number >= filter->work->len)
        g_byte_array_append(filter->work, &(uint8_t){ WORK_DROPPED }, 1);
    return &filter->work->data[number];
}

static void take_launch(struct filter *filter, const struct detail *detail)
{
    const struct selection *selection = filter->selection;
    const struct work *work = detail->work.work;
    struct frame *frame = &filter->frames[filter->depth];
    unsigned bits = filter_match(filter, work->name);
    bool is_wanted =
        (bits & IS_NAMED) && (frame->is_under || (bits & IS_ROOT)) && frame->is_in_pick;
    if (work->end_ns - work->start_ns < selection->min_ns || !(frame->keeper || is_wanted) ||
        !(filter->depth ? filter->window == INSIDE : overlaps_window(filter, work)))
        return;
    /* Work that is asked for by name brings the call that launched it. */
    if (!frame->keeper && filter->depth) {
        frame->keeper = filter->depth;
        frame->depth = 1;
        filter->settled = filter->depth - 1;
    }
    struct detail moved = *detail;
    if (frame->keeper != filter->depth)
        moved.work.launch_depth = NO_ARROW;
    *fate_of(filter, detail) = frame->keeper == filter->depth ? WORK_KEPT : WORK_MOVED;
    pass_detail(filter, &moved);
}

static void take_work_on_device(struct filter *filter, const struct detail *detail)
{
    const struct selection *selection = filter->selection;
    enum fate fate = *fate_of(filter, detail);
    struct detail moved = *detail;
    if (!filter->depth)
        return;
    if (fate == WORK_DROPPED) {
        /* Where only time is selected, the device was busy with this too. It gets no arrow. */
        if (selection->tracks || selection_picks_calls(selection) ||
            !overlaps_window(filter, detail->work.work))
            return;
    }
    if (fate != WORK_KEPT && moved.work.launch_depth)
        moved.work.launch_depth = NO_ARROW;
    filter_pass_enter(filter, &filter->frames[1]);
    pass_detail(filter, &moved);
}

void filter_take_detail(struct sink *sink, const struct detail *detail)
{
    struct filter *filter = (struct filter *)sink;
    if (!filter->takes_track)
        return;
    if (filter->track.kind == TRACK_DEVICE) {
        if (detail->kind == DETAIL_WORK)
            take_work_on_device(filter, detail);
        else if (filter->frames[1].is_passed && filter->depth)
            pass_detail(filter, detail);
        return;
    }
    if (detail->kind != DETAIL_WORK || filter->depth)
        filter_move_window(filter, detail->time_ns, detail->kind == DETAIL_STEP_BEGIN);
    const struct frame *frame = &filter->frames[filter->depth];
    if (detail->kind == DETAIL_WORK) {
        take_launch(filter, detail);
    } else if (filter->window != INSIDE) {
        /* Nothing is kept. */
    } else if (detail->kind == DETAIL_ARGUMENTS) {
        filter_catch_up(filter, detail->time_ns);
        if (frame->is_passed)
            pass_detail(filter, detail);
    } else if (frame->keeper || !selection_picks_calls(filter->selection) ||
               (detail->kind != DETAIL_ALLOCATE && detail->kind != DETAIL_FLOW_OUT &&
                detail->kind != DETAIL_FLOW_IN)) {
        pass_detail(filter, detail);
    }
    /* The counts of a step come just before its end, and have no time of their own. */
    if (detail->kind == DETAIL_STEP_END || detail->kind == DETAIL_EPOCH_END)
        filter_move_window(filter, detail->time_ns, true);
}
