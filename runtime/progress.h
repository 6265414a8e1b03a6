/* Counts the steps and epochs of the process, and starts and stops a recording that is tied to a
 * range of them. Every lane reports its counts at each edge, so that those of a step are exact. */
#pragma once

#include "runtime/lane.h"

/* The program's mark of the end of a step or of an epoch. */
void progress_mark(bool is_epoch, uintptr_t sp);
/* What TRACE_STEP names is about to begin, or has ended. The caller holds the lane's gate. */
void progress_begin_step(struct lane *lane);
void progress_end_step(struct lane *lane);
/* The recording starts at a later call of what TRACE_STEP names. */
bool progress_awaits_named_step(void);
/* Sends each lane to follow_news at its next hook. */
void progress_alert_lanes(void);
