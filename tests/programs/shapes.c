/* Prints the least nanoseconds per call of several loops on one rank. */
#include <mpi.h>
#include <stdio.h>

#define WORLD MPI_COMM_WORLD
#define SHAPE(name, calls, body) do { \
    double best = 1e9; \
    for (int turn = 0; turn < 60; turn++) { \
        double start = MPI_Wtime(); \
        for (int i = 0; i < 4000; i++) { body; } \
        double ns = (MPI_Wtime() - start) * 1e9 / (4000 * calls); \
        if (ns < best) best = ns; \
    } \
    printf("%s: %f\n", name, best); \
} while (0)
#define ROUND(tag) MPI_Irecv(&in, 1, MPI_INT, 0, tag, WORLD, &request), MPI_Send(&out, 1, MPI_INT, 0, tag, WORLD), MPI_Wait(&request, MPI_STATUS_IGNORE)

int main(int argc, char **argv) {
    int in, out = 0, one = 1, zero = 0, *memory;
    MPI_Request request;
    MPI_Datatype type;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    SHAPE("repeated messages", 3, ROUND(0));
    SHAPE("messages with new tags", 3, ROUND(i));
    SHAPE("MPI_Allreduce", 1, MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, WORLD));
    SHAPE("MPI_Alltoallv", 1, MPI_Alltoallv(&out, &one, &zero, MPI_INT, &in, &one, &zero, MPI_INT, WORLD));
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &memory, &win), MPI_Win_lock_all(0, win);
    SHAPE("MPI_Put and flush", 2, (MPI_Put(&out, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_Win_flush(0, win)));
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
    SHAPE("making a datatype", 3, (MPI_Type_contiguous(2, MPI_INT, &type), MPI_Type_commit(&type), MPI_Type_free(&type)));
    MPI_Finalize();
}
