/* The manual's `./app`: a ring on any number of ranks, with a named region and no arguments. */
#include <mpi.h>

#include "rankscope.h"

int main(int argc, char **argv) {
    static char out[1 << 12], in[1 << 12];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < 39; round++) {
        int bytes = 1 << round % 13;
        rankscope_begin("solve");
        MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 1) % size, 0, in, bytes, MPI_BYTE, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        rankscope_end("solve");
    }
    return MPI_Finalize();
}
