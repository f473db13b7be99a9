/* Programs that would fill a disk, on two ranks. */
#include "cases.h"

#include "rankscope.h"

static int count(void) { return atoi(arguments[2]); }

/* Each round has one start of a persistent send of 8 bytes, one receive and one wait. */
static void exchange(int rounds) {
    MPI_Request plan;
    MPI_Send_init(data, 2, MPI_INT, 1 - rank, 0, WORLD, &plan);
    rankscope_begin("all");
    for (int round = 0; round < rounds; round++) {
        MPI_Start(&plan);
        MPI_Recv(data + 9, 2, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
        MPI_Wait(&plan, IGNORE);
    }
    rankscope_end("all");
    MPI_Request_free(&plan);
}

CASE(then_write) {
    static char result[1 << 20];
    exchange(count());
    MPI_Barrier(WORLD);
    FILE *file = rank ? NULL : fopen(arguments[3], "w");
    if (!rank) printf("saved %d\n", file && fwrite(result, sizeof result, 1, file) && !fclose(file));
}

CASE(then_hang) {
    MPI_Request request;
    int flag = 0;
    MPI_Irecv(data, 1, MPI_INT, 1 - rank, 77, WORLD, &request);
    exchange(count());
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 78, WORLD, IGNORE); /* blocks */
    while (!flag) MPI_Test(&request, &flag, IGNORE), sched_yield(); /* polls */
}

static MPI_Request *post(void) {
    MPI_Request *requests = malloc(count() * sizeof *requests);
    for (int i = 0; i < count(); i++) MPI_Irecv(data + i, 1, MPI_INT, 1 - rank, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    return requests;
}

static void send_all(void) {
    for (int i = 0; i < count(); i++) MPI_Send(data, 1, MPI_INT, 1 - rank, i, WORLD);
}

/* A million polls of each kind, in turn. */
CASE(poll_each) {
    MPI_Request *requests = post();
    for (int i = 0, flag; rank == 0 && i < 1000000; i++) {
        MPI_Test(&requests[i % count()], &flag, IGNORE);
        MPI_Iprobe(1, count(), WORLD, &flag, IGNORE);
    }
    if (rank == 1) usleep(300000);
    MPI_Barrier(WORLD);
    send_all();
    MPI_Waitall(count(), requests, MPI_STATUSES_IGNORE);
}

/* Rank 0 leaves the completed requests in the list, and rank 1 takes them out. */
CASE(wait_any) {
    MPI_Request *requests = post();
    send_all();
    for (int left = count(), index; left > 0; left--) {
        MPI_Waitany(rank ? left : count(), requests, &index, IGNORE);
        if (rank) memmove(requests + index, requests + index + 1, (left - 1 - index) * sizeof *requests);
    }
}

/* Only the last of the requests could be met, and by a rank that waits for this one. */
CASE(stuck_on_many) {
    MPI_Request *requests = malloc(count() * sizeof *requests);
    int index, flag = 0;
    if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    for (int i = 0; i < count(); i++) MPI_Irecv(data + i, 1, MPI_INT, i + 1 == count(), 1 + i, WORLD, &requests[i]);
    if (!strcmp(arguments[3], "wait")) MPI_Waitany(count(), requests, &index, IGNORE);
    for (int i = 0; !flag; i++) MPI_Test(&requests[i % count()], &flag, IGNORE);
}

/* Healthy: it completes a barrier every second, and its polls in between fill many blocks. */
CASE(then_poll_slowly) {
    exchange(count());
    for (int round = 0; round < 8; round++) {
        for (double until = MPI_Wtime() + 1; MPI_Wtime() < until; usleep(150))
            for (int tag = 0, flag; tag < 16; tag++) MPI_Iprobe(MPI_ANY_SOURCE, rand() % 30000, WORLD, &flag, IGNORE);
        MPI_Barrier(WORLD);
    }
}
