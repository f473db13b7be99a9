/* Programs for four ranks whose time on a machine has a closed form. */
#include "cases.h"

#include <time.h>

static MPI_Request request;

static void go_round(int polls) {
    for (int turn = 0; turn < 10 * size; turn++) {
        if (rank == turn % size) MPI_Send(data, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
        if (rank != (turn + 1) % size) continue;
        MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        for (int done = !polls; !done;) MPI_Test(&request, &done, IGNORE);
        MPI_Wait(&request, IGNORE);
    }
}

/* 40 latencies each. */
CASE(ring) { go_round(0); }
CASE(polled_ring) { go_round(1); }

/* Two latencies; the sleep is computation, which a fast machine shortens. */
CASE(probe) {
    if (rank == 0) usleep(1500000), MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Probe(0, 0, WORLD, IGNORE), usleep(1), MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    if (rank == 1) MPI_Send(data, 1, MPI_INT, 2, 0, WORLD);
    if (rank == 2) MPI_Recv(data, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}

/* Two rounds each. */
CASE(collectives) {
    MPI_Barrier(WORLD);
    MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Allgather(data, 1, MPI_INT, data + 1, 1, MPI_INT, WORLD);
    MPI_Reduce(data, data + 1, 1, MPI_INT, MPI_SUM, 1, WORLD);
    MPI_Bcast(data, 1, MPI_INT, 1, WORLD);
}

CASE(rooted) {
    MPI_Gather(data, 1, MPI_INT, data + 1, 1, MPI_INT, 2, WORLD);
    MPI_Scatter(data, 1, MPI_INT, data + 8, 1, MPI_INT, 2, WORLD);
}

/* The two rounds of each go on at once. */
CASE(overlap) {
    MPI_Ibarrier(WORLD, &request);
    MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Wait(&request, IGNORE);
}

/* Rank 1 polls 1,000 times in each step while it works, and then as long as it must wait. */
CASE(polls_in_passing) {
    MPI_Request last;
    if (rank == 1) MPI_Irecv(data, 1, MPI_INT, 0, 1, WORLD, &last);
    for (int step = 0, done = 0; step < 11; step++) {
        for (int poll = 0; rank == 1 && poll < 1000; poll++) MPI_Test(&last, &done, IGNORE);
        MPI_Barrier(WORLD);
    }
    if (rank == 0) usleep(20000), MPI_Send(data, 1, MPI_INT, 1, 1, WORLD);
    for (int done = rank != 1; !done;) MPI_Test(&last, &done, IGNORE);
}

/* A message of 1 MiB, and 0.2 s of sleep between its start and the wait for it. */
CASE(hidden_transfer) {
    static char block[1 << 20];
    if (rank == 0) MPI_Send(block, sizeof block, MPI_CHAR, 1, 0, WORLD);
    if (rank == 1) MPI_Irecv(block, sizeof block, MPI_CHAR, 0, 0, WORLD, &request), usleep(200000), MPI_Wait(&request, IGNORE);
}

static double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Rank r computes for 0.1 (r + 1) s. */
CASE(uneven) {
    for (int step = 0; step < 5; step++) {
        for (double end = cpu_seconds() + 0.02 * (rank + 1); cpu_seconds() < end;) continue;
        MPI_Barrier(WORLD);
    }
}
