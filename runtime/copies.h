/* A process may hold several copies of the runtime: one linked statically, one preloaded, one in
 * a plugin. The first in load order leads. It alone records, and the others pass everything on. */
#pragma once

#include "format/layout.h"
#include "runtime/guest.h"
#include "runtime/include/fntrace.h"

#include <pthread.h>

/* The type of the ELF note that gives the distances from its contents to a module's two hooks. */
#define HOOKS_NOTE 257
#define STRING(text) #text
#define VALUE_STRING(macro) STRING(macro)
/* As a top-level asm: a note of ours, with so many distances to symbols. */
#define RUNTIME_NOTE(type, count, distances) \
    ".pushsection .note.fntrace, \"a\", @note\n" \
    ".balign 4\n" \
    ".long 8, 4 * " #count ", " VALUE_STRING(type) "\n" \
                                                   ".asciz \"fntrace\"\n" \
                                                   "0: .long " distances "\n" \
                                                   ".popsection"

struct annotation;
struct blocking;
struct collector;
struct name;
struct record;
struct settings;

/* Every way into the runtime. Changing it changes ENTRY_POINTS_VERSION. */
struct entry_points {
    void (*enter)(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
    void (*exit)(uintptr_t function, uintptr_t call_site, uintptr_t site, uintptr_t sp);
    void (*note_jump)(void);
    void (*fiber_add)(const ucontext_t *context);
    void (*fiber_switch)(struct fntrace_fiber *fiber);
    void (*fiber_end)(struct fntrace_fiber *fiber);
    int (*snapshot)(void);
    void (*note_unload)(void);
    void (*note_name)(pthread_t thread, const char *name);
    void (*step_aside)(void);
    void (*step_back)(void);
    void (*hold_patches)(void);

    const struct fntrace_filter_state_ *filter;
    const struct settings *settings;
    uint64_t *last_id;
    bool (*is_enabled)(void);
    uint64_t (*system_ns)(clockid_t clock);
    uint64_t (*scope_begin)(struct fntrace_text_ text, const struct fntrace_arg_ *args,
                            const void *frame, uintptr_t sp, uintptr_t site);
    void (*scope_args)(uint64_t token, const struct fntrace_arg_ *args, uintptr_t sp);
    void (*scope_end)(uint64_t token, uint64_t result, uintptr_t sp);
    void (*annotate)(const struct annotation *annotation, uintptr_t sp);
    uint64_t (*memory_order)(uintptr_t address);
    void (*mark_progress)(bool is_epoch, uintptr_t sp);
    int (*gauge_add)(uint32_t level, uint64_t mask, const char *name, const volatile void *pointer,
                     size_t size_bytes);
    void (*gauge_remove)(const volatile void *pointer);
    void (*join_stage)(const char *name);
    int (*name_bit)(unsigned bit, const char *name);
    int (*start)(const struct fntrace_options *options);
    int (*stop)(void);
    int (*reset)(void);
    int (*save)(const char *path);
    int (*set)(const uint64_t *mask, const uint32_t *level);
    int (*trace_path)(char *buffer, size_t capacity);

    const struct name *(*find_name)(enum name_type type, struct fntrace_text_ text,
                                    struct fntrace_text_ kind, uint32_t number);
    void (*add_record)(struct record *record);
    void (*add_label)(const char *what, uint64_t number, const char *text);
    void (*add_notice)(const char *text);
    uint64_t (*nvtx_begin)(struct fntrace_text_ text, const struct fntrace_arg_ *args,
                           uintptr_t sp);
    uint64_t (*cuda_begin)(const struct name *name, uint64_t correlation, uintptr_t sp);
    void (*attach_collector)(const struct collector *collector);
    void (*put_work)(const struct name *name, uint64_t *operands, size_t count);
    void (*count_losses)(uint64_t dropped, uint64_t untimed);
    void (*blocking_begin)(struct blocking *call, const void *frame);
    void (*blocking_end)(const struct blocking *call);
};

extern const struct entry_points *copies_known_leader;
/* The program's calls to dlclose reach ours. */
extern bool copies_see_dlclose;
/* So do its calls to what a static library of the runtime can define too. */
extern bool copies_come_before_libc;

const struct entry_points *copies_elect(void);
/* copies_leader, for the wrappers in libfntrace-hooks.a and for fntrace's other libraries. */
EXPORTED const struct entry_points *fntrace_entry_points(void);

static inline const struct entry_points *copies_leader(void)
{
    const struct entry_points *leader = LOAD(copies_known_leader);
    return likely(leader) ? leader : copies_elect();
}

/* Whether a loaded module has a call of fntrace_start. */
bool copies_declare_start(void);
/* From the constructor. True if this copy leads; it then cannot be unloaded. */
bool copies_settle(void);
