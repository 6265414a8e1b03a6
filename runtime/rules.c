/* Asks trace-view what the rules say of each module's functions, and applies that. */
#include "runtime/rules.h"

#include "runtime/helper.h"
#include "runtime/pool.h"
#include "runtime/run.h"
#include "runtime/session.h"
#include "runtime/snapshot.h"
#include "runtime/standing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SHOWN_RULE_BYTES 200

struct rules_answer rules;

/* As trace-view gave them back, so that a file that changes later does not matter. */
static const char *lines = "";
static size_t line_bytes;

/* The answer stays for good. `rest_bytes` is the size of what follows it. */
static const struct rules_answer *ask(const char *const *arguments, const char *input,
                                      size_t input_bytes, size_t *rest_bytes)
{
    long in = SYS(memfd_create, FORMAT_NAME, MFD_CLOEXEC);
    long out = SYS(memfd_create, FORMAT_NAME, MFD_CLOEXEC);
    bool done = SYS(pwrite64, in, input, input_bytes, 0) == (long)input_bytes && out >= 0 &&
                helper_run(&(struct helper_job){ arguments, (int)in, (int)out, true });
    long size_bytes = done ? SYS(lseek, out, 0, SEEK_END) : 0;
    struct rules_answer *answer =
        size_bytes >= (long)sizeof *answer ? memory_take((size_t)size_bytes + 1) : NULL;
    if (answer && SYS(pread64, out, answer, size_bytes, 0) != size_bytes)
        answer = NULL;
    SYS(close, in);
    SYS(close, out);
    *rest_bytes = answer ? (size_t)size_bytes - sizeof *answer : 0;
    return answer;
}

static void keep_record(const char *kind, const char *field, const void *bytes, size_t size_bytes)
{
    size_t capacity_bytes = size_bytes + 64;
    char *buffer = memory_take(capacity_bytes);
    if (!buffer)
        return;
    struct record record;
    record_begin(&record, buffer, capacity_bytes, kind, 1);
    record_bytes(&record, field, bytes, size_bytes);
    standing_add(&record);
    memory_give(buffer, capacity_bytes);
}

bool rules_load(void)
{
    static bool loaded;
    const char *text = session.rules_text;
    if (loaded || setting_is_blank(text))
        return true;
    const char *arguments[] = { "trace-view", "rules", "--folder", run.directory, NULL };
    const struct rules_answer *answer = ask(arguments, text, strlen(text), &line_bytes);
    if (!answer) {
        guest_say("TRACE_RULES is not valid, or trace-view is not on the PATH. Tracing is off");
        return false;
    }
    rules = *answer;
    lines = (const char *)(answer + 1);
    keep_record("rules", "text", lines, line_bytes);
    return loaded = true;
}

bool rules_exist(void)
{
    return rules.count || session.settings.snapshot_function[0] || session.settings.step_name[0];
}

static bool passes(uint64_t mask, uint32_t level)
{
    return (mask ? mask : CATEGORY_FUNCTIONS) & session.settings.filter &&
           (level ? level : LEVEL_FUNCTIONS) <= session.settings.level;
}

bool rules_show_by_default(void)
{
    return passes(0, 0);
}

void rules_find_effects(struct effects *effects, const char *module_path)
{
    static bool has_warned;
    if (!rules_exist())
        return;
    const struct settings *settings = &session.settings;
    const char *arguments[] = { "trace-view", "rules",
                                "--module",   module_path,
                                "--step",     settings->step_name,
                                "--watch",    settings->snapshot_function,
                                NULL };
    size_t rest_bytes;
    const struct rules_answer *answer = ask(arguments, lines, line_bytes, &rest_bytes);
    if (!answer) {
        if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
            standing_add_notice("trace-view failed or is not on the PATH, so TRACE_RULES, "
                                "TRACE_STEP and TRACE_SNAPSHOT miss the functions of a module");
        return;
    }
    *effects =
        (struct effects){ (const struct effect *)(answer + 1), rest_bytes / sizeof *effects->list };
    for (size_t i = 0; i < sizeof rules.matched; i++)
        __atomic_fetch_or(&rules.matched[i], answer->matched[i], __ATOMIC_RELAXED);
    if (rules.count)
        keep_record("matched", "rules", answer->matched, (rules.count + 7) / 8);
    for (size_t i = 0; i < effects->count; i++) {
        if (effects->list[i].flags & EFFECT_WATCH)
            snapshot_note_match();
    }
}

static struct effect find(const struct effects *effects, uint64_t offset)
{
    for (size_t low = 0, high = effects ? effects->count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (effects->list[middle].offset == offset)
            return effects->list[middle];
        if (effects->list[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct effect){ 0 };
}

void rules_apply(struct entry *entry, const struct effects *effects, uint64_t offset)
{
    struct effect effect = find(effects, offset);
    struct ruling ruling = { CONTEXT_PLAIN, effect.flags & EFFECT_ONLY, effect.flags & EFFECT_STEP,
                             effect.flags & EFFECT_WATCH };
    bool skipped = effect.flags & EFFECT_SKIP;
    bool shown =
        ruling.is_step || ruling.watched || (!skipped && passes(effect.mask, effect.level));
    if (!shown)
        entry->id |=
            FUNCTION_HIDDEN | (skipped || effect.mask || effect.level ? 0 : HIDDEN_BY_DEFAULT);
    if (effect.flags & EFFECT_TREE)
        ruling.context = !shown                                     ? CONTEXT_HIDDEN
                         : effect.level || !rules_show_by_default() ? CONTEXT_TIMED
                                                                    : CONTEXT_PLAIN;
    entry->ruled = ruling.context || ruling.opens || ruling.is_step || ruling.watched ||
                   (shown && effect.level);
    if (entry->ruled)
        entry->ruling = ruling;
}

void rules_finish(void)
{
    /* Under trace-run, sealing says it for the whole run. */
    const char *line = lines;
    for (uint32_t i = 0; i < rules.count && run.founder == session.pid; i++) {
        char buffer[SHOWN_RULE_BYTES];
        struct text rule = TEXT_IN(buffer);
        size_t length = strcspn(line, "\n");
        text_add_bytes(&rule, line, length);
        line += length + 1;
        if (!(rules.matched[i / 8] & 1 << i % 8))
            guest_say("TRACE_RULES: \"", buffer, "\" matched no function of a module that ran");
    }
}
