/* Records that hold for the whole process, such as the names of devices and threads. Every later
 * file of the process gets them too. */
#pragma once

#include "format/record.h"

void standing_add(struct record *record);
/* A "label" record: the name of the `what` (a thread, a stream, a bit) of that number. */
void standing_add_label(const char *what, uint64_t number, const char *text);
/* Prints the line, and keeps it for the views. */
void standing_add_notice(const char *text);
/* Writes them all to a new file. */
void standing_repeat(void);
