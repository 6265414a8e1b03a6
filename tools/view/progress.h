/* A bar on stderr for a replay that takes long. It is gone again when the replay ends. */
#pragma once

#include "format/run.h"

/* Does nothing unless stderr is a terminal. */
void progress_watch(struct run *run);
