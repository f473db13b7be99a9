/* same.c, same.F90 and same.py make the same calls, on two ranks. */
#include <mpi.h>
#include <stdio.h>

int main(void) {
    int rank, out[10] = {0}, in[10], counts[] = {1, 1}, places[] = {0, 1}, sum;
    MPI_Request requests[2];
    MPI_Comm copy;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    for (int round = 0; round < 3; round++) {
        if (rank == 0) MPI_Send(out, 5, MPI_INT, 1, 1, copy);
        else MPI_Recv(in, 5, MPI_INT, MPI_ANY_SOURCE, 1, copy, MPI_STATUS_IGNORE);
        MPI_Irecv(in, 10, MPI_INT, 1 - rank, 2, copy, &requests[0]);
        MPI_Isend(out, 10, MPI_INT, 1 - rank, 2, copy, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    sum = rank + 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, copy);
    MPI_Gatherv(&sum, 1, MPI_INT, in, counts, places, MPI_INT, 0, copy);
    MPI_Comm_free(&copy);
    if (rank == 0) printf("%d %d\n", in[0], in[1]);
    MPI_Finalize();
    return 0;
}
