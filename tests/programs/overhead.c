/* Prints the nanoseconds per call of a loop of Irecv, Send and Wait to self.
 * Arguments: the rounds, and the number of tags that they cycle through. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    long rounds = atol(argv[1]);
    int in, out = 0, tag = 0, tags = argc > 2 ? atoi(argv[2]) : 1;
    double start = now_ns();
    for (long round = 0; round < rounds; round++) {
        MPI_Request request;
        if (++tag == tags) tag = 0;
        MPI_Irecv(&in, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    printf("ns per call: %f\n", (now_ns() - start) / (3.0 * rounds));
    MPI_Finalize();
    return 0;
}
