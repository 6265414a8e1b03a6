/* The tracks that the reader makes after a process's threads: activities, the user's tracks, and
 * devices. What overlaps goes on further tracks of the same name. */
#pragma once

#include "format/join.h"
#include "format/nesting.h"

struct derived;

struct derived *derived_create(const struct trace *trace);
void derived_destroy(struct derived *derived);
/* These two take NULL for `derived`, and then do nothing. An activity with no name is an end. */
void derived_add_activity(struct derived *derived, uint64_t id, uint64_t time_ns, uint32_t name,
                          struct arguments arguments);
void derived_add_span(struct derived *derived, uint32_t track_name, uint32_t name,
                      uint64_t start_ns, uint64_t length_ns, struct arguments arguments);
/* Gives the tracks to the sink of `nesting`, with those of the devices unless `join` is NULL.
 * Activities that never ended do so at `end_ns`. */
bool derived_give(struct derived *derived, struct nesting *nesting, struct join *join,
                  uint64_t end_ns, GError **error);
