/* Recognises calls of the hooks by their target, and keeps a list of those that it has changed. */
#include "runtime/code.h"

#include "runtime/branches.h"
#include "runtime/copies.h"

#include <linux/futex.h>
#include <sys/mman.h>

/* Each changed page costs its memory, and may split a mapping, of which a process has 65,530. */
#define CHANGE_LIMIT 16384

static struct change {
    arch_code *at;
    arch_code before, after;
} * changes;
static size_t change_count;

static bool holds(const struct segment *segment, uintptr_t address, size_t size_bytes)
{
    return address >= segment->start && address + size_bytes <= segment->end;
}

static bool is_hook(uintptr_t address)
{
    struct segment segment;
    size_t size_bytes;
    const int32_t *distances = module_find_segment(&segment, address)
                                   ? module_note(segment.all, segment.count, segment.bias,
                                                 "fntrace", HOOKS_NOTE, &size_bytes)
                                   : NULL;
    return distances && (address == (uintptr_t)distances + (uintptr_t)(intptr_t)distances[0] ||
                         address == (uintptr_t)distances + (uintptr_t)(intptr_t)distances[1]);
}

static bool slot_holds_hook(uintptr_t slot)
{
    struct segment segment;
    return slot && slot % sizeof slot == 0 && module_find_segment(&segment, slot) &&
           is_hook(*(const uintptr_t *)slot);
}

/* With `first` in place of the instruction's first unit: straight, by the GOT, or by the PLT. */
static bool reaches_hook(const struct segment *text, const arch_code *at, arch_code first)
{
    if (!holds(text, (uintptr_t)at, ARCH_BRANCH_LIMIT_BYTES))
        return false;
    struct arch_branch branch = arch_decode_branch(at, first);
    return slot_holds_hook(branch.slot) ||
           (branch.target && holds(text, branch.target, ARCH_STUB_LIMIT_BYTES) &&
            (is_hook(branch.target) || slot_holds_hook(arch_stub_slot(branch.target))));
}

static void close_page(struct edit *edit)
{
    if (edit->open_page)
        SYS(mprotect, edit->open_page, arch_page_bytes(), PROT_READ | PROT_EXEC);
    edit->open_page = 0;
}

/* Has the kernel OR a zero into it. Emulators say yes to any madvise, so that cannot tell. */
static bool is_writable(uintptr_t page)
{
    int unwatched = 0;
    return SYS(futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
               FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

/* A page that the program has made writable stays so. A debugger's breakpoint stays too. */
static bool change(struct edit *edit, arch_code *at, arch_code from, arch_code to)
{
    uintptr_t page = (uintptr_t)at & -arch_page_bytes();
    if (page != edit->open_page) {
        close_page(edit);
        if (!is_writable(page)) {
            edit->is_refused |=
                SYS(mprotect, page, arch_page_bytes(), PROT_READ | PROT_WRITE | PROT_EXEC) < 0;
            edit->open_page = edit->is_refused ? 0 : page;
        }
    }
    if (edit->is_refused || !SWAP_IF(*at, from, to))
        return false;
    arch_publish_code(at);
    edit->changes++;
    return true;
}

static void drop(struct edit *edit, arch_code *at, bool is_jump)
{
    arch_code first = *at, idle = arch_idle_code(first, is_jump);
    edit->is_refused |= change_count == CHANGE_LIMIT;
    if (idle != first && !edit->is_refused && reaches_hook(&edit->text, at, first) &&
        change(edit, at, first, idle))
        changes[change_count++] = (struct change){ at, first, idle };
}

bool code_begin(struct edit *edit, uintptr_t address)
{
    *edit = (struct edit){ 0 };
    long address_or_error = changes
                                ? (long)changes
                                : SYS(mmap, NULL, CHANGE_LIMIT * sizeof *changes,
                                      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    changes = address_or_error < 0 ? NULL : (struct change *)address_or_error;
    return changes && module_find_segment(&edit->text, address) && edit->text.is_code;
}

void code_drop_call(struct edit *edit, uintptr_t last)
{
    if (holds(&edit->text, last + 1 - ARCH_BRANCH_LIMIT_BYTES, ARCH_BRANCH_LIMIT_BYTES))
        drop(edit, arch_call_before(last + 1), false);
}

void code_drop_jumps(struct edit *edit, uintptr_t function)
{
    uintptr_t end;
    if (module_function_bounds(function, &end) != function || !holds(&edit->text, function, 0))
        return;
    end = end < edit->text.end ? end : edit->text.end;
    for (arch_code *at = (arch_code *)(function + ARCH_STUB_LIMIT_BYTES); (uintptr_t)at < end;
         at++) {
        if (arch_may_be_tail_call(at))
            drop(edit, at, true);
    }
}

bool code_end(struct edit *edit)
{
    close_page(edit);
    return !edit->is_refused;
}

bool code_is_changed(void)
{
    return change_count;
}

/* A change may be from a module that has gone, whose place another has taken. */
static int restore_module(struct dl_phdr_info *module, size_t info_bytes, void *context)
{
    struct edit *edit = context;
    (void)info_bytes;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
            !module_find_segment(&edit->text, module->dlpi_addr + segment->p_vaddr))
            continue;
        for (size_t i = change_count; i-- > 0;) {
            struct change one = changes[i];
            if (reaches_hook(&edit->text, one.at, one.before))
                change(edit, one.at, one.after, one.before);
        }
    }
    close_page(edit);
    return 0;
}

bool code_restore(void)
{
    SHIELDED;
    struct edit edit = { 0 };
    dl_iterate_phdr(restore_module, &edit);
    change_count = edit.is_refused ? change_count : 0;
    return !edit.is_refused;
}
