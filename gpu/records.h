/* Turns CUPTI's activity records into the trace's. */
#pragma once

#include "gpu/correlation.h"

#include <stddef.h>

/* The calls that were made while the `gpu` bit, or the `memory` bit, was off. */
extern struct pauses work_pauses, memory_pauses;

/* Any thread may call it. */
void records_take(uint8_t *buffer, size_t size_bytes);
