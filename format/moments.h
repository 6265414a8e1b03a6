/* Lengths of time and moments of a run, as a user types them. `option` names them in errors. */
#pragma once

#include "format/run.h"

/* Such as "1.5ms". */
bool duration_parse(const char *option, const char *text, uint64_t *ns, GError **error);
/* A duration from the run's start, a local time of day, or an ISO 8601 date and time. Gives a time
 * on the run's clock. */
bool moment_parse(const struct run *run, const char *option, const char *text, uint64_t *ns,
                  GError **error);
/* The local time of day at a time of the run's clock, to the microsecond. */
char *moment_text(const struct run *run, uint64_t ns);
