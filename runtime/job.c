/* Reads the rank and the job's identity from what launchers put in the environment. Launchers
 * nest, as in `srun torchrun` or mpirun in a batch script, so the innermost is asked first. */
#include "runtime/job.h"

#include "format/checksum.h"
#include "runtime/guest.h"

#include <stdlib.h>
#include <string.h>

static long number_in(const char *variable)
{
    const char *value = getenv(variable);
    if (!value || !*value || strlen(value) > 9 || value[strspn(value, "0123456789")])
        return -1;
    return strtol(value, NULL, 10);
}

/* A batch script and an interactive shell are task 0 too, but each program they run is a run. */
static bool is_slurm_task(void)
{
    return number_in("SLURM_STEP_ID") >= 0 && number_in("SLURM_STEP_NUM_TASKS") > 1 &&
           !getenv("SLURM_PTY_PORT");
}

long job_rank(void)
{
    static const char *const variables[] = { "RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK",
                                             "PMI_RANK" };
    for (size_t i = 0; i < LENGTH(variables); i++) {
        if (number_in(variables[i]) >= 0)
            return number_in(variables[i]);
    }
    return is_slurm_task() ? number_in("SLURM_PROCID") : -1;
}

/* Each of these mixes what it finds into the hash, and tells whether that names one job. */

static bool mix_bytes(uint64_t *hash, const char *bytes, size_t size_bytes)
{
    *hash = XXH64(bytes, size_bytes, *hash);
    return size_bytes;
}

static bool mix(uint64_t *hash, const char *variable)
{
    const char *value = getenv(variable);
    return value && mix_bytes(hash, value, strlen(value));
}

static bool mix_mpi(uint64_t *hash)
{
    /* Open MPI's namespace comes from a pid, and so repeats. Its transport key is random. */
    mix(hash, "OMPI_MCA_orte_precondition_transports");
    return mix(hash, "PMIX_NAMESPACE");
}

static bool mix_slurm(uint64_t *hash)
{
    if (!is_slurm_task())
        return false;
    mix(hash, "SLURM_RESTART_COUNT");
    return mix(hash, "SLURM_JOB_ID") && mix(hash, "SLURM_STEP_ID");
}

static bool mix_torchrun(uint64_t *hash)
{
    const char *name = getenv("TORCHELASTIC_RUN_ID"), *log = getenv("TORCHELASTIC_ERROR_FILE");
    if (!name)
        return false;
    mix(hash, "TORCHELASTIC_RUN_ID");
    mix(hash, "TORCHELASTIC_RESTART_COUNT");
    mix(hash, "MASTER_PORT");
    bool is_named = mix_mpi(hash) || mix_slurm(hash) || strcmp(name, "none") != 0;
    if (is_named && number_in("GROUP_WORLD_SIZE") > 1)
        return true;
    /* The log folder is new each time, but only the ranks of one node share it. */
    const char *end = log ? strstr(log, "/attempt_") : NULL;
    return (end && mix_bytes(hash, log, (size_t)(end - log))) || is_named;
}

bool job_add_id(struct text *id)
{
    static bool (*const launchers[])(uint64_t *) = { mix_torchrun, mix_mpi, mix_slurm };
    for (size_t i = 0; i < LENGTH(launchers) && job_rank() >= 0; i++) {
        uint64_t hash = 0;
        if (launchers[i](&hash)) {
            text_add(id, "job-");
            text_add_number(id, hash, 16, 16);
            return true;
        }
    }
    return false;
}
