/* TRACE_RULES, and the functions that TRACE_STEP and TRACE_SNAPSHOT name. Matching names takes more
 * than libc, so `trace-view rules` does it, once for each module. */
#pragma once

#include "runtime/lane.h"
#include "runtime/rules_answer.h"

struct effects {
    const struct effect *list;
    size_t count;
};

extern struct rules_answer rules;

/* Reads the rules, once. Says why on failure. */
bool rules_load(void);
bool rules_exist(void);
/* Whether the present mask and level record a function that has no rule. */
bool rules_show_by_default(void);
void rules_find_effects(struct effects *effects, const char *module_path);
/* Judges a fresh entry under the present mask and level. `effects` may be NULL. */
void rules_apply(struct entry *entry, const struct effects *effects, uint64_t offset);
/* At exit: names the rules that matched nothing. */
void rules_finish(void);
