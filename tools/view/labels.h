/* Names as text shows them: C++ ones without the parts that tell no two functions apart. */
#pragma once

#include "format/catalog.h"

/* --full-names */
extern gboolean labels_are_full;

/* No other function has the same label, but a kernel may. It lives as long as the catalog. */
const char *label_of(struct catalog *catalog, const struct function *function);
