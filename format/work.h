/* Device work, as views show it. */
#pragma once

#include "format/catalog.h"
#include "format/details.h"

/* Appends all its fields but its name, start and end. */
void work_arguments(const struct work *work, const struct catalog *catalog, GByteArray *bytes);

/* How long it kept the device busy: a wait did not. */
static inline uint64_t work_busy_ns(const struct work *work, const struct catalog *catalog)
{
    return catalog_function(catalog, work->name)->type == NAME_WAIT ? 0
                                                                    : work->end_ns - work->start_ns;
}
