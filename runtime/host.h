/* The host is a program, such as Python, that has the runtime only through a plugin. */
#pragma once

#include "runtime/text.h"

/* Appends an id for the run that this process begins. A host's workers may each load the plugin
 * before their parent does, or without it, and still all get the same one. */
void host_add_id(struct text *id);
