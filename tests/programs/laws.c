/* Steps whose times are known. `solve` takes the first argument's microseconds divided by the ranks, and on rank 0 the
 * fourth argument's times that. `assemble` takes the second's on every rank. The third is the number of steps. */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

/* A macro, so that the samples fall into the two functions themselves. */
#define SPIN(microseconds) \
    struct timespec start, now; \
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start); \
    do { \
        for (volatile int turn = 0; turn < 20000; turn++) {} \
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now); \
    } while ((now.tv_sec - start.tv_sec) * 1e6 + (now.tv_nsec - start.tv_nsec) / 1e3 < microseconds)

__attribute__((noinline)) void solve(double microseconds) { SPIN(microseconds); }
__attribute__((noinline, no_icf)) void assemble(double microseconds) { SPIN(microseconds); }

int main(int argc, char **argv) {
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < atoi(argv[3]); step++) {
        solve(atof(argv[1]) / size * (rank ? 1 : atof(argv[4])));
        assemble(atof(argv[2]));
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
