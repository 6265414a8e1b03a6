/* The language of TRACE_RULES. docs/rules.md is its manual. */
#pragma once

#include "format/error.h"
#include "runtime/rules_answer.h"

enum rule_target {
    TARGET_NAME, /* demangled, without its parameters */
    TARGET_FILE,
    TARGET_MODULE,
    TARGET_FULL_NAME,
    TARGET_SYMBOL,
    TARGETS
};

struct rule {
    char *text; /* as it was written */
    enum rule_target target;
    const char *pattern; /* in `text`; NULL for a rule that only limits the depth */
    bool decides;        /* it takes the place of earlier rules' level, mask or skip */
    struct effect effect;
    uint32_t depth;
};

/* Which form of a function's name the pattern is for. */
enum rule_target rule_name_target(const char *pattern);
/* Gives struct rule. With a `folder`, the text is the setting: rules between semicolons, or @FILE.
 * Without one, it is lines. */
GArray *rules_parse(const char *text, size_t size_bytes, const char *folder, GError **error);
