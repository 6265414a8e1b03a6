/* Asks the terminal and the environment. */
#include "tools/view/terminal.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <unistd.h>

size_t terminal_width(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    size_t stated = g_ascii_strtoull(getenv("COLUMNS") ?: "", NULL, 10);
    return stated ? stated : size.ws_col;
}

const char *terminal_style(enum style style)
{
    static const char *const sequences[] = { "\33[0m", "\33[1m", "\33[2m", "\33[31m", "\33[32m" };
    static int has_colour = -1;
    if (has_colour < 0)
        has_colour = isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") &&
                     g_strcmp0(getenv("TERM"), "dumb") != 0;
    return has_colour ? sequences[style] : "";
}
