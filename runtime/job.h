/* The job that a launcher such as mpirun, srun or torchrun has made this process a part of. */
#pragma once

#include "runtime/text.h"

/* This process's rank, or -1. */
long job_rank(void);
/* Appends an id that all the job's ranks share and no other job has. False if there is none. */
bool job_add_id(struct text *id);
