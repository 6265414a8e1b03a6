/* Figures and names, written for people. */
#pragma once

#include "format/run.h"

/* Small enough to return by value, and so to use several in one printf. */
struct word {
    char text[32];
};

struct word words_duration(uint64_t ns);
struct word words_count(uint64_t count);
/* In decimal units, followed by `per`. */
struct word words_bytes(double bytes, const char *per);
/* The columns that printable text takes on a terminal. */
size_t words_width(const char *text);
/* Takes out the middle of printable text, so that it fits. */
void words_cut(char *text, size_t width);
/* A copy that is valid UTF-8 and has no control characters, so a terminal only shows it. */
char *words_printable(const char *text);
/* The program's name, with the rank and the host where they tell it apart. */
char *words_process(const struct run *run, const struct trace *trace);
/* As key=value, with spaces between. */
char *words_arguments(struct arguments list);
const char *words_track_kind(enum track_kind kind);
/* The name of a thread, fiber or signal track, as valid UTF-8. */
char *words_track(const struct track *track);
/* A device, with the process that used it. */
char *words_device(const struct run *run, const struct trace *trace, uint32_t device);
