/* Gives each function the shortest of a few forms of its name that no other function has. */
#include "tools/view/labels.h"

enum form { FORM_BARE, FORM_PARAMETERS, FORM_TEMPLATES, FORM_FULL, FORM_PLACED, FORMS };

gboolean labels_are_full;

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
static char *shorten(const char *name, enum form form)
{
    static const char anonymous[] = "(anonymous namespace)::";
    g_autoptr(GString) text = g_string_new("");
    bool past_name = false;
    for (const char *at = name; *at;) {
        size_t length = 1;
        if (ends_in_word(text, "operator") && !g_ascii_isalnum(*at) && *at != '_') {
            past_name = true;
            length = g_str_has_prefix(at, "()") ? 2 : MAX(1, strspn(at, "<>=-"));
        } else if (g_str_has_prefix(at, anonymous) || g_str_has_prefix(at, "__cxx11::") ||
                   g_str_has_prefix(at, "[abi:cxx11]")) {
            at += *at == '('   ? strlen(anonymous)
                  : *at == '_' ? strlen("__cxx11::")
                               : strlen("[abi:cxx11]");
            continue;
        } else if (*at == '<' || *at == '(') {
            const char *end = group_end(at);
            if (!end)
                return g_strdup(name);
            past_name |= *at == '(';
            if (form == (*at == '<' ? FORM_TEMPLATES : FORM_PARAMETERS)) {
                length = (size_t)(end - at);
            } else {
                g_string_append(text, *at == '<' ? "<>" : "");
                at = end + (*at == '(' && g_str_has_prefix(end, " const") ? strlen(" const") : 0);
                continue;
            }
        } else if (*at == ' ' && !past_name) {
            /* What came before is the return type. */
            g_string_truncate(text, 0);
            at++;
            continue;
        }
        g_string_append_len(text, at, (gssize)length);
        at += length;
    }
    return g_strdup(text->len ? text->str : name);
}

char *label_bare(const char *name)
{
    g_autofree char *shortened = shorten(name, FORM_BARE);
    GString *bare = g_string_new(shortened);
    g_string_replace(bare, "<>", "", 0);
    return g_string_free(bare, false);
}

static bool is_code(const struct function *function)
{
    return function->type == NAME_FUNCTION || function->type == NAME_KERNEL;
}

static char *label_in(const struct function *function, enum form form)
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

/* Labels those that have none yet, in rounds: the ones that agree in one form try the next. */
static void label_new(struct catalog *catalog)
{
    for (enum form form = labels_are_full ? FORM_FULL : FORM_BARE; form < FORMS; form++) {
        /* A label's one owner, or NULL if there are several. */
        g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        for (unsigned i = catalog->labelled; i < catalog->functions->len; i++) {
            struct function *function = catalog_function(catalog, i);
            if (function->label || function->type == NAME_LABEL)
                continue;
            char *label = label_in(function, form);
            if (form == FORM_PLACED)
                function->label = g_string_chunk_insert(catalog->strings, label);
            g_hash_table_insert(owners, label,
                                g_hash_table_contains(owners, label) ? NULL : function);
        }
        GHashTableIter iterator;
        g_hash_table_iter_init(&iterator, owners);
        for (void *label, *owner; g_hash_table_iter_next(&iterator, &label, &owner);) {
            if (g_hash_table_contains(catalog->labels, label))
                continue;
            char *kept = g_string_chunk_insert(catalog->strings, label);
            g_hash_table_add(catalog->labels, kept);
            if (owner)
                ((struct function *)owner)->label = kept;
        }
    }
    catalog->labelled = catalog->functions->len;
}

const char *label_of(struct catalog *catalog, const struct function *function)
{
    if (function->index >= catalog->labelled)
        label_new(catalog);
    return function->label ?: function->name;
}
