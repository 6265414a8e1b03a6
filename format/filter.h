/* The sink that passes on what a selection keeps, still balanced and in order. */
#pragma once

#include "format/selection.h"

struct sink *filter_create(struct selection *selection, const struct catalog *catalog,
                           struct sink *next);
void filter_destroy(struct sink *sink);
