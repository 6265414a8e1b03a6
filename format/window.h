/* Finds the blocks that a window of time needs, without reading the others. */
#pragma once

#include "format/ahead.h"

/* False if events anywhere in the file may bear on a window: those of activities, user tracks and
 * device work. */
bool window_can_skip(const struct trace *trace);
/* Narrows the lane's blocks from `first` up to `end` to those for the trace's selected time. */
void window_narrow(struct read_ahead *ahead, const struct lane_index *lane, size_t *first,
                   size_t *end);
