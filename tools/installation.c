/* Paths relative to the running program. */
#include "tools/installation.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

char *installation_path(const char *relative)
{
    char *program = realpath("/proc/self/exe", NULL), *joined, *path = NULL;
    if (program && asprintf(&joined, "%s/%s", dirname(program), relative) >= 0) {
        path = realpath(joined, NULL);
        free(joined);
    }
    free(program);
    return path;
}
