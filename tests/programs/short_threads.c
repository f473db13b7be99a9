/* Threads that end before their rank does. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "cases.h"

#include <pthread.h>

static void *exchange(void *unused) {
    MPI_Sendrecv(data, 1, MPI_INT, rank, 0, data + 1, 1, MPI_INT, rank, 0, WORLD, IGNORE);
    return unused;
}

static void in_a_new_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, exchange, NULL);
    pthread_join(thread, NULL);
}

CASE(in_turn) {
    for (int i = 0; i < 5000; i++) in_a_new_thread();
}

CASE(then_deadlock) {
    in_a_new_thread();
    MPI_Recv(data, 1, MPI_INT, 1 - rank, 0, WORLD, IGNORE);
}
