/* Looks a symbol up in the vDSO, which is mapped whole, section headers and all. */
#include "runtime/vdso.h"

#include <link.h>
#include <string.h>
#include <sys/auxv.h>

void *vdso_function(const char *name)
{
    char *image = (char *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return NULL;
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)image;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(image + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        const ElfW(Sym) *symbols = (const ElfW(Sym) *)(image + table->sh_offset);
        size_t count = table->sh_type == SHT_DYNSYM ? table->sh_size / sizeof *symbols : 0;
        for (const ElfW(Sym) *symbol = symbols; symbol < symbols + count; symbol++) {
            if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= header->e_shnum ||
                strcmp(image + sections[table->sh_link].sh_offset + symbol->st_name, name) != 0)
                continue;
            const ElfW(Shdr) *code = &sections[symbol->st_shndx];
            return image + code->sh_offset + (symbol->st_value - code->sh_addr);
        }
    }
    return NULL;
}
