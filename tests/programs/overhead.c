/* Prints the nanoseconds per call of a loop of Irecv, Send and Wait to self.
 * Arguments: the rounds, the number of tags that they cycle through, and the frames below main. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static __attribute__((noipa)) void loop(long rounds, int tags, int frames) {
    if (frames > 1) loop(rounds, tags, frames - 1), rounds = 0;
    int in, out = 0, tag = 0;
    for (long round = 0; round < rounds; round++) {
        MPI_Request request;
        if (++tag == tags) tag = 0;
        MPI_Irecv(&in, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    __asm__("");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    long rounds = atol(argv[1]);
    double start = now_ns();
    loop(rounds, argc > 2 ? atoi(argv[2]) : 1, argc > 3 ? atoi(argv[3]) : 1);
    printf("ns per call: %f\n", (now_ns() - start) / (3.0 * rounds));
    MPI_Finalize();
    return 0;
}
