/* Linked into a test build of the runtime: functions are quiet from their first call, so that the
 * awkward programs meet quiet frames with no warm-up. START_QUIET=0 chooses all functions, and
 * any other number a half of them. */
#include "runtime/quiet.h"

#include <stdlib.h>

struct entry *__real_table_add(struct lane *lane, uintptr_t function);
struct entry *__wrap_table_add(struct lane *lane, uintptr_t function);

struct entry *__wrap_table_add(struct lane *lane, uintptr_t function)
{
    SHIELDED;
    struct entry *entry = __real_table_add(lane, function);
    const char *choice = getenv("START_QUIET");
    uint64_t seed = choice ? strtoull(choice, NULL, 10) : 0;
    if (entry && !entry_is_quiet(entry) &&
        (!seed || random_next(random_next(function % PAGE_BYTES ^ seed << 12) >> 20) >> 63)) {
        entry->calls = TRIAL_CALLS;
        quiet_weigh(lane, entry, 0);
    }
    return entry;
}
