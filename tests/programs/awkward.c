/* Two ranks make a trace of an awkward shape. Arguments: the shape, and how many there are of its items. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rankscope.h"

static int partner, out, in;

static void *swap(void *nothing) {
    MPI_Sendrecv(&out, 1, MPI_INT, partner, 0, &in, 1, MPI_INT, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return nothing;
}

static void names(long item) {
    char name[32];
    snprintf(name, sizeof name, "item %ld", item);
    rankscope_begin(name), swap(NULL), rankscope_end(name);
}

static void threads(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, swap, NULL)) abort();
    pthread_join(thread, NULL);
}

static void leaks(void) {
    MPI_Request lost;
    MPI_Isend(&out, 1, MPI_INT, partner, 0, MPI_COMM_WORLD, &lost);
    MPI_Recv(&in, 1, MPI_INT, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int level, rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    partner = 1 - rank;
    for (long item = 0; item < atol(argv[2]); item++) {
        if (!strcmp(argv[1], "names")) names(item);
        if (!strcmp(argv[1], "threads")) threads();
        if (!strcmp(argv[1], "leaks")) leaks();
    }
    return MPI_Finalize();
}
