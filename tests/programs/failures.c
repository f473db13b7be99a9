/* Prints what each call that completes requests leaves behind when one of them fails. */
/* With threads, Open MPI 4.1 hangs in such a wait. */
#define THREAD_LEVEL MPI_THREAD_SINGLE
#include "cases.h"

enum { MOST = 70 };
enum Style { WAITALL, TESTALL, WAITSOME, TESTSOME, WAITANY, STYLES };

static int complete(enum Style style, int count, MPI_Request *requests, MPI_Status *statuses) {
    int code, flag = 0, found = 0, indices[MOST];
    if (style == WAITALL) return MPI_Waitall(count, requests, statuses);
    if (style == WAITSOME) return MPI_Waitsome(count, requests, &found, indices, statuses);
    if (style == WAITANY) return MPI_Waitany(count, requests, &found, statuses == MPI_STATUSES_IGNORE ? IGNORE : statuses);
    do code = style == TESTALL ? MPI_Testall(count, requests, &flag, statuses) : MPI_Testsome(count, requests, &found, indices, statuses);
    while (!flag && !found && !code);
    return code;
}

/* The second receive is truncated. `shape` says whether a later one is persistent, null or truncated too,
 * or the last is persistent. */
static void attempt(enum Style style, int count, char shape, MPI_Status *statuses) {
    MPI_Request requests[MOST], kept = MPI_REQUEST_NULL;
    int persistent = shape == 'p' ? 2 : shape == 'l' ? count - 1 : -1;
    for (int i = 0; i < count; i++) {
        int room = i == 1 || (i == 2 && shape == 't') ? 1 : 4;
        if (i == 2 && shape == 'n') requests[i] = MPI_REQUEST_NULL;
        else if (rank == 0) MPI_Send(data, 4, MPI_INT, 1, i, WORLD);
        else if (i == persistent) MPI_Recv_init(data + 4 * i, 4, MPI_INT, 0, i, WORLD, &kept), MPI_Start(&kept), requests[i] = kept;
        else MPI_Irecv(data + 4 * i, room, MPI_INT, 0, i, WORLD, &requests[i]);
    }
    /* Messages arrive in order, so all are there after this one. */
    if (rank == 0) MPI_Send(data, 0, MPI_INT, 1, MOST, WORLD);
    else {
        int class;
        MPI_Recv(data, 0, MPI_INT, 0, MOST, WORLD, IGNORE);
        MPI_Error_class(complete(style, count, requests, statuses), &class);
        printf("style %d, %d requests, shape %c: class %d, open ", style, count, shape, class);
        for (int i = 0; i < count; i++) putchar(requests[i] == MPI_REQUEST_NULL ? '-' : 'o');
        putchar('\n');
        for (int i = 0; i < count; i++) MPI_Wait(&requests[i], IGNORE);
        if (kept != MPI_REQUEST_NULL && requests[persistent] != MPI_REQUEST_NULL) MPI_Request_free(&kept);
    }
    MPI_Barrier(WORLD);
}

/* This one fails while it is waited for. */
static void attempt_late(MPI_Status *statuses) {
    MPI_Request request;
    int class;
    if (rank == 1) MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, &request), MPI_Send(data, 0, MPI_INT, 0, 0, WORLD);
    if (rank == 0) MPI_Recv(data, 0, MPI_INT, 1, 0, WORLD, IGNORE), usleep(100000), MPI_Send(data, 4, MPI_INT, 1, 0, WORLD);
    else MPI_Error_class(MPI_Waitall(1, &request, statuses), &class), printf("late: class %d\n", class);
}

static void attempt_all(MPI_Status *statuses) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    attempt_late(statuses);
    for (enum Style style = 0; style < STYLES; style++)
        for (int count = 4; count <= MOST; count += MOST - 4)
            for (const char *shape = "-pntl"; *shape; shape++) attempt(style, count, *shape, statuses);
}

CASE(without_statuses) { attempt_all(MPI_STATUSES_IGNORE); }

CASE(with_statuses) {
    MPI_Status statuses[MOST];
    /* What MPI does not overwrite must not be believed. */
    memset(statuses, 1, sizeof statuses);
    attempt_all(statuses);
}
