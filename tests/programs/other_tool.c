/* Another PMPI tool: it counts sends, and adds the counts up when the program ends. */
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    int code = PMPI_Send(buffer, count, type, to, tag, comm);
    sends++;
    return code;
}

__attribute__((noinline)) static void report(void) {
    int rank, total;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Reduce(&sends, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("the tool counted %d sends\n", total);
}

int MPI_Finalize(void) {
    report();
    return PMPI_Finalize();
}
