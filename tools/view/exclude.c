/* trace-view exclude: rules, or an option for gcc, that leave out the cheap functions of a run. */
#include "format/moments.h"
#include "format/names.h"
#include "tools/view/command.h"
#include "tools/view/destination.h"
#include "tools/view/notes.h"
#include "tools/view/profile.h"
#include "tools/view/rule_text.h"
#include "tools/view/words.h"

/* Half of what Linux allows one argument. */
#define OPTION_LIMIT_BYTES (64U << 10)
/* What gcc may put in a name where the demangler has other words. */
#define GCC_WORDS "{anonymous}\n<unnamed>\n<lambda>\nlong unsigned int short\n"

static char *format, *output, *max_mean;
static gint64 min_calls = 1000;

static const GOptionEntry options[] = {
    { "format", 0, 0, G_OPTION_ARG_STRING, &format,
      "rules (default) for TRACE_RULES, or gcc for a compiler option", "FORMAT" },
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "the file to write (default: stdout)",
      "FILE" },
    { "min-calls", 0, 0, G_OPTION_ARG_INT64, &min_calls,
      "functions with at least so many calls (default: 1000)", "N" },
    { "max-mean", 0, 0, G_OPTION_ARG_FILENAME, &max_mean,
      "whose mean length is under this (default: 1us)", "TIME" },
    { 0 },
};

struct candidate {
    const struct function *function;
    uint64_t calls;
};

struct choice {
    GArray *cheap;    /* struct candidate, the most called first */
    GHashTable *kept; /* the other functions' names, in full and without parameters */
    GString *bare;    /* the latter, one a line */
    uint64_t calls;
    GString *text;
    GHashTable *written;
};

static int by_calls(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;
    return left->calls != right->calls ? (left->calls < right->calls ? 1 : -1)
                                       : strcmp(left->function->name, right->function->name);
}

static void sort_out(struct choice *choice, const struct profile *profile,
                     const struct catalog *catalog, uint64_t mean_ns)
{
    for (unsigned i = 0; i < catalog->functions->len; i++) {
        const struct function *function = catalog_function(catalog, i);
        if (function->type != NAME_FUNCTION || i == FUNCTION_UNKNOWN)
            continue;
        uint64_t calls = i < profile->row_count ? row_calls(&profile->rows[i]) : 0;
        choice->calls += calls;
        if (calls && calls >= (uint64_t)min_calls && profile->rows[i].total_ns / calls < mean_ns) {
            g_array_append_val(choice->cheap, ((struct candidate){ function, calls }));
            continue;
        }
        char *bare = name_in_form(function, FORM_TEMPLATES);
        g_string_append_printf(choice->bare, "%s\n", bare);
        g_hash_table_add(choice->kept, bare);
        g_hash_table_add(choice->kept, g_strdup(function->name));
    }
    g_array_sort(choice->cheap, by_calls);
}

/* Rules have no escapes, so ? stands for whatever they would not take as it is. */
static char *pattern_of(const char *name)
{
    GString *pattern = g_string_new("");
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar letter = g_utf8_get_char(at);
        bool is_plain = letter == ' ' ? at > valid && at[1] && at[1] != '#'
                                      : g_unichar_isgraph(letter) && !g_unichar_isspace(letter) &&
                                            letter != '*' && letter != ';';
        g_string_append_unichar(pattern, is_plain ? letter : '?');
    }
    /* As in "f(std::function<void (int)>)", which would be taken to have no parameters. */
    char *last = strrchr(pattern->str, '(');
    if (last && rule_name_target(pattern->str) == TARGET_NAME)
        g_strdelimit(last, ":>}#", '?');
    return g_string_free(pattern, false);
}

static gboolean name_fits(void *name, void *value, void *pattern)
{
    (void)value;
    return g_pattern_spec_match_string(pattern, name);
}

static bool add_rule(struct choice *choice, const struct function *function)
{
    g_autofree char *pattern = pattern_of(function->name);
    g_autoptr(GPatternSpec) spec = g_pattern_spec_new(pattern);
    if (g_hash_table_contains(choice->written, pattern))
        return true;
    if (g_hash_table_size(choice->written) == RULE_LIMIT ||
        (strchr(pattern, '?') ? g_hash_table_find(choice->kept, name_fits, spec) != NULL
                              : g_hash_table_contains(choice->kept, pattern)))
        return false;
    g_string_append_printf(choice->text, "skip name:%s\n", pattern);
    return g_hash_table_add(choice->written, g_steal_pointer(&pattern));
}

/* gfortran knows a procedure without its module, and without the linker's underscore, which debug
 * information would have taken off already. */
static char *gcc_name_of(const struct function *function)
{
    const char *name = function->name, *module_end = g_strrstr(name, "::");
    if (strchr(name, '('))
        return name_in_form(function, FORM_BARE);
    if (module_end)
        return g_strdup(module_end + strlen("::"));
    return g_strndup(name, strlen(name) - (!function->file && g_str_has_suffix(name, "_")));
}

/* The plain words at the end of the name: gcc writes templates, operators and lambdas otherwise.
 * NULL if there are none. No shell acts on any of these characters. */
static char *gcc_word_of(const struct function *function)
{
    g_autofree char *name = gcc_name_of(function);
    size_t end = strlen(name) - (g_str_has_suffix(name, "<>") ? 2 : 0), start = end;
    while (start && (g_ascii_isalnum(name[start - 1]) || strchr("_:~", name[start - 1])))
        start--;
    if (start == end || (start && name[start] != ':'))
        return NULL;
    g_autofree char *word = g_strndup(name + start, end - start);
    return g_str_has_suffix(word, "operator") ? NULL : g_steal_pointer(&word);
}

static bool add_gcc_word(struct choice *choice, const struct function *function)
{
    g_autofree char *word = gcc_word_of(function);
    if (word && g_hash_table_contains(choice->written, word))
        return true;
    if (!word || choice->text->len + strlen(word) > OPTION_LIMIT_BYTES ||
        strstr(choice->bare->str, word))
        return false;
    g_string_append_printf(choice->text, "%s%s", choice->text->len ? "," : GCC_EXCLUDE_FUNCTIONS,
                           word);
    return g_hash_table_add(choice->written, g_steal_pointer(&word));
}

static void write_text(struct choice *choice, bool for_gcc, GPtrArray *notes)
{
    uint64_t functions = 0, calls = 0;
    for (unsigned i = 0; i < choice->cheap->len; i++) {
        struct candidate one = g_array_index(choice->cheap, struct candidate, i);
        /* Functions that the linker has folded into one have no one name. */
        if (one.function->named && !strstr(one.function->name, " (or ") &&
            (for_gcc ? add_gcc_word : add_rule)(choice, one.function)) {
            functions++;
            calls += one.calls;
        }
    }
    if (for_gcc && choice->text->len)
        g_string_append_c(choice->text, '\n');
    note(notes, "this leaves out %s functions, and %s of %s calls", words_count(functions).text,
         words_count(calls).text, words_count(choice->calls).text);
    if (functions < choice->cheap->len)
        note(notes, "cheap functions that stay, since they cannot be named apart from others: %s",
             words_count(choice->cheap->len - functions).text);
}

static bool run_exclude(struct invocation *invocation, GError **error)
{
    int for_gcc;
    uint64_t mean_ns;
    struct run *run = &invocation->run;
    AUTO_PROFILE profile = { 0 };
    AUTO_DESTINATION destination = { 0 };
    if (min_calls < 1)
        return fail_usage(error, "--min-calls is a number from 1 up");
    if (!choose("--format", format, (const char *[]){ "rules", "gcc", NULL }, &for_gcc, error) ||
        !duration_parse("--max-mean", max_mean ?: "1us", &mean_ns, error) ||
        !invocation_open(invocation, error) ||
        !destination_open(&destination, output ?: "-", false, error) ||
        !profile_build(&profile, run, error))
        return false;

    g_autoptr(GArray) cheap = g_array_new(false, false, sizeof(struct candidate));
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) written = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) bare = g_string_new(GCC_WORDS), text = g_string_new("");
    g_autoptr(GPtrArray) notes = notes_collect(run);
    struct choice choice = { cheap, kept, bare, 0, text, written };
    sort_out(&choice, &profile, &run->catalog, mean_ns);
    write_text(&choice, for_gcc, notes);
    fputs(text->str, destination.file);
    notes_say(notes);
    return destination_commit(&destination, false, error);
}

const struct command exclude_command = {
    "exclude",
    "Write rules, or an option for gcc, that leave out the cheap functions of a run.",
    "-o prog.rules prog.fntrace",
    options,
    true,
    run_exclude,
};
