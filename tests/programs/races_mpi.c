/* MPI with OpenMP. With `racy`, each case lacks what would order its marked lines. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "cases.h"
#include <omp.h>

#include "turns.h"

#define ME omp_get_thread_num()
#define RACY (arguments[2] != NULL)

long x;

static void send_to(int peer, int tag, MPI_Comm comm) { MPI_Send(NULL, 0, MPI_INT, peer, tag, comm); }
static void receive_from(int peer, int tag, MPI_Comm comm) { MPI_Recv(NULL, 0, MPI_INT, peer, tag, comm, IGNORE); }

/* Rank 0's first thread writes and sends, and its second receives and writes. */
static void write_twice(void (*send)(void), void (*receive)(void)) {
#pragma omp parallel num_threads(2)
    if (ME == 0) {
        x = 1; /* <relay */
        send(), pass_turn();
    } else {
        await_turn(1), receive();
        x = 2; /* relay> */
    }
}

static void send_to_1(void) { send_to(1, 0, WORLD); }
static void receive_from_last(void) { receive_from(size - 1, 0, WORLD); }

/* Round a ring. In the racy form, the last rank answers before it has heard anything. */
CASE(relay) {
    if (rank == 0) return write_twice(send_to_1, receive_from_last);
    int early = RACY && rank == size - 1;
    if (early) send_to(0, 0, WORLD);
    receive_from(rank - 1, 0, WORLD);
    if (!early) send_to((rank + 1) % size, 0, WORLD);
}

static MPI_Comm copy, reversed;

static void start_send(void) {
    MPI_Request request;
    MPI_Send_init(NULL, 0, MPI_INT, 0, 7, reversed, &request);
    MPI_Start(&request), MPI_Wait(&request, IGNORE), MPI_Request_free(&request);
}

static void poll_anything(void) {
    MPI_Request request;
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, IGNORE);
}

/* The answer's label must be its own, not that of the next message with the same envelope. */
CASE(communicators) {
    MPI_Request request;
    MPI_Message message;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_idup(WORLD, &copy, &request), MPI_Wait(&request, IGNORE);
    if (rank == 0) {
        write_twice(start_send, poll_anything);
        if (RACY) receive_from(1, 3, copy);
        return receive_from(1, 3, WORLD);
    }
    send_to(0, 3, WORLD);
    if (RACY) send_to(0, 3, copy);
    MPI_Mprobe(1, 7, reversed, &message, IGNORE), MPI_Mrecv(NULL, 0, MPI_INT, &message, IGNORE);
    send_to(0, 3, copy);
}

static void broadcast(void) { MPI_Bcast(data, 1, MPI_INT, RACY ? 0 : 1, WORLD); }

/* A broadcast tells its root nothing. */
CASE(collective) {
    if (rank == 0) write_twice(send_to_1, broadcast);
    else receive_from(0, 0, WORLD), broadcast();
}

static void send_synchronously(void) { MPI_Ssend(NULL, 0, MPI_INT, 1, 1, WORLD); }

CASE(synchronous) {
    if (rank == 0) write_twice(send_to_1, send_synchronously);
    else receive_from(0, 0, WORLD), receive_from(0, 1, WORLD);
}

/* The gaps of a datatype are free, and so is reading what is being sent. */
CASE(pending) {
    static volatile int grid[8][8];
    MPI_Datatype column;
    MPI_Request requests[2];
    MPI_Type_vector(8, 1, 8, MPI_INT, &column), MPI_Type_commit(&column);
    MPI_Irecv((int *)&grid[0][0], 1, column, 1 - rank, 0, WORLD, &requests[0]); /* <pending */
    MPI_Isend((int *)&grid[0][7], 1, column, 1 - rank, 0, WORLD, &requests[1]);
    grid[3][1] = grid[3][7];
    if (RACY && rank == 0) x = grid[3][0]; /* pending> */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    grid[3][7] = grid[3][0];
    MPI_Type_free(&column);
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    for (int i = 0; i < *count; i++) ((int *)inout)[i] += ((int *)in)[i];
}

CASE(reduction) {
    MPI_Op op;
    MPI_Request request;
    MPI_Op_create(add, 1, &op);
    MPI_Iallreduce(data, data + 100, 100, MPI_INT, op, WORLD, &request); /* <reduction */
    if (RACY && rank == 0) data[99] = 0; /* reduction> */
    data[200] = 1;
    MPI_Wait(&request, IGNORE);
    data[99] = data[100];
    MPI_Op_free(&op);
}
