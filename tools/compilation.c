/* Reads a gcc or clang command line, as far as the wrappers need to. */
#include "tools/compilation.h"

#define RESPONSE_FILE_DEPTH 16

/* These may be joined to their value, or come before it. */
static const char *const valued_options[] = { "-x", "-I", "-isystem" };

static const char other_valued_options[] =
    " -o -L -D -U -B -T -J -e -u -z -MF -MT -MQ -MJ -include -include-pch -imacros -iquote "
    "-idirafter -isysroot --sysroot --param -target -dumpdir -dumpbase -Xlinker -Xassembler "
    "-Xpreprocessor -Xclang -mllvm ";

bool is_one_of(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++) {
        if (at > words && at[-1] == ' ' && at[length] == ' ')
            return true;
    }
    return false;
}

static void add_expanded(GPtrArray *words, char *const *arguments, int depth)
{
    for (; *arguments; arguments++) {
        g_autofree char *text = NULL;
        g_auto(GStrv) inner = NULL;
        if (**arguments != '@')
            g_ptr_array_add(words, g_strdup(*arguments));
        /* A pipe can be read only once, and is the compiler's to read. */
        else if (depth < RESPONSE_FILE_DEPTH &&
                 g_file_test(*arguments + 1, G_FILE_TEST_IS_REGULAR) &&
                 g_file_get_contents(*arguments + 1, &text, NULL, NULL) &&
                 g_shell_parse_argv(g_strdelimit(text, "\r", ' '), NULL, &inner, NULL))
            add_expanded(words, inner, depth + 1);
    }
}

static void note_input(struct compilation *compilation, const char *path, const char *language)
{
    const char *dot = strrchr(path, '.') ? strrchr(path, '.') : "";
    bool by_name = strcmp(language, "none") == 0;
    compilation->has_input |= by_name ? !is_one_of(dot, " .h .hh .hp .hpp .hxx .h++ .H .tcc ")
                                      : !g_str_has_suffix(language, "-header");
    compilation->has_c_source |=
        by_name ? is_one_of(dot, " .c .cc .cpp .cxx .C ") : is_one_of(language, " c c++ ");
    compilation->is_from_nvcc |=
        g_str_has_suffix(path, ".cudafe1.cpp") || g_str_has_suffix(path, "/crt/link.stub");
}

static void note_include_folder(struct compilation *compilation, const char *folder)
{
    g_autofree char *header = g_build_filename(folder, "cuda_runtime_api.h", NULL);
    if (!compilation->cuda_headers && g_file_test(header, G_FILE_TEST_EXISTS))
        compilation->cuda_headers = g_strdup(folder);
}

static void note_option(struct compilation *compilation, const char *option)
{
    /* A library can be made of nothing but what -Wl, passes. */
    compilation->has_input |= g_str_has_prefix(option, "-l") || strcmp(option, "-shared") == 0;
    compilation->stops_early |=
        is_one_of(option, " -c -S -E -M -MM -r -Wl,-r -fsyntax-only --precompile --analyze ");
    compilation->is_static |= is_one_of(option, " -static --static -static-pie ");
    compilation->is_bare |= is_one_of(option, " -nostdlib -nostdlib++ -nodefaultlibs ");
}

/* If the word at `*at` is one of `valued_options`, gives its value and steps past it. */
static const char *take_value(char ***at)
{
    for (size_t i = 0; i < G_N_ELEMENTS(valued_options); i++) {
        if (!g_str_has_prefix(**at, valued_options[i]))
            continue;
        const char *joined = **at + strlen(valued_options[i]);
        return *joined || !(*at)[1] ? joined : *++*at;
    }
    return NULL;
}

void compilation_init(struct compilation *compilation, char *const *arguments)
{
    *compilation = (struct compilation){ 0 };
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    add_expanded(words, arguments, 0);
    g_ptr_array_add(words, NULL);

    const char *language = "none";
    for (char **at = (char **)words->pdata; *at; at++) {
        const char *word = *at, *value = take_value(&at);
        if (value && word[1] == 'x')
            language = value;
        else if (value)
            note_include_folder(compilation, value);
        else if (word[0] != '-' || !word[1])
            note_input(compilation, word, language);
        else if (at[1] && is_one_of(word, other_valued_options))
            at++;
        else
            note_option(compilation, word);
    }
}

void compilation_deinit(struct compilation *compilation)
{
    g_free(compilation->cuda_headers);
}
