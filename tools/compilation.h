/* What a compiler's command line asks it to do. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct compilation {
    bool has_input;    /* other than headers to precompile */
    bool has_c_source; /* some input is certainly C or C++, and not yet preprocessed */
    bool stops_early;  /* before the final link */
    bool is_static;
    bool is_bare;       /* the standard libraries are left out */
    bool is_from_nvcc;  /* an input is one of nvcc's intermediate files */
    char *cuda_headers; /* the include folder that holds CUDA's headers, or NULL */
};

/* Looks into response files too. */
void compilation_init(struct compilation *compilation, char *const *arguments);
void compilation_deinit(struct compilation *compilation);
#define AUTO_COMPILATION __attribute__((cleanup(compilation_deinit))) struct compilation

/* `words` are separated by spaces, with one at each end. */
bool is_one_of(const char *word, const char *words);
