/* What stdout allows: its width, and colour. */
#pragma once

#include <stddef.h>

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_RED, STYLE_GREEN };

/* COLUMNS, or else the terminal's width; 0 if stdout is not a terminal. */
size_t terminal_width(void);
/* The escape sequence; empty unless stdout is a terminal and NO_COLOR is unset. */
const char *terminal_style(enum style style);
