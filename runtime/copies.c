/* Finds the leading copy by an ELF note, which needs no exported symbol. */
#include "runtime/copies.h"

#include "runtime/annotation.h"
#include "runtime/blocking.h"
#include "runtime/control.h"
#include "runtime/cuda.h"
#include "runtime/fiber.h"
#include "runtime/gauges.h"
#include "runtime/module.h"
#include "runtime/patch.h"
#include "runtime/progress.h"
#include "runtime/sampler.h"
#include "runtime/scopes.h"
#include "runtime/session.h"
#include "runtime/snapshot.h"
#include "runtime/standing.h"
#include "runtime/thread.h"

#include <dlfcn.h>

#define ENTRY_POINTS_VERSION 1
/* As fntrace_declare_start_ writes it. */
#define START_NOTE 256

/* Weak, so that a static program does not get the dynamic loader on our account. */
#pragma weak dlsym

const struct entry_points *copies_known_leader;
bool copies_see_dlclose, copies_come_before_libc;

static uint64_t last_id;

static void step_aside(void)
{
    sampler_step_aside();
    ticker_step_aside();
}

static void step_back(void)
{
    ticker_step_back();
    sampler_step_back();
}

__attribute__((used)) static const struct entry_points own_entry_points = {
    .enter = calls_enter,
    .exit = calls_exit,
    .note_jump = calls_note_jump,
    .fiber_add = fiber_add,
    .fiber_switch = fiber_switch,
    .fiber_end = fiber_end,
    .snapshot = snapshot_now,
    .note_unload = module_note_unload,
    .note_name = thread_note_name,
    .step_aside = step_aside,
    .step_back = step_back,
    .hold_patches = patch_hold,
    .filter = &control.filter,
    .settings = &session.settings,
    .last_id = &last_id,
    .is_enabled = session_is_enabled,
    .system_ns = clock_system_ns,
    .scope_begin = scopes_begin,
    .scope_args = scopes_add_args,
    .scope_end = scopes_end,
    .annotate = annotation_put,
    .memory_order = annotation_memory_order,
    .mark_progress = progress_mark,
    .gauge_add = gauges_add,
    .gauge_remove = gauges_remove,
    .join_stage = gauges_join_stage,
    .name_bit = control_name_bit,
    .start = control_start,
    .stop = control_stop,
    .reset = control_reset,
    .save = control_save,
    .set = control_set,
    .trace_path = control_trace_path,
    .find_name = name_find,
    .add_record = standing_add,
    .add_label = standing_add_label,
    .add_notice = standing_add_notice,
    .nvtx_begin = scopes_begin_nvtx,
    .cuda_begin = scopes_begin_cuda,
    .attach_collector = cuda_attach,
    .put_work = cuda_put_work,
    .count_losses = cuda_count_losses,
    .blocking_begin = blocking_begin,
    .blocking_end = blocking_end,
};

/* The note holds the distance from its contents to the entry points. */
__asm__(RUNTIME_NOTE(ENTRY_POINTS_VERSION, 1, "own_entry_points - 0b"));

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

static int find_start(struct dl_phdr_info *module, size_t info_bytes, void *unused)
{
    (void)unused;
    return module_note(module->dlpi_phdr, module->dlpi_phnum, module->dlpi_addr, "fntrace",
                       START_NOTE, &info_bytes) != NULL;
}

bool copies_declare_start(void)
{
    return dl_iterate_phdr(find_start, NULL);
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
    fntrace_filter_ = copies_leader()->filter;
    if (copies_leader() != &own_entry_points)
        return false;
    const struct link_map *own = module_of(&own_entry_points);
    copies_come_before_libc = !own || !own->l_name[0];
    if (copies_come_before_libc || !dlsym)
        return true;
    SHIELDED;
    copies_come_before_libc = copies_see_dlclose = module_of(dlsym(RTLD_DEFAULT, "dlclose")) == own;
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
