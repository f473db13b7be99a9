/* The same work on every thread. Rank 0 prints the kernel's count of its first thread's waiting. */
#include "cases.h"

static double waited_s(void) {
    double ns;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    assert(fscanf(file, "%*f %lf", &ns) == 1);
    fclose(file);
    return ns / 1e9;
}

CASE(even) {
    double before_s = waited_s();
    for (int step = 0; step < 10; step++) {
#pragma omp parallel
        for (volatile int i = 0; i < 20000000; i++) {}
        MPI_Barrier(WORLD);
    }
    if (rank == 0) printf("%f\n", waited_s() - before_s);
}
