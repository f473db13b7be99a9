/* Each case plants a delay of known length on the last rank, which rank 0 waits for. The comments
 * mark the call that waits, and the one that ends the delay. */
#include <omp.h>

#include "cases.h"
#include "rankscope.h"

#define DELAY_US 500000
#define LAST (size - 1)

/* The first barrier opens the connections. */
static void start(void) {
    MPI_Barrier(WORLD);
    MPI_Barrier(WORLD);
    if (rank == LAST) usleep(DELAY_US);
}

/* Keeps the last call of a case from becoming a jump, which has no line of its own. */
#define END data[0] = 0

CASE(late_sender) {
    start();
    if (rank == LAST) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);     /* late_sender: cause */
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, LAST, 0, WORLD, IGNORE); /* late_sender: wait */
    END;
}

CASE(waitall) {
    MPI_Request requests[4];
    int peer = rank == 0 ? LAST : rank == LAST ? 0 : MPI_PROC_NULL;
    start();
    MPI_Isend(data, 1, MPI_INT, peer, 0, WORLD, &requests[0]); /* waitall: cause */
    MPI_Isend(data, 1, MPI_INT, peer, 0, WORLD, &requests[1]);
    for (int i = 2; i < 4; i++) MPI_Irecv(data + i, 1, MPI_INT, peer, 0, WORLD, &requests[i]);
    MPI_Status statuses[4];
    MPI_Waitall(4, requests, statuses); /* waitall: wait */
    END;
}

CASE(polling) {
    MPI_Request request;
    start();
    if (rank == LAST) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD); /* polling: cause */
    if (rank == 0) MPI_Irecv(data, 1, MPI_INT, LAST, 0, WORLD, &request);
    for (int done = rank != 0; !done;) MPI_Test(&request, &done, IGNORE); /* polling: wait */
    END;
}

CASE(probe) {
    start();
    if (rank == LAST) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD); /* probe: cause */
    if (rank == 0) MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* probe: wait */
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, LAST, 0, WORLD, IGNORE);
    END;
}

CASE(late_receiver) {
    start();
    if (rank == 0) MPI_Ssend(data, 1, MPI_INT, LAST, 0, WORLD);        /* late_receiver: wait */
    if (rank == LAST) MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* late_receiver: cause */
    END;
}

/* Both ends are posted in time, but the message moves only once the receiver is back in MPI. */
CASE(overlap) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == LAST) MPI_Irecv(data, 1 << 16, MPI_INT, 0, 0, WORLD, &request);
    start();
    if (rank == 0) usleep(5000);
    if (rank == 0) MPI_Send(data, 1 << 16, MPI_INT, LAST, 0, WORLD); /* overlap: wait */
    MPI_Wait(&request, IGNORE);                                      /* overlap: cause */
    END;
}

CASE(blocked_root) {
    start();
    MPI_Bcast(data, 1 << 16, MPI_INT, 0, WORLD); /* blocked_root: wait, blocked_root: cause */
    END;
}

CASE(barrier) {
    start();
    MPI_Barrier(WORLD); /* barrier: wait, barrier: cause */
    END;
}

CASE(collective) {
    MPI_Request request;
    start();
    MPI_Iallreduce(data, data + 1, 1, MPI_INT, MPI_SUM, WORLD, &request); /* collective: cause */
    MPI_Wait(&request, IGNORE);                                           /* collective: wait */
    END;
}

CASE(neighbours) {
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    start();
    MPI_Neighbor_allgather(data, 1, MPI_INT, data + 1, 1, MPI_INT, ring); /* neighbours: wait, neighbours: cause */
    END;
}

CASE(reduce) {
    start();
    MPI_Reduce(data, data + 1, 1, MPI_INT, MPI_SUM, 0, WORLD); /* reduce: wait, reduce: cause */
    END;
}

CASE(broadcast) {
    start();
    MPI_Bcast(data, 1, MPI_INT, LAST, WORLD); /* broadcast: wait, broadcast: cause */
    END;
}

CASE(scan) {
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, size - rank, &reversed);
    start();
    MPI_Scan(data, data + 1, 1, MPI_INT, MPI_SUM, reversed); /* scan: wait, scan: cause */
    END;
}

CASE(fence) {
    MPI_Win window;
    int *memory;
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    start();
    MPI_Win_fence(0, window); /* fence: wait, fence: cause */
    MPI_Win_free(&window);
}

static void epoch(int origin, int target) {
    MPI_Win window;
    MPI_Group all, other;
    int *memory;
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, rank == origin ? &target : &origin, &other);
    start();
    if (rank == origin) {
        MPI_Win_start(other, 0, window); /* late_complete: cause */
        MPI_Put(data, 1, MPI_INT, target, 0, 1, MPI_INT, window);
        MPI_Win_complete(window);
    } else if (rank == target) {
        MPI_Win_post(other, 0, window); /* late_post: cause */
        MPI_Win_wait(window);           /* late_complete: wait */
    }
    MPI_Win_free(&window);
}

/* Which call blocks is up to the library. */
CASE(late_post) { epoch(0, LAST); }
CASE(late_complete) { epoch(LAST, 0); }

CASE(threads) {
#pragma omp parallel num_threads(2) /* threads: wait, threads: cause */
    usleep(omp_get_thread_num() ? DELAY_US : 1);
    END;
}

/* The ranks between compute too, each in code of its own, after they have waited. */
CASE(chain) {
    start();
    if (rank == 3) {
        usleep(150000);
        MPI_Send(data, 1, MPI_INT, 2, 0, WORLD); /* chain: cause */
    } else if (rank == 2) {
        usleep(150000);
        MPI_Recv(data, 1, MPI_INT, 3, 0, WORLD, IGNORE);
        usleep(100000);
        MPI_Send(data, 1, MPI_INT, 1, 1, WORLD);
    } else if (rank == 1) {
        usleep(250000);
        MPI_Recv(data, 1, MPI_INT, 2, 1, WORLD, IGNORE);
        MPI_Send(data, 1, MPI_INT, 0, 2, WORLD);
    } else {
        usleep(250000);
        MPI_Recv(data, 1, MPI_INT, 1, 2, WORLD, IGNORE); /* chain: wait */
    }
    END;
}

/* Inside a region with the name that is given. */
CASE(named) {
    rankscope_begin(arguments[2]);
    start();
    if (rank == LAST) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, LAST, 0, WORLD, IGNORE);
    rankscope_end(arguments[2]);
}

/* Goes on when the files `first` and `second` appear. */
CASE(on_signal) {
    MPI_Barrier(WORLD);
    puts("ready");
    fflush(stdout);
    while (access("first", F_OK)) usleep(10000);
    MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_SUM, WORLD);
    while (access("second", F_OK)) usleep(10000);
}
