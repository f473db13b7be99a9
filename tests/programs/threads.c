/* MPI_THREAD_MULTIPLE and OpenMP. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "cases.h"

#include <omp.h>
#include <pthread.h>

enum { THREADS = 8, ROUNDS = 200 };
static MPI_Request handed_over[THREADS];
static char inbox[THREADS][1024];

/* Thread t uses tag t, and its k-th message has 1 + (7k + t) % 1000 bytes. */
static void *exchange(void *argument) {
    int tag = (long)argument, count, indices[2];
    MPI_Status statuses[2];
    for (int k = 0; k < ROUNDS; k++) {
        MPI_Request requests[2];
        MPI_Irecv(inbox[tag], 1024, MPI_BYTE, 1 - rank, tag, WORLD, &requests[0]);
        MPI_Isend(data, 1 + (7 * k + tag) % 1000, MPI_BYTE, 1 - rank, tag, WORLD, &requests[1]);
        for (int done = 0; done < 2; done += count) MPI_Testsome(2, requests, &count, indices, statuses), sched_yield();
    }
    MPI_Irecv(inbox[tag], 1024, MPI_BYTE, MPI_ANY_SOURCE, tag, WORLD, &handed_over[tag]);
    return NULL;
}

static void run_threads(int count, void *(*body)(void *)) {
    pthread_t threads[THREADS];
    for (long t = 0; t < count; t++) pthread_create(&threads[t], NULL, body, (void *)t);
    for (int t = 0; t < count; t++) pthread_join(threads[t], NULL);
}

CASE(a_tag_each) {
    run_threads(THREADS, exchange);
    for (int tag = 0; tag < THREADS; tag++) MPI_Send(data, 1 + (7 * ROUNDS + tag) % 1000, MPI_BYTE, 1 - rank, tag, WORLD);
    for (int tag = THREADS - 1; tag >= 0; tag--) MPI_Wait(&handed_over[tag], IGNORE);
}

static void *receive(void *thread) {
    MPI_Recv(inbox[(long)thread], 1, MPI_INT, 0, 0, WORLD, IGNORE);
    return NULL;
}

/* Two threads wait on one channel at once, so MPI does not say which gets the first message. */
CASE(one_channel) {
    if (rank == 1) return run_threads(2, receive);
    usleep(500000);
    for (int i = 0; i < 2; i++) MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
}

/* Thread 0 is 60 ms late for a barrier, and thread 1 for the end of the region. */
CASE(openmp) {
    int sum = 0;
    for (int region = 0; region < 2; region++) {
#pragma omp parallel num_threads(3) reduction(+ : sum)
        {
            if (omp_get_thread_num() == 0) usleep(60000);
#pragma omp barrier
#pragma omp critical
            data[0]++;
            if (omp_get_thread_num() == 1) usleep(60000);
            sum += omp_get_thread_num();
        }
        usleep(100000);
        MPI_Barrier(WORLD);
    }
#pragma omp parallel for num_threads(3) schedule(dynamic)
    for (int i = 1; i <= 100; i++) data[i] = i;
#pragma omp parallel num_threads(3) reduction(task, + : sum)
#pragma omp single
    for (int i = 1; i <= 100; i++) {
#pragma omp task in_reduction(+ : sum)
        sum += data[i];
    }
    printf("%d %d\n", sum, data[0]);
}
