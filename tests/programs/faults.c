/* Hangs, deaths, unsafe sends and message races, and correct programs that look like them. The
 * tests find a line by the name in its comment. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "cases.h"

#include <omp.h>
#include <signal.h>

#define ANY MPI_ANY_SOURCE
#define SEND(to, tag) MPI_Send(data, 1, MPI_INT, to, tag, WORLD)
#define RECV(from, tag) MPI_Recv(data, 1, MPI_INT, from, tag, WORLD, IGNORE)
#define IRECV(from, tag, request) MPI_Irecv(data + 1 + (tag), 1, MPI_INT, from, tag, WORLD, request)

static MPI_Request requests[4];
static int flag;

static void work(double seconds) {
    for (double end = omp_get_wtime() + seconds; omp_get_wtime() < end;) continue;
}

CASE(ring) {
    if (rank > 0) RECV(rank % 3 + 1, 7); /* ring */
    MPI_Barrier(WORLD); /* after ring */
}

static __attribute__((noinline)) void spin_for_ever(void) {
    for (volatile int turns = 0;; turns = !turns) continue; /* spin */
}

static __attribute__((noinline)) void sleep_for_ever(void) {
    for (;;) sleep(1000); /* sleep */
}

static __attribute__((noinline)) void wait_for_ever(void) {
    for (;;) RECV(0, 7); /* wait */
}

CASE(astray) {
    MPI_Barrier(WORLD);
    if (rank == 0) spin_for_ever();
    if (rank < 3) sleep_for_ever();
    wait_for_ever();
}

CASE(wrong_tag) {
    if (rank == 0) SEND(1, 8); /* tag sent */
    if (rank == 1) RECV(0, 7); /* tag wanted */
}

CASE(wrong_comm) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    if (rank == 0) MPI_Ssend(data, 1, MPI_INT, 1, 7, copy);
    if (rank == 1) RECV(0, 7);
}

CASE(skipped) {
    if (rank != 1) MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD); /* skipped */
}

/* Three receives for two messages. */
CASE(wildcards) {
    if (rank > 0) SEND(0, 0);
    for (int at = 0; rank == 0 && at < 3; at++) MPI_Irecv(data + at, 1, MPI_INT, ANY, 0, WORLD, requests + at);
    if (rank == 0) MPI_Waitall(3, requests, (MPI_Status[3]){0}); /* wildcards */
}

/* Rank 0 waits for ranks 1 and 2; rank 1 for rank 0. Only `any` lets rank 2 free them, late. */
CASE(several) {
    int any = !strcmp(arguments[2], "any");
    if (rank == 0) {
        IRECV(1, 0, requests); /* begun */
        IRECV(2, 1, requests + 1);
        if (any) MPI_Waitany(2, requests, &flag, IGNORE);
        else MPI_Waitall(2, requests, (MPI_Status[2]){0});
        SEND(1, 0);
        MPI_Wait(requests, IGNORE);
    }
    if (rank == 1) RECV(0, 0), SEND(0, 0);
    if (rank == 2) sleep(any ? 2 : 100), SEND(0, 1);
}

CASE(polling) {
    if (rank == 0) IRECV(1, 0, requests);
    while (rank == 0 && !flag) MPI_Test(requests, &flag, IGNORE); /* spinning */
    while (rank == 1 && !flag) usleep(5000), MPI_Iprobe(0, 3, WORLD, &flag, IGNORE); /* napping */
}

CASE(hybrid) {
#pragma omp parallel num_threads(2)
#pragma omp master
    RECV(1 - rank, 0); /* hybrid */
}

/* Each of these keeps rank 1 waiting for longer than the timeout. */
CASE(slow) {
    if (rank == 0) work(2.5), SEND(1, 0);
    if (rank == 1) RECV(0, 0);
    for (int step = 0; rank == 0 && step < 7500; step++) work(2e-4), MPI_Iprobe(1, 0, WORLD, &flag, IGNORE);
    MPI_Barrier(WORLD);
#pragma omp parallel num_threads(2)
    if (rank == 0 && omp_get_thread_num() == 1) usleep(1500000), MPI_Send(data + 1, 1, MPI_INT, 1, 0, WORLD);
    else if (rank == 0) RECV(1, 0);
    else if (omp_get_thread_num() == 0) RECV(0, 0), SEND(0, 0);
}

/* The message comes from a task, which a thread runs inside a barrier. */
#ifdef TASKS
CASE(task) {
#pragma omp parallel num_threads(2)
#pragma omp master
    {
#pragma omp task
        if (rank == 0) sleep(3), MPI_Send(data + 1, 1, MPI_INT, 1, 0, WORLD);
        RECV(1 - rank, 0);
        if (rank == 1) SEND(0, 0);
    }
}
#endif

/* Each of these polls all the time, and gets on. */
CASE(polls_and_gets_on) {
    requests[0] = MPI_REQUEST_NULL;
    for (double end = omp_get_wtime() + 2.5; rank == 0 && omp_get_wtime() < end;) MPI_Test(requests, &flag, IGNORE);
    MPI_Barrier(WORLD);
    for (int round = 0; round < 10; round++) {
        for (double end = omp_get_wtime() + .25; omp_get_wtime() < end;) work(1e-6), MPI_Iprobe(1 - rank, 9, WORLD, &flag, IGNORE);
        MPI_Barrier(WORLD);
    }
}

CASE(dies) {
    MPI_Barrier(WORLD); /* last words */
    if (rank == 1) {
        usleep(800000);
        if (!strcmp(arguments[2], "abort")) MPI_Abort(WORLD, 3); /* abort */
        if (!strcmp(arguments[2], "exit")) exit(3);
        raise(strcmp(arguments[2], "kill") ? SIGSEGV : SIGKILL);
    }
    RECV(1, 0);
}

CASE(head_to_head) {
    for (int round = 0; round < 1000; round++) {
        SEND(1 - rank, 0); /* head to head */
        RECV(1 - rank, 0);
    }
    MPI_Buffer_attach(data + 1024, 4096);
    MPI_Bsend(data, 1, MPI_INT, 1 - rank, 0, WORLD);
    RECV(1 - rank, 0);
    if (rank == 0) MPI_Bcast(data, 1, MPI_INT, 0, WORLD), SEND(1, 0); /* hasty root */
    if (rank == 1) RECV(0, 0), MPI_Bcast(data, 1, MPI_INT, 0, WORLD);
}

/* Both sends get one handle, and the second is completed first. */
CASE(out_of_order) {
    for (int tag = 0; rank == 0 && tag < 2; tag++) MPI_Isend(data, 1, MPI_INT, 1, tag, WORLD, requests + tag);
    for (int tag = 1; tag >= 0; tag--) {
        if (rank == 0) MPI_Wait(requests + tag, IGNORE);
        if (rank == 1) RECV(0, tag);
        MPI_Barrier(WORLD);
    }
}

/* The freed receive takes the message. */
CASE(freed_wildcard) {
    if (rank == 1) IRECV(ANY, 0, requests), MPI_Request_free(requests);
    if (rank == 0) MPI_Ssend(data, 1, MPI_INT, 1, 0, WORLD);
    MPI_Barrier(WORLD);
}

CASE(litter) {
    for (int round = 0; rank == 0 && round < 3; round++) SEND(1, 5); /* unmatched */
    if (rank == 0) MPI_Isend(data, 1, MPI_INT, 1, 6, WORLD, requests); /* leaked send */
    if (rank == 1) RECV(0, 6), IRECV(0, 9, requests), MPI_Cancel(requests), MPI_Wait(requests, IGNORE);
    if (rank == 0) MPI_Isend(data, 1, MPI_INT, 1, 7, WORLD, requests + 1), MPI_Request_free(requests + 1);
    if (rank == 1) RECV(0, 7);
    if (rank == 1) IRECV(0, 8, requests); /* leaked receive */
    MPI_Barrier(WORLD);
}

/* With no data, these return at once. */
CASE(disagree) {
    MPI_Bcast(data, 0, MPI_INT, rank, WORLD); /* two roots */
    if (rank == 0) MPI_Bcast(data, 0, MPI_INT, 0, WORLD); /* one kind */
    if (rank == 1) MPI_Reduce(data, data + 1, 0, MPI_INT, MPI_SUM, 0, WORLD); /* another kind */
}

/* Ranks 0 and 2 race to rank 1, whose next message races with rank 3's to rank 2. */
CASE(races) {
    int ordered = arguments[2] != NULL;
    for (int turn = 0; turn <= 2; turn += 2) {
        if (rank == turn) SEND(1, 0);
        if (rank == 1) RECV(ANY, 0); /* first race */
        if (ordered) MPI_Barrier(WORLD);
    }
    for (int turn = 1; turn <= 3; turn += 2) {
        if (rank == turn) SEND(2, 1);
        if (rank == 2) RECV(ANY, 1); /* second race */
        if (ordered) MPI_Barrier(WORLD);
    }
}

/* A wildcard probe races like a receive. A fence orders, and an empty broadcast does not. */
CASE(probes) {
    MPI_Status status;
    MPI_Message message;
    MPI_Win window;
    MPI_Win_create(data + 8, 4, 4, MPI_INFO_NULL, WORLD, &window);
    for (int tag = 0; tag < 3; tag++) {
        for (int turn = 1; turn <= 2; turn++) {
            if (rank == turn) SEND(0, tag);
            if (rank == 0 && tag == 0) MPI_Probe(ANY, tag, WORLD, &status), RECV(status.MPI_SOURCE, tag); /* probe */
            if (rank == 0 && tag == 1) MPI_Mprobe(ANY, tag, WORLD, &message, IGNORE); /* matched probe */
            if (rank == 0 && tag == 1) MPI_Mrecv(data, 1, MPI_INT, &message, IGNORE);
            if (rank == 0 && tag == 2) RECV(ANY, tag);
            if (tag == 1) MPI_Bcast(data, 0, MPI_INT, 0, WORLD);
            if (tag == 2) MPI_Win_fence(0, window);
        }
    }
    MPI_Win_free(&window);
}

/* Every rank takes messages from any other. */
CASE(busy) {
    for (int round = 0; round < atoi(arguments[2]); round++) {
        MPI_Irecv(data + 1, 1, MPI_INT, ANY, 0, WORLD, requests);
        MPI_Isend(data, 1, MPI_INT, (rank + 1 + round % (size - 1)) % size, 0, WORLD, requests + 1);
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
    }
}
