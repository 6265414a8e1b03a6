/* A process's device work, in the order of its correlation ids, and which of it has a launch. It
 * takes two bytes of memory for each piece. */
#pragma once

#include "format/catalog.h"
#include "format/details.h"

struct join;

/* Serials go on from `last_serial`. */
struct join *join_create(uint64_t last_serial);
void join_destroy(struct join *join);
/* Takes the operands of an OP_WORK. */
void join_add(struct join *join, const struct function *name, const uint64_t *operands);
/* After the last join_add. */
bool join_close(struct join *join, GError **error);

uint64_t join_count(const struct join *join);
/* Valid until the next call. */
const struct work *join_at(struct join *join, uint64_t index);
/* How many pieces, from `first` on, have this id and no launch so far. */
uint64_t join_find(struct join *join, uint64_t correlation, uint64_t *first);
bool join_is_linked(const struct join *join, uint64_t index);
/* Notes the launch, unless its depth is 0, and describes the work. */
struct launched_work join_link(struct join *join, uint64_t index, const struct work *work,
                               size_t launch_depth, uint64_t launch_ns);
