/* trace-cc, trace-c++ and trace-fortran: the user's compiler, with the flags for tracing added. */
#include "format/error.h"
#include "tools/compilation.h"
#include "tools/installation.h"

#include <stdio.h>
#include <unistd.h>

#define COMPILER_OPTION "--trace-compiler="
#define INLINED_OPTION "--trace-inlined"
#define LAUNCHERS " ccache sccache distcc icecc "

static const char usage[] =
    "Usage: " PROGRAM " [--trace-compiler=COMMAND] [--trace-inlined] COMPILER-ARGUMENTS...\n"
    "\n"
    "Runs the compiler with function tracing added, and links the runtime when it links.\n"
    "\n"
    "  --trace-compiler=COMMAND  the compiler (or set " COMPILER_VARIABLE
    "; default: " DEFAULT_COMPILER ")\n"
    "  --trace-inlined           trace more, at a cost (or set TRACE_INLINED=1): with clang the\n"
    "                            inlined functions, with g++ also those from system headers\n"
    "  --trace-version           print fntrace's version; --version gives the compiler's\n"
    "\n"
    "Example:\n"
    "  " PROGRAM " -O2 -g -o prog " EXAMPLE_SOURCE " && trace-run -- ./prog\n";

enum family { FAMILY_UNKNOWN, FAMILY_GCC, FAMILY_CLANG };

static enum family family_by_name(const char *path)
{
    g_autofree char *target = realpath(path, NULL);
    const char *name = target && access(target, X_OK) == 0 ? strrchr(target, '/') : "";
    if (strstr(name, "clang"))
        return FAMILY_CLANG;
    return strstr(name, "gcc") || strstr(name, "g++") || strstr(name, "gfortran") ? FAMILY_GCC
                                                                                  : FAMILY_UNKNOWN;
}

/* Goes on along the PATH past a link to ccache or the like, as ccache itself will. */
static enum family family_on_path(const char *program)
{
    if (strchr(program, '/') || !g_getenv("PATH"))
        return family_by_name(program);
    g_auto(GStrv) folders = g_strsplit(g_getenv("PATH"), ":", -1);
    for (char **folder = folders; *folder; folder++) {
        g_autofree char *path = g_build_filename(*folder, program, NULL);
        g_autofree char *target = realpath(path, NULL);
        if (target && !is_one_of(strrchr(target, '/') + 1, LAUNCHERS))
            return family_by_name(target);
    }
    return FAMILY_UNKNOWN;
}

/* The name usually tells, which saves starting the compiler twice. */
static bool is_clang(char **command)
{
    g_autofree char *first = g_path_get_basename(command[0]);
    enum family family = family_on_path(command[command[1] && is_one_of(first, LAUNCHERS)]);
    if (family != FAMILY_UNKNOWN)
        return family == FAMILY_CLANG;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)command);
    g_strv_builder_add_many(builder, "-dM", "-E", "-x", "c", "/dev/null", NULL);
    g_auto(GStrv) probe = g_strv_builder_end(builder);
    g_autofree char *macros = NULL;
    return g_spawn_sync(NULL, probe, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL,
                        NULL, &macros, NULL, NULL, NULL) &&
           strstr(macros, "__clang__");
}

static void add_words(GStrvBuilder *line, const char *words)
{
    g_auto(GStrv) split = g_strsplit(words, " ", -1);
    g_strv_builder_addv(line, (const char **)split);
}

static void exclude_folder(GStrvBuilder *line, const char *folder)
{
    g_autoptr(GString) option = g_string_new(folder);
    g_string_replace(option, ",", "\\,", 0);
    g_string_prepend(option, GCC_EXCLUDE_FILES);
    g_string_append(option, g_str_has_suffix(folder, "/") ? "" : "/");
    g_strv_builder_add(line, option->str);
}

static void add_gcc_flags(GStrvBuilder *line, const struct compilation *compilation, bool inlined)
{
    add_words(line, GCC_FLAGS);
    if (IS_CXX && !inlined)
        add_words(line, GXX_FLAGS);
    if (compilation->is_from_nvcc)
        add_words(line, NVCC_FLAGS);
    /* gcc knows a header by the path given or by its real one, whichever is shorter. A toolkit
     * that shares its folder with libc's headers is treated as they are. */
    g_autofree char *real =
        compilation->cuda_headers ? realpath(compilation->cuda_headers, NULL) : NULL;
    if (real && !inlined && strcmp(real, "/usr/include") != 0) {
        exclude_folder(line, real);
        if (g_path_is_absolute(compilation->cuda_headers))
            exclude_folder(line, compilation->cuda_headers);
    }
}

static void add_clang_flags(GStrvBuilder *line, const struct compilation *compilation, bool inlined)
{
    add_words(line, inlined ? CLANG_INLINED_FLAGS : CLANG_FLAGS);
    /* Not otherwise: a build may try a flag out by whether clang calls it unused. */
    if (!compilation->has_c_source)
        g_strv_builder_add(line, "-Qunused-arguments");
}

static void add_runtime(GStrvBuilder *line, const struct compilation *compilation,
                        const char *libraries, bool clang)
{
    g_strv_builder_add_many(line, "-L", libraries, NULL);
    if (compilation->is_static)
        add_words(line, STATIC_LINK_FLAGS);
    else
        g_strv_builder_add_many(line, "-Xlinker", "-rpath", "-Xlinker", libraries, NULL);
    if (IS_CXX && clang && !compilation->is_bare)
        add_words(line, CLANGXX_LINK_FLAGS);
    add_words(line, LINK_FLAGS);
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
    g_autofree char *name = g_path_get_basename(command[0]);
    if (is_one_of(name, " trace-cc trace-c++ trace-fortran "))
        return fail(error, COMPILER_VARIABLE " must name the real compiler, such as gcc or clang");
    g_autofree char *libraries = installation_path(BIN_TO_LIB);
    g_autofree char *headers = installation_path(BIN_TO_LIB "/" LIB_TO_INCLUDE);
    if (!libraries || !headers)
        return fail_errno(error, "cannot find fntrace's %s folder", libraries ? "include" : "lib");

    AUTO_COMPILATION compilation;
    compilation_init(&compilation, argv);
    bool clang = is_clang(command), links = compilation.has_input && !compilation.stops_early;
    g_autoptr(GStrvBuilder) line = g_strv_builder_new();
    g_strv_builder_addv(line, (const char **)command);
    /* Ours come first, so that the user's can override them. */
    (clang ? add_clang_flags : add_gcc_flags)(line, &compilation, inlined);
    if (links)
        g_strv_builder_add(line, "-Wl,--build-id");
    g_strv_builder_addv(line, (const char **)argv);
    g_strv_builder_add_many(line, "-idirafter", headers, NULL);
    if (links)
        add_runtime(line, &compilation, libraries, clang);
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
    if (argc == 2 && strcmp(argv[1], "--trace-version") == 0)
        return puts(PROGRAM " " FNTRACE_VERSION) < 0;
    g_autoptr(GError) error = NULL;
    run_compiler(argv + 1, &error);
    fprintf(stderr, PROGRAM ": %s\n", error->message);
    return ERROR_FAILED;
}
