/* Every rank calls compute once and then halo rank + 1 times. Rank 2 computes for longest. */
#include <stdlib.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

__attribute__((noinline)) void compute(int rank) { usleep(rank == 2 ? 400000 : 1000); }

__attribute__((noinline)) void halo(void) { __asm__ volatile(""); }

int main(int argc, char **argv)
{
    int rank;
#ifdef WITH_MPI
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#else
    const char *value = getenv(argv[1]);
    rank = value ? (int)strtol(value, NULL, 10) : 0;
#endif
    compute(rank);
    for (int i = 0; i <= rank; i++)
        halo();
#ifdef WITH_MPI
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
#endif
}
