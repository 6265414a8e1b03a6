/* trace-view rules: the runtime's way to read TRACE_RULES, and to find the functions of a module
 * that its settings name. The rules come on stdin; runtime/rules_answer.h describes stdout.
 * With --check, it only reads the rules given there, for trace-run. */
#include "symbolizer/symbolizer.h"
#include "tools/view/command.h"
#include "tools/view/rule_text.h"

#include <stdio.h>

/* A pattern is tried only on text that holds this many of its plain characters in a row. */
#define CLUE_BYTES 4
#define CLUE_BUCKETS 65536

static char *folder, *module_path, *step_name, *watched_name, *checked;

static const GOptionEntry options[] = {
    { "folder", 0, 0, G_OPTION_ARG_FILENAME, &folder, NULL, NULL },
    { "module", 0, 0, G_OPTION_ARG_FILENAME, &module_path, NULL, NULL },
    { "step", 0, 0, G_OPTION_ARG_FILENAME, &step_name, NULL, NULL },
    { "watch", 0, 0, G_OPTION_ARG_FILENAME, &watched_name, NULL, NULL },
    { "check", 0, 0, G_OPTION_ARG_FILENAME, &checked, NULL, NULL },
    { 0 },
};

struct pattern {
    GPatternSpec *spec;
    uint32_t next;       /* 1 + the next rule with the same clue */
    uint64_t last_trial; /* so that a clue that repeats tries it once */
};

struct matcher {
    GArray *rules;
    struct pattern *patterns;
    uint32_t firsts[TARGETS][CLUE_BUCKETS + 1]; /* the last is for those with no clue */
    bool has_target[TARGETS];
    uint64_t trial;
    GArray *found, *in_module, *in_file; /* uint32_t rules */
    const char *file;
    GArray *effects; /* struct ranked_effect */
    struct rules_answer answer;
};

struct ranked_effect {
    struct effect effect;
    uint32_t rank; /* 1 + the rule that decided */
};

static uint32_t bucket_of(const char *clue)
{
    uint32_t word;
    memcpy(&word, clue, CLUE_BYTES);
    return word * 0x9e3779b1U >> 16;
}

/* The end of its longest plain part, which tells most names apart. */
static uint32_t clue_of(const char *pattern)
{
    uint32_t bucket = CLUE_BUCKETS;
    for (size_t longest = CLUE_BYTES; *pattern; pattern += strspn(pattern, "*?")) {
        size_t length = strcspn(pattern, "*?");
        pattern += length;
        bucket = length >= longest ? bucket_of(pattern - CLUE_BYTES) : bucket;
        longest = MAX(longest, length);
    }
    return bucket;
}

static void prepare(struct matcher *matcher)
{
    matcher->patterns = g_new0(struct pattern, matcher->rules->len);
    for (uint32_t i = 0; i < matcher->rules->len; i++) {
        const struct rule *rule = &g_array_index(matcher->rules, struct rule, i);
        if (!rule->pattern)
            continue;
        uint32_t *first = &matcher->firsts[rule->target][clue_of(rule->pattern)];
        matcher->patterns[i] = (struct pattern){ g_pattern_spec_new(rule->pattern), *first, 0 };
        *first = i + 1;
        matcher->has_target[rule->target] = true;
    }
}

static void match(struct matcher *matcher, enum rule_target target, const char *text, GArray *found)
{
    size_t length = strlen(text), clues = length < CLUE_BYTES ? 0 : length - CLUE_BYTES + 1;
    matcher->trial++;
    for (size_t at = 0; at <= clues; at++) {
        uint32_t next = matcher->firsts[target][at < clues ? bucket_of(text + at) : CLUE_BUCKETS];
        for (; next; next = matcher->patterns[next - 1].next) {
            struct pattern *pattern = &matcher->patterns[next - 1];
            uint32_t rule = next - 1;
            if (pattern->last_trial != matcher->trial &&
                g_pattern_spec_match(pattern->spec, length, text, NULL))
                g_array_append_val(found, rule);
            pattern->last_trial = matcher->trial;
        }
    }
}

/* A path matches whole, or from any of its folders on. */
static void match_path(struct matcher *matcher, enum rule_target target, const char *path,
                       GArray *found)
{
    g_array_set_size(found, 0);
    for (const char *tail = path; tail;) {
        match(matcher, target, tail, found);
        tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL;
    }
}

static void apply(struct matcher *matcher, const GArray *found, struct ranked_effect *ranked)
{
    const uint32_t own = EFFECT_SKIP | EFFECT_TREE;
    for (unsigned i = 0; i < found->len; i++) {
        uint32_t index = g_array_index(found, uint32_t, i);
        const struct rule *rule = &g_array_index(matcher->rules, struct rule, index);
        if (index < matcher->answer.count)
            matcher->answer.matched[index / 8] |= (unsigned char)(1 << index % 8);
        ranked->effect.flags |= rule->effect.flags & ~own;
        if (rule->decides && index >= ranked->rank) {
            ranked->rank = index + 1;
            ranked->effect.mask = rule->effect.mask;
            ranked->effect.level = rule->effect.level;
            ranked->effect.flags = (ranked->effect.flags & ~own) | rule->effect.flags;
        }
    }
}

static void take_symbol(void *context, uint64_t offset, const char *symbol, const char *file)
{
    struct matcher *matcher = context;
    matcher->found->len = 0;
    if (matcher->has_target[TARGET_NAME]) {
        g_autofree char *bare = symbolizer_name(symbol, false);
        match(matcher, TARGET_NAME, bare, matcher->found);
    }
    if (matcher->has_target[TARGET_FULL_NAME]) {
        g_autofree char *full = symbolizer_name(symbol, true);
        match(matcher, TARGET_FULL_NAME, full, matcher->found);
    }
    if (matcher->has_target[TARGET_SYMBOL])
        match(matcher, TARGET_SYMBOL, symbol, matcher->found);
    /* A file's functions mostly come together, and its name is kept once. */
    if (file != matcher->file)
        match_path(matcher, TARGET_FILE, matcher->file = file, matcher->in_file);

    struct ranked_effect ranked = { .effect = { .offset = offset } };
    apply(matcher, matcher->in_module, &ranked);
    apply(matcher, matcher->in_file, &ranked);
    apply(matcher, matcher->found, &ranked);
    if (ranked.rank || ranked.effect.flags)
        g_array_append_val(matcher->effects, ranked);
}

static int by_offset_and_rank(const void *a, const void *b)
{
    const struct ranked_effect *left = a, *right = b;
    if (left->effect.offset != right->effect.offset)
        return left->effect.offset < right->effect.offset ? -1 : 1;
    return (left->rank > right->rank) - (left->rank < right->rank);
}

/* Of several names for one address, the one that the last rule matched decides. */
static void write_effects(GArray *effects)
{
    g_array_sort(effects, by_offset_and_rank);
    struct ranked_effect *all = (struct ranked_effect *)effects->data;
    for (unsigned i = 0; i < effects->len; i++) {
        if (i + 1 < effects->len && all[i + 1].effect.offset == all[i].effect.offset)
            all[i + 1].effect.flags |= all[i].effect.flags & ~(EFFECT_SKIP | EFFECT_TREE);
        else
            fwrite(&all[i].effect, sizeof all->effect, 1, stdout);
    }
}

static void add_setting(GArray *rules, const char *name, uint32_t flag)
{
    if (!name || !*name)
        return;
    struct rule rule = { NULL, rule_name_target(name), name, .effect = { .flags = flag } };
    g_array_append_val(rules, rule);
}

static bool answer_for_module(struct matcher *matcher, GError **error)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) in_module = g_array_copy(found), in_file = g_array_copy(found);
    g_autoptr(GArray) effects = g_array_new(false, false, sizeof(struct ranked_effect));
    g_autofree char *path = g_file_read_link(module_path, NULL);
    matcher->found = found;
    matcher->in_module = in_module;
    matcher->in_file = in_file;
    matcher->effects = effects;
    add_setting(matcher->rules, step_name, EFFECT_STEP);
    add_setting(matcher->rules, watched_name, EFFECT_WATCH);
    prepare(matcher);
    match_path(matcher, TARGET_MODULE, path ? path : module_path, in_module);
    bool done =
        symbolizer_list(module_path, matcher->has_target[TARGET_FILE], take_symbol, matcher);
    for (unsigned i = 0; i < matcher->rules->len; i++)
        g_clear_pointer(&matcher->patterns[i].spec, g_pattern_spec_free);
    g_free(matcher->patterns);
    fwrite(&matcher->answer, sizeof matcher->answer, 1, stdout);
    write_effects(effects);
    return done || fail(error, "cannot read the symbols of %s", module_path);
}

static bool run_rules(struct invocation *invocation, GError **error)
{
    (void)invocation;
    if (checked) {
        g_autoptr(GArray) valid = rules_parse(checked, strlen(checked), folder, error);
        return valid;
    }
    g_autoptr(GMappedFile) input = g_mapped_file_new_from_fd(fileno(stdin), false, error);
    g_autoptr(GArray) rules = input ? rules_parse(g_mapped_file_get_contents(input) ?: "",
                                                  g_mapped_file_get_length(input), folder, error)
                                    : NULL;
    if (!rules)
        return false;
    g_autofree struct matcher *matcher = g_new0(struct matcher, 1);
    struct rules_answer *answer = &matcher->answer;
    matcher->rules = rules;
    answer->count = rules->len;
    for (unsigned i = 0; i < rules->len; i++) {
        const struct rule *rule = &g_array_index(rules, struct rule, i);
        answer->has_only |= rule->effect.flags & EFFECT_ONLY;
        answer->depth = rule->depth ? rule->depth : answer->depth;
        answer->matched[i / 8] |= (unsigned char)(!rule->pattern << i % 8);
    }
    if (module_path)
        return answer_for_module(matcher, error);
    fwrite(answer, sizeof *answer, 1, stdout);
    for (unsigned i = 0; i < rules->len; i++)
        puts(g_array_index(rules, struct rule, i).text);
    return true;
}

const struct command rules_command = {
    "rules", NULL, "--module ./prog <rules.txt", options, false, run_rules,
};
