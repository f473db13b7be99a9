/* Programs whose outcome under `simulate` has a closed form. Rank 0 prints it. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "cases.h"

#include <poll.h>
#include <sys/time.h>
#include <time.h>

#define TASKS 60
#define STOP 1

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static double time_of_day(void) {
    struct timeval time;
    gettimeofday(&time, NULL);
    return time.tv_sec + time.tv_usec * 1e-6;
}

static void compute(double seconds) {
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds; seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) continue;
}

static int is(const char *way) { return !strcmp(arguments[2], way); }

/* The worker whose result comes next, found in the way that the second argument names. */
static int next_worker(MPI_Request *each) {
    MPI_Status status;
    MPI_Request request;
    MPI_Message message;
    int flag = 0, index, indexes[64];
    if (is("recv")) MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
    if (is("irecv") || is("test")) MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    if (is("persistent")) MPI_Recv_init(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request), MPI_Start(&request);
    if (is("irecv") || is("persistent")) MPI_Wait(&request, &status);
    if (is("persistent")) MPI_Request_free(&request);
    while (is("test") && !flag) MPI_Test(&request, &flag, &status);
    if (is("probe")) MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, &status);
    for (int turn = 0; is("iprobe") && !flag; turn++) MPI_Iprobe(1 + turn % (size - 1), 0, WORLD, &flag, &status);
    if (is("probe") || is("iprobe")) MPI_Recv(data, 1, MPI_INT, status.MPI_SOURCE, 0, WORLD, IGNORE);
    if (is("mprobe")) MPI_Mprobe(MPI_ANY_SOURCE, 0, WORLD, &message, IGNORE), MPI_Mrecv(data, 1, MPI_INT, &message, &status);
    if (is("waitany")) MPI_Waitany(size, each, &index, &status);
    while (is("testany") && !flag) MPI_Testany(size, each, &index, &flag, &status);
    if (is("waitsome")) MPI_Waitsome(size, each, &flag, indexes, &status), assert(flag == 1);
    return status.MPI_SOURCE;
}

/* Prints the workers in the order of their results. A task is 32 KiB, which MPI here does not buffer. */
CASE(farm) {
    MPI_Request each[64];
    MPI_Status status;
    for (int other = 0; other < size; other++) each[other] = MPI_REQUEST_NULL;
    for (int turn = 0; rank == 0 && turn < TASKS + size - 1; turn++) {
        int worker = turn < size - 1 ? turn + 1 : next_worker(each);
        if (turn >= size - 1) printf("%d", worker);
        MPI_Send(data, turn < TASKS ? 8192 : 0, MPI_INT, worker, turn < TASKS ? 0 : STOP, WORLD);
        if (turn < TASKS && (is("waitany") || is("testany") || is("waitsome")))
            MPI_Irecv(data + 9000 + worker, 1, MPI_INT, worker, 0, WORLD, &each[worker]);
    }
    while (rank > 0 && (MPI_Recv(data, 8192, MPI_INT, 0, MPI_ANY_TAG, WORLD, &status), status.MPI_TAG != STOP))
        MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
}

/* Rank 1 really sends last, having slept, and rank 2 has computed for longer. */
CASE(overtake) {
    MPI_Status status;
    if (rank == 1) usleep(100000);
    if (rank == 2) compute(0.03);
    if (rank > 0) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
    for (int turn = 1; rank == 0 && turn < size; turn++) {
        MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        printf("[%d, %f]\n", status.MPI_SOURCE, MPI_Wtime());
    }
}

/* What each clock shows for a barrier, a sleep of 0.1 s and 0.05 s of computation. */
CASE(clocks) {
    double start[] = {MPI_Wtime(), time_of_day(), seconds_on(CLOCK_MONOTONIC), seconds_on(CLOCK_REALTIME)};
    MPI_Barrier(WORLD);
    usleep(100000);
    compute(0.05);
    if (rank == 0)
        printf("[%f, %f, %f, %f]\n", MPI_Wtime() - start[0], time_of_day() - start[1], seconds_on(CLOCK_MONOTONIC) - start[2],
               seconds_on(CLOCK_REALTIME) - start[3]);
}

/* Ranks 0 and 1 send 1 MiB each to rank 2. */
CASE(two_flows) {
    MPI_Request requests[2];
    char *buffer = calloc(2, 1 << 20);
    if (rank < 2) MPI_Send(buffer, 1 << 20, MPI_BYTE, 2, 0, WORLD);
    if (rank != 2) return;
    for (int from = 0; from < 2; from++) MPI_Irecv(buffer + (from << 20), 1 << 20, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &requests[from]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

/* A held wildcard must be served while its rank is in a barrier, and keeps its place in the order. */
CASE(held) {
    MPI_Request requests[3];
    MPI_Status status;
    int cancelled;
    if (rank == 0) {
        MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[0]);
        MPI_Irecv(data + 1, 1, MPI_INT, 1, 0, WORLD, &requests[1]);
        MPI_Irecv(data + 2, 1, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &requests[2]);
    }
    for (int value = 7; rank == 1 && value < 9; value++) MPI_Ssend(&value, 1, MPI_INT, 0, 0, WORLD);
    MPI_Barrier(WORLD);
    if (rank > 0) return;
    MPI_Cancel(&requests[2]), MPI_Wait(&requests[2], &status), MPI_Test_cancelled(&status, &cancelled);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    printf("%d %d %d\n", data[0], data[1], cancelled);
}

/* The first thread waits for what only the second one's send brings about. */
CASE(two_threads) {
    MPI_Request request;
    MPI_Irecv(data + 1, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &request);
#pragma omp parallel sections num_threads(2)
    {
        MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
#pragma omp section
        usleep(200000), MPI_Send(&size, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
    }
    MPI_Send(&size, 1, MPI_INT, (rank + 1) % size, 1, WORLD);
    MPI_Wait(&request, IGNORE);
    if (rank == 0) printf("%d %d\n", data[0], data[1]);
}

/* Only the freed request keeps the datatype alive. */
CASE(orphan) {
    MPI_Request request;
    MPI_Datatype spaced, other;
    int values[] = {1, 2, 3, 4};
    if (rank == 1) MPI_Send(values, 4, MPI_INT, 0, 0, WORLD), MPI_Send(values, 0, MPI_INT, 0, 1, WORLD);
    if (rank > 0) return;
    MPI_Type_vector(4, 1, 2, MPI_INT, &spaced), MPI_Type_commit(&spaced);
    MPI_Irecv(data, 1, spaced, MPI_ANY_SOURCE, 0, WORLD, &request);
    MPI_Type_free(&spaced), MPI_Request_free(&request);
    MPI_Type_contiguous(4, MPI_INT, &other), MPI_Type_commit(&other);
    MPI_Recv(values, 0, MPI_INT, 1, 1, WORLD, IGNORE);
    MPI_Type_free(&other);
    printf("%d %d %d\n", data[0], data[2], data[6]);
}

/* The epoch can end only after the wildcard has taken its message. */
CASE(epoch) {
    int *memory, other = 1 - rank;
    MPI_Win window;
    MPI_Group all, partner;
    MPI_Request request;
    MPI_Comm_group(WORLD, &all), MPI_Group_incl(all, 1, &other, &partner);
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    if (rank == 0) {
        MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
        MPI_Win_post(partner, 0, window), MPI_Win_wait(window), MPI_Wait(&request, IGNORE);
        printf("%d\n", data[0]);
    } else {
        MPI_Ssend(&size, 1, MPI_INT, 0, 0, WORLD);
        MPI_Win_start(partner, 0, window), MPI_Win_complete(window);
    }
    MPI_Win_free(&window), MPI_Group_free(&all), MPI_Group_free(&partner);
}

CASE(timeouts) {
    double start = MPI_Wtime();
    select(0, NULL, NULL, NULL, &(struct timeval){0, 100000}), poll(NULL, 0, 200);
    printf("%.2f\n", MPI_Wtime() - start);
}
