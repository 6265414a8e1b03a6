/* Finds the other parts of the installation from the running program, so that it can be moved. */
#pragma once

/* The absolute path of something given relative to this program's folder, or NULL with errno set.
 * The caller frees it. */
char *installation_path(const char *relative);
