/* Names that a view has resolved, kept by build id in $XDG_CACHE_HOME/fntrace/names. */
#pragma once

#include "format/catalog.h"

/* Adds the kept names to the catalog, for functions with no name yet. Returns how many are kept. */
unsigned name_cache_load(struct catalog *catalog, const struct binary *binary);
/* Keeps the names of these functions, which are all of `binary`, in place of the earlier ones. */
void name_cache_store(const struct binary *binary, const GPtrArray *functions);
