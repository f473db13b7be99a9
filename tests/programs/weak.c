/* Takes MPI 4's MPI_Allreduce_c if the library has it: in the program, and with -DLIBRARY in a
 * start-up library that asks in its constructor. */
#include <mpi.h>
#include <stdio.h>

#pragma weak MPI_Allreduce_c
int MPI_Allreduce_c(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm);

#ifdef LIBRARY
int library_found;
__attribute__((constructor)) static void look(void) { library_found = MPI_Allreduce_c != NULL; }
#else
extern int library_found;
static void *volatile in_data = MPI_Allreduce_c;

int main(void) {
    int half = 21, sum = 0;
    MPI_Init(NULL, NULL);
    if (MPI_Allreduce_c) MPI_Allreduce_c(&half, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    else MPI_Allreduce(&half, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("sum %d, found %d %d\n", sum, in_data != NULL, library_found);
    return MPI_Finalize();
}
#endif
