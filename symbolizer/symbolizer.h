/* Gives a run's functions their names, after the run. */
#pragma once

#include "format/catalog.h"

/* Afterwards every function has a name, if only "module+0xoffset". With `remember`, the names go
 * into the user's cache, so that a rebuild does not cost an unsealed trace its names. */
void symbolize(struct catalog *catalog, bool remember);

/* A linker's name, demangled. */
char *symbolizer_name(const char *symbol, bool with_parameters);

/* `file` is NULL where it is not known, or was not asked for. */
typedef void symbol_taker(void *context, uint64_t offset, const char *symbol, const char *file);
/* Gives each function symbol of an ELF file, and a Fortran procedure's name in the source as one
 * more. False if the file cannot be read. */
bool symbolizer_list(const char *path, bool with_files, symbol_taker *take, void *context);
