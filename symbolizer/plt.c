/* Names the stubs of x86-64 that stand for a function which is chosen at load time. gcc hands one
 * to the hooks as the address of a function with the target_clones attribute. */
#include "symbolizer/elf_file.h"

#define STUB_BYTES 16

/* Decodes "jmp *slot(%rip)", after the prefixes that control-flow protection adds. */
static uint64_t slot_of_stub(Elf *elf, uint64_t stub)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        bool is_code = gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR);
        const Elf_Data *code = is_code ? elf_getdata(section, NULL) : NULL;
        if (!code || !code->d_buf || stub - header.sh_addr >= code->d_size)
            continue;
        char bytes[STUB_BYTES] = { 0 };
        size_t from = stub - header.sh_addr;
        memcpy(bytes, (const char *)code->d_buf + from, MIN(sizeof bytes, code->d_size - from));
        size_t at = memcmp(bytes, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
        at += bytes[at] == '\xf2';
        int32_t distance;
        memcpy(&distance, bytes + at + 2, sizeof distance);
        return memcmp(bytes + at, "\xff\x25", 2) == 0 ? stub + at + 6 + (uint64_t)distance : 0;
    }
    return 0;
}

static uint64_t resolver_of_slot(Elf *elf, uint64_t slot)
{
    GElf_Shdr header;
    GElf_Rela entry;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA)
            continue;
        for (int i = 0; gelf_getrela(elf_getdata(section, NULL), i, &entry); i++) {
            if (entry.r_offset == slot && GELF_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE)
                return (uint64_t)entry.r_addend;
        }
    }
    return 0;
}

const char *elf_file_stub_name(const struct elf_file *file, uint64_t offset)
{
    Dwarf_Addr bias;
    GElf_Ehdr header;
    Elf *elf = dwfl_module_getelf(file->module, &bias);
    uint64_t slot =
        gelf_getehdr(elf, &header) && header.e_machine == EM_X86_64 ? slot_of_stub(elf, offset) : 0;
    uint64_t resolver = slot ? resolver_of_slot(elf, slot) : 0;
    for (int i = 0; resolver && i < dwfl_module_getsymtab(file->module); i++) {
        GElf_Sym entry;
        GElf_Addr address;
        const char *name =
            dwfl_module_getsym_info(file->module, i, &entry, &address, NULL, NULL, NULL);
        if (name && entry.st_value == resolver && GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC)
            return name;
    }
    return NULL;
}
