/* Finds the leading copy by an ELF note, which needs no exported symbol, and passes it the calls
 * of the public API. */
#include "runtime/copies.h"

#include "runtime/calls.h"
#include "runtime/fiber.h"
#include "runtime/module.h"
#include "runtime/session.h"
#include "runtime/thread.h"

#include <dlfcn.h>

#define ENTRY_POINTS_VERSION 1
#define STRING(text) #text
#define VALUE_STRING(macro) STRING(macro)

/* Weak, so that a static program does not get the dynamic loader on our account. */
#pragma weak dlsym

const struct entry_points *copies_known_leader;
bool copies_see_dlclose;

__attribute__((used)) static const struct entry_points own_entry_points = {
    calls_enter,      calls_exit,        calls_note_jump,  fiber_add,
    fiber_switch,     fiber_end,         snapshot_now,     module_note_unload,
    thread_note_name, ticker_step_aside, ticker_step_back,
};

/* The note holds the distance from its contents to the entry points. */
__asm__(".pushsection .note.fntrace, \"a\", @note\n"
        ".balign 4\n"
        ".long 8, 4, " VALUE_STRING(ENTRY_POINTS_VERSION) "\n"
                                                          ".asciz \"fntrace\"\n"
                                                          ".long own_entry_points - .\n"
                                                          ".popsection");

static int find_first_copy(struct dl_phdr_info *module, size_t info_bytes, void *result)
{
    (void)info_bytes;
    size_t size_bytes;
    const int32_t *distance = module_note(module->dlpi_phdr, module->dlpi_phnum, module->dlpi_addr,
                                          "fntrace", ENTRY_POINTS_VERSION, &size_bytes);
    if (distance)
        *(const void **)result = (const char *)distance + *distance;
    return distance != NULL;
}

const struct entry_points *copies_elect(void)
{
    const struct entry_points *leader = &own_entry_points;
    /* The search may reach a libc function that the program has replaced and instrumented. */
    if (guest_shielded)
        return leader;
    SHIELDED;
    dl_iterate_phdr(find_first_copy, &leader);
    STORE(copies_known_leader, leader);
    return leader;
}

static const struct link_map *module_of(const void *address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

bool copies_settle(void)
{
    if (copies_leader() != &own_entry_points)
        return false;
    const struct link_map *own = module_of(&own_entry_points);
    if (!own || !own->l_name[0] || !dlsym)
        return true;
    SHIELDED;
    copies_see_dlclose = module_of(dlsym(RTLD_DEFAULT, "dlclose")) == own;
    /* Looked up, since a static link warns of any mention of dlopen. */
    void *(*open_module)(const char *, int) =
        (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");
    if (open_module && !copies_see_dlclose)
        open_module(own->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    return true;
}

const struct entry_points *fntrace_entry_points(void)
{
    return copies_leader();
}

EXPORTED void fntrace_fiber_switch(struct fntrace_fiber *fiber)
{
    copies_leader()->fiber_switch(fiber);
}

EXPORTED void fntrace_fiber_end(struct fntrace_fiber *fiber)
{
    copies_leader()->fiber_end(fiber);
}

EXPORTED int fntrace_snapshot(void)
{
    return copies_leader()->snapshot();
}
