/* A start-up library that calls a large-count function; linked with -z now. */
#include <mpi.h>

void plugin(void) {
    MPI_Request request;
    MPI_Isend_c(&request, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}
