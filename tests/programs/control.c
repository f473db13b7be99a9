/* Pauses, regions, polls, counters and queues. */
#include "cases.h"

#include <rankscope.h>
#include <time.h>

static double clock_s(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Message k has k bytes. Rank 0 pauses for 11 to 30, and rank 1 for 21 to 40. */
CASE(pause_in_turn) {
    for (int k = 1; k <= 50; k++) {
        if (k == 11 + 10 * rank) MPI_Pcontrol(0);
        if (k == 31 + 10 * rank) MPI_Pcontrol(1);
        if (rank == 0) MPI_Send(data, k, MPI_BYTE, 1, 0, WORLD);
        else MPI_Recv(data, 99, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
        MPI_Bcast(data, k, MPI_BYTE, 0, WORLD);
        MPI_Wtime();
    }
}

CASE(regions) {
    rankscope_begin("outer");
    for (int i = 0; i < 3; i++) {
        rankscope_begin("step\033[2J, \"one\"");
        usleep(10000);
        MPI_Barrier(WORLD);
        rankscope_end("step\033[2J, \"one\"");
    }
    rankscope_end("outer");
}

static void descend(int depth) {
    const char *name = depth % 2 ? "odd" : "even";
    rankscope_begin(name);
    if (depth > 1) descend(depth - 1);
    else usleep(100000);
    rankscope_end(name);
}

/* Prints the seconds that it took. */
CASE(recursion) {
    double start = MPI_Wtime();
    descend(10000);
    printf("%f\n", MPI_Wtime() - start);
}

CASE(odd_name) {
    rankscope_begin("=1+1, \"a\"\nVALUES;\\n");
    MPI_Barrier(WORLD);
    rankscope_end("=1+1, \"a\"\nVALUES;\\n");
}

CASE(polls) {
    MPI_Request requests[2];
    int flag, polls = 0;
    for (int i = 0; i < 2; i++) MPI_Irecv(data + i, 1, MPI_INT, 0, i, WORLD, &requests[i]);
    for (; polls < 100000; polls++) MPI_Test(&requests[polls % 2], &flag, IGNORE);
    for (int i = 0; i < 2; i++) {
        MPI_Send(data + 2, 1, MPI_INT, 0, i, WORLD);
        do MPI_Test(&requests[i], &flag, IGNORE), polls++;
        while (!flag);
    }
    printf("%d\n", polls);
}

/* Between the barriers: 50 ms of processor time, then ten sleeps. */
CASE(work_then_sleep) {
    MPI_Barrier(WORLD);
    for (double start = clock_s(CLOCK_THREAD_CPUTIME_ID); clock_s(CLOCK_THREAD_CPUTIME_ID) < start + 0.05;) {}
    MPI_Barrier(WORLD);
    for (int i = 0; i < 10; i++) usleep(5000);
    MPI_Barrier(WORLD);
}

/* Three messages reach rank 1 before it posts their receives; then two receives wait for theirs. */
CASE(queues) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(20000);
        for (int tag = 0; tag < 3; tag++) MPI_Send(data, 1, MPI_INT, 1, tag, WORLD);
        MPI_Recv(data, 1, MPI_INT, 1, 9, WORLD, IGNORE);
        for (int tag = 3; tag < 5; tag++) MPI_Send(data, 1, MPI_INT, 1, tag, WORLD);
    } else {
        MPI_Probe(0, 2, WORLD, IGNORE);
        for (int tag = 0; tag < 3; tag++) usleep(5000), MPI_Recv(data, 1, MPI_INT, 0, tag, WORLD, IGNORE);
        for (int i = 0; i < 2; i++) usleep(5000), MPI_Irecv(data + i, 1, MPI_INT, 0, 3 + i, WORLD, &requests[i]);
        MPI_Send(data + 2, 1, MPI_INT, 0, 9, WORLD);
        MPI_Waitall(2, requests, statuses);
    }
}

/* The k-th message of either kind has 1 + k % 251 bytes, and so has the k-th broadcast. Rank 1
 * logs far more than rank 0, so that a size limit cuts their logs at different messages. */
CASE(uneven_logs) {
    MPI_Request persistent, request;
    if (rank == 1) MPI_Recv_init(data + 100, 251, MPI_BYTE, 0, 1, WORLD, &persistent);
    for (int k = 0; k < 40000; k++) {
        if (rank == 0) {
            for (int tag = 0; tag < 2; tag++) MPI_Send(data, 1 + k % 251, MPI_BYTE, 1, tag, WORLD);
        } else {
            MPI_Irecv(data, 251, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &request);
            MPI_Start(&persistent);
            MPI_Wait(&persistent, IGNORE);
            MPI_Wait(&request, IGNORE);
        }
        for (int extra = 0; extra < (rank == atoi(arguments[2])) * 12; extra++) MPI_Send(data, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        MPI_Bcast(data, 1 + k % 251, MPI_BYTE, 1, WORLD);
    }
    if (rank == 1) MPI_Request_free(&persistent);
}

/* A region and a pause are open at MPI_Finalize, and the process lives on. */
CASE(open_at_the_end) {
    rankscope_begin("open");
    usleep(200000), MPI_Barrier(WORLD), MPI_Pcontrol(0);
    MPI_Finalize();
    usleep(600000), exit(0);
}
