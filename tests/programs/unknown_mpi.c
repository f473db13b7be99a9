/* An MPI that nobody knows (with -DLIBRARY), and a program for it. Its handles are small numbers. */
#include <stdio.h>
#include <string.h>

#ifdef LIBRARY
int PMPI_Get_library_version(char *text, int *length) { return *length = sprintf(text, "Toy MPI 0.1"), 0; }
int MPI_Init(void *argc, void *argv) { return 0; }
int MPI_Allreduce(const int *in, int *out, int count, int type, int op, int comm) { return *out = *in + type + op + comm, 0; }
double MPI_Wtime(void) { return 2.5; }
#else
int MPI_Init(void *, void *), MPI_Allreduce(const int *, int *, int, int, int, int);
double MPI_Wtime(void);

int main(void) {
    int one = 1, sum;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &sum, 1, 2, 3, 4);
    return printf("%d %.1f\n", sum, MPI_Wtime()) < 0;
}
#endif
