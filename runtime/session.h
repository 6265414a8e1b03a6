/* The recording of one process: whether there is one, its start, and its end. */
#pragma once

#include "format/layout.h"
#include "runtime/settings.h"
#include "runtime/ticker.h"

struct session {
    struct settings settings;
    long pid;
    uint32_t generation; /* grows in a forked child, so that inherited lanes stand out */
    uint32_t last_function;
};

extern struct session session;

/* Reads the settings, once. True if they ask for a trace. */
bool session_is_enabled(void);
/* Creates this process's trace, or waits for the thread that is doing so. */
void session_start(void);
/* Stops the recording for good, and says why, here and in the trace. */
void session_stop(enum stop_reason reason, int error);
/* This very process, and not a parent, has started a recording. */
bool session_is_ours(void);

static inline bool session_is_recording(void)
{
    return tick_now() % TICK_STEP;
}

/* Starts the recording if that is still to be done. False inside the runtime's own calls. */
static inline bool session_wants_calls(void)
{
    if (unlikely(guest_shielded))
        return false;
    if (unlikely(tick_now() == TICK_UNSTARTED))
        session_start();
    return session_is_recording();
}
