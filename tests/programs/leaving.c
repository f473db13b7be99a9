/* An error handler leaves calls: by an exception in C++, by longjmp, or with UNSEEN by a jump that
 * passes through no library. A sleep of 50 ms follows each. */
#include "cases.h"

#include <setjmp.h>

#if defined __cplusplus
#define ATTEMPT(level, call) try { call; } catch (int) { usleep(50000); }
#define LEAVE throw 1
#elif defined UNSEEN
static void *escape[2][5];
#define ATTEMPT(level, call) if (target = level, !__builtin_setjmp(escape[level])) call; else usleep(50000)
#define LEAVE __builtin_longjmp(escape[target], 1)
#else
static jmp_buf escape[2];
#define ATTEMPT(level, call) if (target = level, !setjmp(escape[level])) call; else usleep(50000)
#define LEAVE longjmp(escape[target], 1)
#endif

static volatile int target, attempts;

static void on_error(MPI_Comm *comm, int *code, ...) { LEAVE; }

static void refused_send(void) { MPI_Ssend(data, -1, MPI_INT, 1 - rank, 0, WORLD); }

/* It outlives one failure, and is left together with the second. */
static void reduce(void *in, void *inout, int *count, MPI_Datatype *type) {
    ATTEMPT(1, refused_send());
    target = 0;
    refused_send();
}

CASE(leaving) {
    static MPI_Request requests[2];
    MPI_Errhandler handler;
    MPI_Op op;
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    /* The second takes the tracer's short cut. */
    for (attempts = 0; attempts < 2; attempts++) ATTEMPT(0, refused_send());
    MPI_Op_create(reduce, 1, &op);
    ATTEMPT(0, MPI_Reduce_local(data, data + 1, 1, MPI_INT, op));

    /* Every other message is truncated. The first comes 50 ms after rank 1 has asked for it. */
    if (rank == 0) {
        MPI_Recv(data, 0, MPI_INT, 1, 9, WORLD, IGNORE);
        usleep(50000);
        for (int i = 0; i < 6; i++) MPI_Send(data, 2 + i, MPI_INT, 1, i / 2, WORLD);
    } else {
        ATTEMPT(0, MPI_Sendrecv(data, 0, MPI_INT, 0, 9, data + 9, 1, MPI_INT, 0, 0, WORLD, IGNORE));
        MPI_Recv(data, 9, MPI_INT, 0, 0, WORLD, IGNORE);
        MPI_Irecv(data, 1, MPI_INT, 0, 1, WORLD, &requests[0]);
        ATTEMPT(0, MPI_Wait(&requests[0], IGNORE));
        MPI_Recv(data, 9, MPI_INT, 0, 1, WORLD, IGNORE);
        MPI_Irecv(data, 1, MPI_INT, 0, 2, WORLD, &requests[1]);
        ATTEMPT(0, MPI_Waitsome(1, &requests[1], data + 10, data + 11, MPI_STATUSES_IGNORE));
        MPI_Recv(data, 9, MPI_INT, 0, 2, WORLD, IGNORE);
    }
    MPI_Barrier(WORLD);
}
