/* Reads rules, as people type them. */
#include "tools/view/rule_text.h"

#include "runtime/settings.h"

#define SPACES " \t\r\f\v"
#define FILE_LIMIT_BYTES (16U << 20)
#define ACCEPTED \
    "Accepted: skip, keep, only, level N or mask M, then perhaps `tree`, then a name, file:PATH " \
    "or module:NAME; or depth N"

static void rule_clear(void *rule)
{
    g_free(((struct rule *)rule)->text);
}

/* Consumes the next word if it is that one, and more follows. */
static bool take_word(const char **at, const char *word)
{
    size_t length = strcspn(*at, SPACES);
    if (length != strlen(word) || g_ascii_strncasecmp(*at, word, length) != 0 || !(*at)[length])
        return false;
    *at += length + strspn(*at + length, SPACES);
    return true;
}

/* Levels and masks are written as in their own settings. */
static bool take_value(const char **at, const char *variable, struct settings *settings,
                       GError **error)
{
    char buffer[512];
    struct text problem = TEXT_IN(buffer);
    g_autofree char *value = g_strndup(*at, strcspn(*at, SPACES));
    *at += strlen(value) + strspn(*at + strlen(value), SPACES);
    if (!setting_apply(setting_find(variable), settings, value, &problem))
        return fail(error, "%s", buffer + strlen(variable) + 1);
    return !settings->named_bit_count || fail(error, "give the bit's number, not \"%s\"", value);
}

static bool take_actions(const char **at, struct rule *rule, GError **error)
{
    g_autofree struct settings *settings = g_new0(struct settings, 1);
    struct effect *effect = &rule->effect;
    effect->flags = take_word(at, "only") ? EFFECT_ONLY : 0;
    if (!effect->flags && take_word(at, "skip"))
        effect->flags = EFFECT_SKIP;
    rule->decides = effect->flags == EFFECT_SKIP || (!effect->flags && take_word(at, "keep"));
    for (bool plain = rule->decides; !plain;) {
        bool is_level = take_word(at, "level");
        if (!is_level && !take_word(at, "mask"))
            break;
        if (!take_value(at, is_level ? "TRACE_LEVEL" : "TRACE_FILTER", settings, error))
            return false;
        effect->flags |= !is_level && !settings->filter ? EFFECT_SKIP : 0;
        rule->decides = true;
    }
    effect->level = (uint32_t)settings->level;
    effect->mask = settings->filter;
    effect->flags |= take_word(at, "tree") ? EFFECT_TREE : 0;
    return rule->decides || (effect->flags & EFFECT_ONLY) || fail(error, ACCEPTED);
}

/* Parentheses are parameters only at the end: not in "f()::{lambda()#1}::operator()". */
enum rule_target rule_name_target(const char *pattern)
{
    const char *opening = strrchr(pattern, '('), *closing = opening ? strchr(opening, ')') : NULL;
    bool has_parameters = opening && (!closing || !strpbrk(closing, ":>}#")) &&
                          !g_str_has_suffix(pattern, "operator()");
    return g_str_has_prefix(pattern, "_Z") ? TARGET_SYMBOL
           : has_parameters                ? TARGET_FULL_NAME
                                           : TARGET_NAME;
}

static bool parse_rule(struct rule *rule, GError **error)
{
    static const char *const prefixes[] = { "name:", "file:", "module:" };
    const char *at = rule->text;
    uint64_t depth;
    if (take_word(&at, "depth")) {
        if (!g_ascii_string_to_unsigned(at, 10, 1, INT32_MAX, &depth, NULL))
            return fail(error, "the depth is a number from 1 up");
        rule->depth = (uint32_t)depth;
        return true;
    }
    if (!take_actions(&at, rule, error))
        return false;
    for (int target = 0; target <= TARGET_MODULE; target++) {
        size_t length = strlen(prefixes[target]);
        /* "file::open" is a C++ name. */
        if (g_ascii_strncasecmp(at, prefixes[target], length) == 0 && at[length] != ':') {
            rule->target = (enum rule_target)target;
            at += length + strspn(at + length, SPACES);
            break;
        }
    }
    rule->pattern = at;
    rule->target = rule->target == TARGET_NAME ? rule_name_target(at) : rule->target;
    return *at || fail(error, "it names no function. " ACCEPTED);
}

/* A # begins a comment unless it is inside a word, as in "{lambda()#1}". */
static char *without_comment(const char *line)
{
    const char *end = line;
    while (*end && !(*end == '#' && (end == line || g_ascii_isspace(end[-1]))))
        end++;
    return g_strstrip(g_strndup(line, (size_t)(end - line)));
}

static GArray *parse_lines(const char *text, const char *separators, const char *place,
                           GError **error)
{
    g_autoptr(GArray) rules = g_array_new(false, true, sizeof(struct rule));
    g_array_set_clear_func(rules, rule_clear);
    g_autofree char *valid =
        g_utf8_make_valid(text + (g_str_has_prefix(text, "\ufeff") ? 3 : 0), -1);
    g_auto(GStrv) pieces = g_strsplit(valid, "\r\n", -1);
    g_autofree char *joined = g_strjoinv("\n", pieces);
    g_auto(GStrv) spaced = g_strsplit(joined, "\u00a0", -1);
    g_autofree char *clean = g_strjoinv(" ", spaced);
    g_auto(GStrv) lines = g_strsplit_set(clean, separators, -1);
    for (unsigned i = 0; lines[i]; i++) {
        struct rule rule = { .text = without_comment(lines[i]) };
        if (!*rule.text) {
            g_free(rule.text);
            continue;
        }
        bool valid_rule = rules->len < RULE_LIMIT
                              ? parse_rule(&rule, error)
                              : fail(error, "there may be at most %d rules", RULE_LIMIT);
        g_array_append_val(rules, rule);
        if (!valid_rule) {
            g_prefix_error(error, "%s %u: \"%.80s\": ", place, i + 1, rule.text);
            return NULL;
        }
    }
    return g_steal_pointer(&rules);
}

/* Notepad and PowerShell may save UTF-16, which begins with its byte-order mark. */
static char *read_file(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    if (!file)
        return NULL;
    size_t size_bytes = g_mapped_file_get_length(file);
    const char *bytes = size_bytes ? g_mapped_file_get_contents(file) : "";
    if (size_bytes > FILE_LIMIT_BYTES)
        return (void)fail(error, "%s is over 16 MB, and cannot be a file of rules", path), NULL;
    if (size_bytes > 1 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return g_convert(bytes, (gssize)size_bytes, "UTF-8", "UTF-16", NULL, NULL, error);
    if (memchr(bytes, '\0', size_bytes))
        return (void)fail(error, "%s is not text", path), NULL;
    return g_strndup(bytes, size_bytes);
}

GArray *rules_parse(const char *text, size_t size_bytes, const char *folder, GError **error)
{
    g_autofree char *setting = g_strstrip(g_strndup(text, size_bytes));
    if (!folder || setting[0] != '@')
        return parse_lines(setting, folder ? ";\n\r" : "\n", "TRACE_RULES, rule", error);
    g_autofree char *path = g_canonicalize_filename(g_strchug(setting + 1), folder);
    g_autofree char *contents = read_file(path, error), *place = g_strconcat(path, ", line", NULL);
    if (!contents)
        g_prefix_error(error, "TRACE_RULES: ");
    return contents ? parse_lines(contents, "\n\r", place, error) : NULL;
}
