/* Finds modules with glibc's lock-free _dl_find_object, and tells them apart by build id. */
#include "runtime/module.h"

#include "format/checksum.h"
#include "runtime/file.h"
#include "runtime/pool.h"
#include "runtime/session.h"
#include "runtime/ticker.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>

/* No two functions that call both hooks, and no two PLT slots, start within this distance. */
#define CELL_SPACING 8
#define BUILD_ID_LIMIT 64
#define SCRATCH_BYTES (4 * (size_t)PATH_MAX)

/* A module as it is loaded now. */
struct image {
    const struct link_map *map;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    bool is_program;
    uintptr_t start, end, first_segment_end;
    const void *build_id;
    size_t build_id_bytes;
};

static struct module *modules;
static uint32_t last_module, unloads;

uint32_t module_unloads(void)
{
    return LOAD(unloads);
}

void module_note_unload(void)
{
    ADD(unloads, 1);
    tick_advance();
}

const void *module_note(const ElfW(Phdr) * segments, size_t count, uintptr_t bias,
                        const char *owner, uint32_t type, size_t *size_bytes)
{
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
        size_t alignment = segment->p_align == 8 ? 8 : 4;
        uintptr_t at = bias + segment->p_vaddr, end = at + segment->p_memsz;
        while (segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            uintptr_t contents = align_up((uintptr_t)(note + 1) + note->n_namesz, alignment);
            at = align_up(contents + note->n_descsz, alignment);
            if (at <= end && note->n_type == type && note->n_namesz == strlen(owner) + 1 &&
                memcmp(note + 1, owner, note->n_namesz) == 0) {
                *size_bytes = note->n_descsz;
                return (const void *)contents;
            }
        }
    }
    return NULL;
}

static bool find_image(struct image *image, uintptr_t address)
{
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    *image = (struct image){ .map = found.dlfo_link_map };
    image->is_program = !image->map->l_name[0];
    const ElfW(Ehdr) *header = found.dlfo_map_start;
    if (image->is_program) {
        image->segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
        image->segment_count = getauxval(AT_PHNUM);
    } else if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
        image->segments = (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
        image->segment_count = header->e_phnum;
    }

    uintptr_t bias = image->map->l_addr;
    for (size_t i = 0; i < image->segment_count; i++) {
        const ElfW(Phdr) *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD && !image->first_segment_end) {
            image->start = (bias + segment->p_vaddr) & ~(arch_page_bytes() - 1);
            image->first_segment_end =
                align_up(bias + segment->p_vaddr + segment->p_filesz, arch_page_bytes());
        }
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
            image->end = bias + segment->p_vaddr + segment->p_memsz;
    }
    image->build_id = module_note(image->segments, image->segment_count, bias, "GNU",
                                  NT_GNU_BUILD_ID, &image->build_id_bytes);
    if (image->build_id_bytes > BUILD_ID_LIMIT)
        image->build_id_bytes = BUILD_ID_LIMIT;
    return address >= image->start && address < image->end;
}

static uint64_t image_identity(const struct image *image)
{
    if (image->build_id)
        return XXH3_64bits(image->build_id, image->build_id_bytes);
    return XXH3_64bits(image->map->l_name, strlen(image->map->l_name)) ^
           XXH3_64bits(image->segments, image->segment_count * sizeof *image->segments);
}

static bool describe(struct module *module, const struct image *image, char *scratch)
{
    struct text path = text_in(scratch, PATH_MAX);
    if (!guest_mapped_path(&path, image->start, image->first_segment_end))
        guest_absolute_path(&path, image->is_program ? (const char *)getauxval(AT_EXECFN)
                                                     : image->map->l_name);
    /* The program's own file can be reached even after a new build has replaced it. */
    char link[32];
    struct text own = TEXT_IN(link);
    text_add(&own, "/proc/");
    text_add_number(&own, (uint64_t)session.pid, 10, 1);
    text_add(&own, "/exe");
    struct stat file = { 0 };
    bool by_link =
        image->is_program && getauxval(AT_BASE) && SYS(newfstatat, AT_FDCWD, link, &file, 0) == 0;
    if (!by_link)
        SYS(newfstatat, AT_FDCWD, path.data, &file, 0);
    if (!module->generation)
        rules_find_effects(&module->effects, by_link ? link : path.data);

    struct record record;
    record_begin(&record, scratch + PATH_MAX, SCRATCH_BYTES - PATH_MAX, "module", 5);
    record_number(&record, "id", module->id);
    record_bytes(&record, "path", path.data, path.length);
    record_bytes(&record, "build_id", image->build_id, image->build_id_bytes);
    record_number(&record, "size_bytes", (uint64_t)file.st_size);
    record_number(&record, "mtime_ns",
                  (uint64_t)file.st_mtim.tv_sec * 1000000000 + (uint64_t)file.st_mtim.tv_nsec);
    return file_add_record(&record);
}

static size_t cell_bytes(const struct image *image)
{
    return ((image->end - image->start) / CELL_SPACING + 1) * sizeof(uint32_t);
}

/* Its functions are defined anew in each file. */
static bool enter_in_file(struct module *module, const struct image *image)
{
    SHIELDED;
    char *scratch = memory_take(SCRATCH_BYTES);
    if (!scratch)
        return false;
    memory_clear(module->cells, cell_bytes(image));
    bool described = describe(module, image, scratch);
    memory_give(scratch, SCRATCH_BYTES);
    if (described)
        STORE(module->generation, session.generation);
    return described;
}

/* Two threads may add one module at once; the reader merges the two. */
static struct module *add_module(const struct image *image, uint64_t identity)
{
    SHIELDED;
    struct module *module = memory_take(sizeof *module);
    if (!module)
        return NULL;
    module->identity = identity;
    module->id = ADD(last_module, 1);
    module->is_program = image->is_program;
    module->cells = memory_take(cell_bytes(image));
    if (!module->cells || !enter_in_file(module, image))
        return NULL;
    module->next = LOAD(modules);
    while (!SWAP_IF(modules, module->next, module))
        continue;
    return module;
}

/* Reveals an unload that bypassed our dlclose, as in a host that is not linked to the runtime. */
static void take_over_range(struct module *module, const struct image *image)
{
    for (struct module *other = LOAD(modules); other; other = other->next) {
        if (other->identity != module->identity && LOAD(other->start) < image->end &&
            image->start < LOAD(other->end)) {
            STORE(other->end, 0);
            module_note_unload();
        }
    }
    STORE(module->start, image->start);
    STORE(module->end, image->end);
}

struct place module_place(uintptr_t address)
{
    struct image image;
    if (!find_image(&image, address))
        return (struct place){ .offset = address };

    /* At another address its functions need new ids, since a lane may still count the old ones. */
    uint64_t identity = image_identity(&image) + image.start;
    struct module *module = LOAD(modules);
    while (module && module->identity != identity)
        module = module->next;
    if (!module)
        module = add_module(&image, identity);
    if (!module ||
        (LOAD(module->generation) != session.generation && !enter_in_file(module, &image)))
        return (struct place){ .offset = address };
    if (LOAD(module->start) != image.start || LOAD(module->end) != image.end)
        take_over_range(module, &image);
    return (struct place){ module, address - image.map->l_addr,
                           &module->cells[(address - image.start) / CELL_SPACING] };
}

bool module_find_segment(struct segment *segment, uintptr_t address)
{
    struct image image = { 0 };
    find_image(&image, address);
    for (const ElfW(Phdr) *one = image.segments; one && one < image.segments + image.segment_count;
         one++) {
        uintptr_t start = image.map->l_addr + one->p_vaddr;
        *segment =
            (struct segment){ start,          start + one->p_memsz, one->p_flags == (PF_R | PF_X),
                              image.segments, image.segment_count,  image.map->l_addr };
        if (one->p_type == PT_LOAD && (one->p_flags & PF_R) && address - start < one->p_memsz)
            return true;
    }
    return false;
}

uintptr_t module_function_bounds(uintptr_t address, uintptr_t *end)
{
    /* .eh_frame_hdr as linkers write it: offsets from its own start, sorted by function. */
    static const unsigned char encodings[] = { 1, 0x1b, 0x03, 0x3b };
    const struct {
        unsigned char encodings[4];
        int32_t frames;
        uint32_t count;
        struct {
            int32_t start, description;
        } functions[];
    } * table;
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0 || !(table = found.dlfo_eh_frame) ||
        __builtin_memcmp(table->encodings, encodings, sizeof encodings) != 0)
        return 0;
    uintptr_t start = 0;
    *end = UINTPTR_MAX;
    for (size_t low = 0, high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uintptr_t candidate =
            (uintptr_t)table + (uintptr_t)(intptr_t)table->functions[middle].start;
        if (candidate <= address) {
            start = candidate;
            low = middle + 1;
        } else {
            *end = candidate;
            high = middle;
        }
    }
    return start;
}
