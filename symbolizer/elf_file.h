/* An ELF file with its debug file, through libdwfl: symbols and source lines. */
#pragma once

#include "format/catalog.h"

#include <elfutils/libdwfl.h>

struct elf_file {
    Dwfl *session;
    Dwfl_Module *module;
};

bool elf_file_open(struct elf_file *file, const char *path);
/* Opens the very build that was traced, wherever it can be found. Otherwise says why not. */
bool elf_file_open_build(struct elf_file *file, const struct binary *binary, const char **problem);
void elf_file_close(struct elf_file *file);
#define AUTO_ELF_FILE __attribute__((cleanup(elf_file_close))) struct elf_file

struct symbol {
    const char *name; /* valid while the file is open */
    uint64_t offset;
    bool is_local, is_weak;
};

/* Gives the next function symbol, or false. They include the PLT slots that a fixed-address
 * program uses as the addresses of library functions. `cursor` starts at 0. */
bool elf_file_next_symbol(const struct elf_file *file, int *cursor, struct symbol *symbol);
/* The ifunc that the PLT stub at `offset` jumps to, or NULL if there is no such stub. */
const char *elf_file_stub_name(const struct elf_file *file, uint64_t offset);
/* Sets the file and line of those functions, which are sorted by offset, that have debug data, and
 * gives Fortran's procedures the names that they have in the source. */
void elf_file_locate(const struct elf_file *file, struct catalog *catalog, GPtrArray *functions);
