/* The collector's life in a process: CUDA starts it, and it follows the filter until the exit. */
#pragma once

#include <stdbool.h>

/* False before it has subscribed, and in a forked child, where CUPTI would hang. */
bool collector_is_ours(void);
/* Enables what the present mask and level ask for. Cheap if they are as before. */
void collector_follow_filter(void);
/* Has all finished work written, at the price of any that is still running. */
void collector_flush_all(void);
