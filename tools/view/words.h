/* Figures and names, written for people. */
#pragma once

#include "format/reader.h"

/* Small enough to return by value, and so to use several in one printf. */
struct word {
    char text[32];
};

struct word words_duration(uint64_t ns);
struct word words_count(uint64_t count);
/* A copy that is valid UTF-8 and has no control characters, so a terminal only shows it. */
char *words_printable(const char *text);
/* The name of a thread, fiber or signal track, as valid UTF-8. */
char *words_track(const struct track *track);
