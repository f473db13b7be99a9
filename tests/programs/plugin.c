/* Built twice, into libraries with the same code at the same offsets, from different lines. */
#include <mpi.h>

static int sent;

void plugin(void) {
#ifdef FIRST
    MPI_Send(&sent, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD); /* first plugin */
#else
    MPI_Send(&sent, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD); /* second plugin */
#endif
    sent++;
}
