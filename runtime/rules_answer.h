/* What `trace-view rules` writes for the runtime: a struct rules_answer and then, for a module, its
 * effects sorted by offset; or, with no module, the rules, one on each line. */
#pragma once

#include <stdint.h>

#define RULE_LIMIT 16384

struct rules_answer {
    uint32_t count, depth, has_only, unused;
    unsigned char matched[RULE_LIMIT / 8]; /* a bit for each rule */
};

enum effect_flags {
    EFFECT_SKIP = 1,
    EFFECT_TREE = 2, /* what it calls shares its lot */
    EFFECT_ONLY = 4,
    EFFECT_STEP = 8,
    EFFECT_WATCH = 16,
};

/* What the rules say of one function. A level or a mask of 0 is not given. */
struct effect {
    uint64_t offset, mask;
    uint32_t level, flags;
};
