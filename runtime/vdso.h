/* The functions that the kernel maps into every process. */
#pragma once

/* NULL if there is no vDSO, or it has no such function. */
void *vdso_function(const char *name);
