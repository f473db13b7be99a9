/* Prints the nanoseconds per call of an exchange with both neighbours on a ring.
 * Arguments: the rounds, and the number of tags that they cycle through. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, size, in[2], out = 0, tag = 0, tags = atoi(argv[2]);
    long rounds = atol(argv[1]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (long round = 0; round < rounds; round++) {
        MPI_Request requests[4];
        if (++tag == tags) tag = 0;
        MPI_Irecv(in, 1, MPI_INT, left, tag, MPI_COMM_WORLD, requests);
        MPI_Irecv(in + 1, 1, MPI_INT, right, tag, MPI_COMM_WORLD, requests + 1);
        MPI_Isend(&out, 1, MPI_INT, right, tag, MPI_COMM_WORLD, requests + 2);
        MPI_Isend(&out, 1, MPI_INT, left, tag, MPI_COMM_WORLD, requests + 3);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
    if (rank == 0) printf("ns per call: %f\n", (MPI_Wtime() - start) * 1e9 / (5.0 * rounds));
    MPI_Finalize();
    return 0;
}
