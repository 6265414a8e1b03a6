/* trace-cc and trace-c++: the user's compiler, with the flags for tracing added. */
#include "format/error.h"
#include "tools/installation.h"

#include <stdio.h>
#include <unistd.h>

#define COMPILER_OPTION "--trace-compiler="
#define INLINED_OPTION "--trace-inlined"
#define RESPONSE_FILE_DEPTH 16

static const char usage[] =
    "Usage: " PROGRAM " [--trace-compiler=COMMAND] [--trace-inlined] COMPILER-ARGUMENTS...\n"
    "\n"
    "Runs the compiler with function tracing added, and links the runtime when it links.\n"
    "\n"
    "  --trace-compiler=COMMAND  the compiler (or set " COMPILER_VARIABLE
    "; default: " DEFAULT_COMPILER ")\n"
    "  --trace-inlined           trace more, at a cost (or set TRACE_INLINED=1): with clang the\n"
    "                            inlined functions, with g++ also those from system headers\n"
    "\n"
    "Example:\n"
    "  " PROGRAM " -O2 -g -o prog " EXAMPLE_SOURCE " && trace-run -- ./prog\n";

/* What the compiler is being asked to do. */
struct job {
    bool has_input, stops_early, is_static, is_bare, is_value_next, is_language_next,
        inputs_are_headers;
};

static bool is_one_of(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at++) {
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    }
    return false;
}

static void study(struct job *job, char *const *arguments, int depth);

static void study_response_file(struct job *job, const char *path, int depth)
{
    g_autofree char *text = NULL;
    g_auto(GStrv) arguments = NULL;
    if (depth < RESPONSE_FILE_DEPTH && g_file_get_contents(path, &text, NULL, NULL) &&
        g_shell_parse_argv(g_strdelimit(text, "\r", ' '), NULL, &arguments, NULL))
        study(job, arguments, depth + 1);
}

static void study(struct job *job, char *const *arguments, int depth)
{
    for (; *arguments; arguments++) {
        const char *word = *arguments;
        if (job->is_value_next) {
            job->is_value_next = false;
        } else if (job->is_language_next || (g_str_has_prefix(word, "-x") && word[2])) {
            job->inputs_are_headers = g_str_has_suffix(word, "-header");
            job->is_language_next = false;
        } else if (word[0] == '@') {
            study_response_file(job, word + 1, depth);
        } else if (word[0] != '-' || !word[1] || word[1] == 'l') {
            const char *dot = strrchr(word, '.');
            job->has_input |=
                !job->inputs_are_headers && !(dot && is_one_of(dot, " .h .hh .hpp .hxx .H "));
        } else {
            job->is_language_next = strcmp(word, "-x") == 0;
            job->stops_early |= is_one_of(word, " -c -S -E -M -MM -r -fsyntax-only --precompile ");
            job->is_static |= is_one_of(word, " -static --static -static-pie ");
            job->is_bare |= is_one_of(word, " -nostdlib -nostdlib++ -nodefaultlibs ");
            job->is_value_next = is_one_of(
                word, " -o -I -L -D -U -B -T -u -z -MF -MT -MQ -include -imacros -isystem -iquote "
                      "-idirafter -isysroot --sysroot --param -target -Xlinker -Xassembler "
                      "-Xpreprocessor -Xclang -mllvm ");
        }
    }
}

/* The name usually tells, which saves starting the compiler twice. */
static bool is_clang(char **command)
{
    g_autofree char *path = g_find_program_in_path(command[g_strv_length(command) - 1]);
    g_autofree char *target = path ? realpath(path, NULL) : NULL;
    const char *name = target ? strrchr(target, '/') : "";
    if (strstr(name, "clang") || strstr(name, "gcc") || strstr(name, "g++"))
        return strstr(name, "clang");

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)command);
    g_strv_builder_add(builder, "--version");
    g_auto(GStrv) probe = g_strv_builder_end(builder);
    g_autofree char *version = NULL;
    return g_spawn_sync(NULL, probe, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                        NULL, &version, NULL, NULL, NULL) &&
           strstr(version, "clang");
}

static void add_words(GStrvBuilder *line, const char *words)
{
    g_auto(GStrv) split = g_strsplit(words, " ", -1);
    g_strv_builder_addv(line, (const char **)split);
}

static const char *instrumenting_flags(bool clang, bool inlined)
{
    if (clang)
        return inlined ? "-Qunused-arguments -finstrument-functions"
                       : "-Qunused-arguments -finstrument-functions-after-inlining";
    /* gcc always traces inlined functions, but can leave out those in system headers. In C that
     * would also lose a function that is only declared in one, such as the program's own malloc. */
    return inlined || !IS_CXX
               ? "-finstrument-functions -finstrument-functions-exclude-file-list=/usr/lib/gcc/"
               : "-finstrument-functions "
                 "-finstrument-functions-exclude-file-list=/usr/lib/gcc/,/usr/include/";
}

static bool is_switched_on(const char *variable)
{
    g_autofree char *value = g_ascii_strdown(g_getenv(variable) ? g_getenv(variable) : "", -1);
    return *g_strstrip(value) && !is_one_of(value, " 0 no off false ");
}

static bool run_compiler(char **argv, GError **error)
{
    const char *compiler = g_getenv(COMPILER_VARIABLE);
    bool inlined = is_switched_on("TRACE_INLINED");
    char **kept = argv;
    for (char **word = argv; *word; word++) {
        if (g_str_has_prefix(*word, COMPILER_OPTION))
            compiler = *word + strlen(COMPILER_OPTION);
        else if (strcmp(*word, INLINED_OPTION) == 0)
            inlined = true;
        else
            *kept++ = *word;
    }
    *kept = NULL;

    g_auto(GStrv) command = NULL;
    if (!g_shell_parse_argv(compiler && *compiler ? compiler : DEFAULT_COMPILER, NULL, &command,
                            error))
        return false;
    if (g_str_has_suffix(command[0], "trace-cc") || g_str_has_suffix(command[0], "trace-c++"))
        return fail(error, COMPILER_VARIABLE " must name the real compiler, such as gcc or clang");
    g_autofree char *libraries = installation_path(BIN_TO_LIB);
    g_autofree char *headers = installation_path(BIN_TO_LIB "/" LIB_TO_INCLUDE);
    if (!libraries || !headers)
        return fail_errno(error, "cannot find fntrace's %s folder", libraries ? "include" : "lib");

    struct job job = { 0 };
    study(&job, argv, 0);
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    g_strv_builder_addv(line, (const char **)command);
    bool clang = is_clang(command);
    add_words(line, instrumenting_flags(clang, inlined));
    g_strv_builder_addv(line, (const char **)argv);
    g_strv_builder_add_many(line, "-idirafter", headers, NULL);
    if (job.has_input && !job.stops_early) {
        g_strv_builder_add_many(line, "-L", libraries, NULL);
        if (job.is_static)
            add_words(line, STATIC_LINK_FLAGS);
        else
            g_strv_builder_add_many(line, "-Xlinker", "-rpath", "-Xlinker", libraries, NULL);
        if (IS_CXX && clang && !job.is_bare)
            add_words(line, "-Wl,--wrap=__cxa_throw,-u,__wrap___cxa_throw");
        add_words(line, "-Wl,--build-id " LINK_FLAGS);
    }
    g_auto(GStrv) arguments = g_strv_builder_end(line);
    execvp(arguments[0], arguments);
    return fail_errno(error, "cannot run the compiler %s (set " COMPILER_VARIABLE ")", command[0]);
}

int main(int argc, char **argv)
{
    if (argc == 1 || (argc == 2 && strcmp(argv[1], "--help") == 0)) {
        fputs(usage, argc == 1 ? stderr : stdout);
        return argc == 1 ? ERROR_USAGE : 0;
    }
    g_autoptr(GError) error = NULL;
    run_compiler(argv + 1, &error);
    fprintf(stderr, PROGRAM ": %s\n", error->message);
    return ERROR_FAILED;
}
