/* Errors as values, outside the runtime. They name the file and the cause; only main prints. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

/* The codes are exit statuses. */
enum { ERROR_FAILED = 1, ERROR_USAGE = 2 };

#define ERROR_DOMAIN g_quark_from_static_string("fntrace")

/* Each sets the error and gives false. */
#define fail(error, ...) (g_set_error(error, ERROR_DOMAIN, ERROR_FAILED, __VA_ARGS__), false)
#define fail_usage(error, ...) (g_set_error(error, ERROR_DOMAIN, ERROR_USAGE, __VA_ARGS__), false)
#define fail_errno(error, format, ...) fail(error, format ": %s", __VA_ARGS__, g_strerror(errno))

static inline int error_status(const GError *error)
{
    return error->domain == ERROR_DOMAIN     ? error->code
           : error->domain == G_OPTION_ERROR ? ERROR_USAGE
                                             : ERROR_FAILED;
}
