/* Shortens C++ names, and finds the names that a user types. */
#include "format/names.h"

/* Longer words get no suggestion. */
#define TYPED_LIMIT 128

static bool ends_in_word(const GString *text, const char *word)
{
    size_t length = strlen(word);
    return g_str_has_suffix(text->str, word) &&
           (text->len == length || strchr(" :", text->str[text->len - length - 1]));
}

/* The end of the bracketed text that starts here, or NULL. */
static const char *group_end(const char *at)
{
    unsigned round = 0, angled = 0;
    do {
        if (!*at)
            return NULL;
        /* In parentheses, < and > can be operators. */
        angled += !round && *at == '<';
        angled -= !round && *at == '>';
        round += *at == '(';
        round -= round && *at == ')';
        at++;
    } while (round || angled);
    return at;
}

/* Templates become <>, and parameters go, unless the form keeps them. */
static char *shorten(const char *full, enum name_form form)
{
    static const char *const plainer[][2] = {
        { "(anonymous namespace)::", "" },
        { "[abi:cxx11]", "" },
        { "__cxx11::", "" },
        { "basic_string<char, std::char_traits<char>, std::allocator<char> >", "string" },
    };
    g_autoptr(GString) name = g_string_new(full);
    g_autoptr(GString) text = g_string_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(plainer); i++)
        g_string_replace(name, plainer[i][0], plainer[i][1], 0);
    bool past_name = false;
    for (const char *at = name->str; *at;) {
        size_t length = 1;
        if (ends_in_word(text, "operator") && !g_ascii_isalnum(*at) && *at != '_') {
            past_name = true;
            length = g_str_has_prefix(at, "()") ? 2 : MAX(1, strspn(at, "<>=-"));
        } else if (*at == '(' && form == FORM_PARAMETERS) {
            past_name = true;
        } else if (*at == '<' || *at == '(') {
            const char *end = group_end(at);
            if (!end)
                return g_strdup(full);
            past_name |= *at == '(';
            if (*at == '(' || form != FORM_TEMPLATES) {
                g_string_append(text, *at == '<' ? "<>" : "");
                at = end + (*at == '(' && g_str_has_prefix(end, " const") ? strlen(" const") : 0);
                continue;
            }
            length = (size_t)(end - at);
        } else if (*at == ' ' && !past_name) {
            /* What came before is the return type. */
            g_string_truncate(text, 0);
            at++;
            continue;
        }
        g_string_append_len(text, at, (gssize)length);
        at += length;
    }
    return g_strdup(text->len ? text->str : full);
}

static bool is_code(const struct function *function)
{
    return function->type == NAME_FUNCTION || function->type == NAME_KERNEL;
}

char *name_in_form(const struct function *function, enum name_form form)
{
    if (form < FORM_FULL && is_code(function) && strchr(function->name, '('))
        return shorten(function->name, form);
    if (form < FORM_PLACED)
        return g_strdup(function->name);
    g_autofree char *file = function->file ? g_path_get_basename(function->file) : NULL;
    if (file)
        return g_strdup_printf("%s (%s:%u)", function->name, file, function->line);
    if (function->binary)
        return g_strdup_printf("%s (%s+0x%" G_GINT64_MODIFIER "x)", function->name,
                               function->binary->name, function->offset);
    return g_strdup_printf("%s (%s)", function->name,
                           function->kind ?: name_type_text(function->type));
}

static char *plain_name(const struct function *function)
{
    g_autofree char *bare = name_in_form(function, FORM_BARE);
    GString *plain = g_string_new(bare);
    g_string_replace(plain, "<>", "", 0);
    return g_string_free(plain, false);
}

static bool tail_matches(const char *name, const char *pattern)
{
    for (const char *tail = name;; tail += strlen("::")) {
        if (g_pattern_match_simple(pattern, tail))
            return true;
        if (!(tail = strstr(tail, "::")))
            return false;
    }
}

bool name_matches(const struct function *function, const char *pattern)
{
    if (function->type == NAME_LABEL || !function->name)
        return false;
    if (strcmp(function->name, pattern) == 0)
        return true;
    g_autofree char *plain = plain_name(function);
    if (is_code(function) ? tail_matches(plain, pattern) : g_pattern_match_simple(pattern, plain))
        return true;
    /* A wildcard alone must not find a word in the parameters or the file's name. */
    for (enum name_form form = FORM_BARE; strpbrk(pattern, "<(") && form < NAME_FORMS; form++) {
        g_autofree char *name = name_in_form(function, form);
        if (form == FORM_BARE ? tail_matches(name, pattern) : g_pattern_match_simple(pattern, name))
            return true;
    }
    return false;
}

/* The edits between two words, whatever their case. A word that holds all that was typed is only
 * as far off as a bad slip, and the nearer the shorter it is. SIZE_MAX if it is too far. */
static size_t remoteness(const char *word, const char *typed)
{
    size_t length = strlen(typed), word_length = strlen(word), limit = (length + 2) / 3;
    size_t edits[TYPED_LIMIT + 1];
    if (length > TYPED_LIMIT)
        return SIZE_MAX;
    size_t partial = length > 2 && strcasestr(word, typed) ? limit + word_length : SIZE_MAX;
    if (word_length > length + limit)
        return partial;
    for (size_t i = 0; i <= length; i++)
        edits[i] = i;
    for (const char *at = word; *at; at++) {
        size_t diagonal = edits[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (g_ascii_tolower(*at) != g_ascii_tolower(typed[i - 1]));
            diagonal = edits[i];
            edits[i] = MIN(replaced, MIN(edits[i], edits[i - 1]) + 1);
        }
    }
    return edits[length] <= limit ? edits[length] : partial;
}

char *name_suggest(const struct catalog *catalog, const char *typed)
{
    char *best = NULL;
    size_t least = SIZE_MAX;
    for (unsigned i = FUNCTION_UNKNOWN + 1; i < catalog->functions->len; i++) {
        const struct function *function = catalog_function(catalog, i);
        if (function->type == NAME_LABEL || !function->name)
            continue;
        g_autofree char *plain = plain_name(function);
        const char *last = g_strrstr(plain, "::");
        size_t distance = MIN(remoteness(plain, typed), remoteness(last ? last + 2 : plain, typed));
        if (distance < least) {
            least = distance;
            g_free(best);
            best = g_steal_pointer(&plain);
        }
    }
    return best;
}

const char *word_suggest(const char *const *words, const char *typed)
{
    const char *best = NULL;
    for (size_t least = SIZE_MAX; *words; words++) {
        size_t distance = remoteness(*words, typed);
        best = distance < least ? *words : best;
        least = MIN(least, distance);
    }
    return best;
}
