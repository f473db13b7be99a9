/* Receives whose status comes from an unusual call, or never. */
#include "cases.h"

#define ANY MPI_ANY_SOURCE
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

enum { LIST = 40 };

/* Asks until the last request of the list is complete, in one of four ways if MPI has them. */
static void await(int way, MPI_Request *list) {
    int done = 0, indices[LIST];
    while (!done) {
        sched_yield();
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
        if (way == 1) MPI_Request_get_status_all(2, list + LIST - 2, &done, MPI_STATUSES_IGNORE);
        else if (way == 2) MPI_Request_get_status_any(LIST, list, indices, &done, IGNORE);
        else if (way == 3) MPI_Request_get_status_some(3, list + LIST - 3, &done, indices, MPI_STATUSES_IGNORE);
        else
#endif
            MPI_Request_get_status(list[LIST - 1], &done, IGNORE);
    }
}

/* Rank 0 sends 1 to 8 integers. Rank 1 frees four receives once they are complete, and then asks
 * about a persistent one three times before it waits. */
CASE(peeks) {
    MPI_Request list[LIST], *request = &list[LIST - 1];
    for (int i = 0; i < LIST; i++) list[i] = MPI_REQUEST_NULL;
    for (int i = 1; i <= 8 && rank == 0; i++) MPI_Send(data, i, MPI_INT, 1, 3, WORLD);
    if (rank == 0) return;
    for (int way = 0; way < 4; way++) {
        MPI_Irecv(data, 9, MPI_INT, ANY, MPI_ANY_TAG, WORLD, request);
        await(way, list);
        MPI_Request_free(request);
    }
    MPI_Recv_init(data, 9, MPI_INT, ANY, MPI_ANY_TAG, WORLD, request);
    for (int round = 0; round < 3; round++) {
        MPI_Start(request);
        await(0, list), await(0, list);
        MPI_Wait(request, IGNORE);
    }
    MPI_Request_free(request);
    MPI_Recv(data, 9, MPI_INT, 0, 3, WORLD, IGNORE);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* Round a ring go 1 to 4 integers, with that tag, and each mix of wildcards. */
CASE(exchanges) {
    MPI_Request request;
    /* MPICH reuses this request, and what its status says. */
    MPI_Irecv(data + 100, 99, MPI_INT, PREVIOUS, 99, WORLD, &request);
    MPI_Send(data, 99, MPI_INT, NEXT, 99, WORLD);
    MPI_Wait(&request, IGNORE);
    for (int i = 1; i <= 4; i++) {
        int source = i > 2 ? ANY : PREVIOUS, tag = i % 2 ? i : MPI_ANY_TAG;
        MPI_Isendrecv(data, i, MPI_INT, NEXT, i, data + 100, 9, MPI_INT, source, tag, WORLD, &request);
        MPI_Wait(&request, IGNORE);
    }
}

/* Either rank's message may reach rank 0 first. */
CASE(two_senders) {
    MPI_Request request;
    if (rank > 0) MPI_Sendrecv(data, rank, MPI_INT, 0, 5, data + 100, 9, MPI_INT, 0, 5, WORLD, IGNORE);
    for (int peer = 1; peer < size && rank == 0; peer++) {
        MPI_Isendrecv(data, 3, MPI_INT, peer, 5, data + 100, 9, MPI_INT, ANY, 5, WORLD, &request);
        MPI_Wait(&request, IGNORE);
    }
}
#else
#include <mpi-ext.h>

CASE(extensions) {
    MPI_Request request;
    MPIX_Allreduce_init(data, data + 100, 5, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) MPI_Start(&request), MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}
#endif
