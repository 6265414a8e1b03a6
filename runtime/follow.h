/* How a lane follows the changes that control.c makes. */
#pragma once

#include "runtime/lane.h"

/* What becomes of a thread's outermost calls now. */
enum context follow_root_context(void);
/* Sets up a lane that has no open call. */
void follow_settings(struct lane *lane);
/* Reports the lane's counts. After a change, ends the calls that are no longer recorded and begins
 * those that now are, as of that change: no hook has run on the lane since. */
void follow_news(struct lane *lane);
/* Has the calling thread's lane do so, if it has one. */
void follow_now(void);
