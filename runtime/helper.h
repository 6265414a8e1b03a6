/* Runs trace-view for the work that needs more than libc: names, and compressed snapshots. */
#pragma once

#include <stdbool.h>

struct helper_job {
    const char *const *arguments; /* from argv[0] on; ends with NULL */
    int input_fd, output_fd;      /* its stdin and stdout, or -1 */
    bool wait;
};

/* False if it could not be started or, when waited for, failed. The caller is shielded. The
 * program sees no child process and gets no SIGCHLD. */
bool helper_run(const struct helper_job *job);

/* The path of the module that holds the runtime; empty for the program itself. */
const char *helper_own_library(void);
