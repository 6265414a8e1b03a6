/* What a timeline has besides slices: counters, and the arrows of flows. They come from any thread,
 * so they are gathered, and written after each process. */
#pragma once

#include "tools/view/slices.h"

struct extras;

/* Keeps within the limits in `report`, and counts there what it leaves out. */
struct extras *extras_create(struct timeline *timeline, struct catalog *catalog,
                             struct slice_report *report);
void extras_destroy(struct extras *extras);
/* The detail is on the timeline's present track. */
void extras_add(struct extras *extras, const struct detail *detail);
bool extras_write(struct extras *extras, const struct trace *trace, GError **error);
