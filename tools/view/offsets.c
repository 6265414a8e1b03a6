/* trace-view offsets MODULE NAME: the runtime's way to find the functions that a setting names.
 * It writes their addresses in MODULE to stdout, as native 64-bit numbers. */
#include "symbolizer/symbolizer.h"
#include "tools/view/command.h"

#include <stdio.h>

static bool run_offsets(struct invocation *invocation, GError **error)
{
    char **arguments = invocation->paths;
    if (!arguments || g_strv_length(arguments) != 2)
        return fail_usage(error, "offsets takes a module and a function's name");
    g_autoptr(GArray) offsets = symbolizer_find(arguments[0], arguments[1]);
    if (!offsets)
        return fail(error, "cannot read the symbols of %s", arguments[0]);
    if (offsets->len)
        fwrite(offsets->data, sizeof(uint64_t), offsets->len, stdout);
    return true;
}

const struct command offsets_command = {
    "offsets", NULL, "./prog main", (const GOptionEntry[]){ { 0 } }, false, run_offsets,
};
