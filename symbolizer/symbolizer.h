/* Gives a run's functions their names, after the run. */
#pragma once

#include "format/catalog.h"

/* Afterwards every function has a name, if only "module+0xoffset". With `remember`, the names go
 * into the user's cache, so that a rebuild does not cost an unsealed trace its names. */
void symbolize(struct catalog *catalog, bool remember);

/* The addresses in an ELF file of the functions called `name`: its linker name, its demangled
 * name, or that without the parameters. NULL if the file cannot be read. */
GArray *symbolizer_find(const char *path, const char *name);
