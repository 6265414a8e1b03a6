/* The recording of one process: whether there is one, its start, its files, and its end. */
#pragma once

#include "runtime/file.h"
#include "runtime/settings.h"
#include "runtime/ticker.h"

struct session {
    struct settings settings;
    const char *rules_text;
    long pid;
    uint64_t start_ns;
    uint32_t generation; /* grows with each file, a forked child's too, so old lanes stand out */
    uint32_t unbroken_generation; /* lanes from before it have missed hooks */
    uint32_t last_function;
    bool standby;        /* there is no file; open calls are followed for a later fntrace_start */
    bool watches_scopes; /* a setting names a scope, or has them mirrored */
};

extern struct session session;

/* Reads the settings, once. True if they ask for a trace, or the program may. */
bool session_is_enabled(void);
/* The same, as the program asks for a trace. */
bool session_insist(void);
/* Creates this process's trace, or waits for the thread that is doing so. */
void session_start(void);
/* Ends the present file and goes on in another; on failure, in standby. */
bool session_begin_file(enum file_choice choice, bool paused);
/* Stops the recording in this file, and says why, here and in the trace. */
void session_stop(enum stop_reason reason, int error);
/* This very process, and not a parent, has started a recording. */
bool session_is_ours(void);

static inline bool session_has_file(void)
{
    return !session.standby && session_is_ours();
}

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
