/* The thread that samples gauges, CPU time and memory, and that serves requests from outside while
 * no hook would. It starts only when it is needed. */
#pragma once

/* Forgets the parent's, in a forked child. */
void sampler_reset(void);
/* Starts the thread if that is due, and until then serves requests in its place. */
void sampler_tend(void);
/* Tells it that the program is awake. */
void sampler_rouse(void);
/* The stock of blocks is low. Starts the thread at once, if the filter asks for one at all. */
void sampler_hurry(void);
/* Has it look at the settings again. */
void sampler_wake(void);
/* Between these two the process has no such thread. */
void sampler_step_aside(void);
void sampler_step_back(void);
/* At exit: lets it take a last sample, and keeps it from starting again. */
void sampler_finish(void);
