/* Small programs whose calls and messages are known in closed form. */
#include "cases.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Round k sends 1 + k % 251 bytes to the next rank. */
static long go_round(int first, int last) {
    long sum = 0;
    for (int round = first; round < last; round++) {
        MPI_Request request;
        data[0] = round % 100;
        MPI_Irecv(data + 100, 251, MPI_BYTE, (rank + size - 1) % size, 3, WORLD, &request);
        MPI_Send(data, 1 + round % 251, MPI_BYTE, (rank + 1) % size, 3, WORLD); /* ring send */
        MPI_Wait(&request, IGNORE);
        sum += (char)data[100];
    }
    return sum;
}

CASE(ring) { printf("rank %d got %ld\n", rank, go_round(0, atoi(arguments[2]))); }

CASE(memory) {
    struct rusage usage;
    go_round(0, atoi(arguments[2]));
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

/* Rank 1 ends as its second argument says, while rank 0 waits for it. */
CASE(die) {
    go_round(0, 20000);
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 77, WORLD, IGNORE);
    usleep(300000);
    if (!strcmp(arguments[2], "kill")) raise(SIGKILL);
    MPI_Abort(WORLD, 9);
    pause(); /* MPICH 5 returns, and is killed a moment later. */
}

CASE(hang) {
    go_round(0, atoi(arguments[2]));
    printf("%d %d\n", getpid(), getppid());
    fflush(stdout);
    MPI_Recv(data, 1, MPI_INT, (rank + 1) % size, 77, WORLD, IGNORE); /* hangs */
}

CASE(echo) {
    char line[64];
    if (rank == 0 && fgets(line, sizeof line, stdin)) printf("read %s", line);
    MPI_Finalize();
    exit(7);
}

CASE(children) {
    int status, count;
    go_round(0, 5);
    assert(system("true") == 0);
    for (int calls_mpi = 0; calls_mpi <= atoi(arguments[2]); calls_mpi++) {
        if (fork() == 0) {
            MPI_Datatype type;
            if (calls_mpi) MPI_Type_contiguous(2, MPI_INT, &type), MPI_Type_size(type, &count), _exit(0);
            exit(0);
        }
        assert(wait(&status) > 0 && status == 0);
    }
    printf("rank %d got %ld\n", rank, go_round(5, 10));
}

CASE(waitsome) {
    MPI_Request requests[8];
    int count, indices[8], flag = 0;
    MPI_Status statuses[8];
    if (rank > 0) {
        MPI_Send(data, rank, MPI_INT, 0, 1, WORLD);
        return;
    }
    for (int i = 0; i < 8; i++) {
        requests[i] = MPI_REQUEST_NULL;
        if (i == 3 || i == 6) MPI_Irecv(data + 8 * i, 8, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[i]);
        if (i == 0 || i == 4 || i == 7) MPI_Irecv(data + 8 * i, 8, MPI_INT, 1, 2, WORLD, &requests[i]);
    }
    while (MPI_Request_get_status(requests[6], &flag, IGNORE), !flag) sched_yield();
    MPI_Waitsome(8, requests, &count, indices, statuses);
    assert(count == 2);
    printf("%d %d\n", statuses[0].MPI_SOURCE, statuses[1].MPI_SOURCE);
    for (int i = 0; i < 8; i++)
        if (requests[i] != MPI_REQUEST_NULL) MPI_Cancel(&requests[i]), MPI_Wait(&requests[i], IGNORE);
    MPI_Waitsome(8, requests, &count, indices, statuses);
}

/* The same calls from the same lines, while their handles are freed and come back as others. */
CASE(reused_handles) {
    for (int round = 1; round <= 6; round++) {
        MPI_Comm comm;
        MPI_Datatype type;
        int me;
        MPI_Comm_split(WORLD, 0, round % 2 ? rank : -rank, &comm);
        MPI_Comm_rank(comm, &me);
        MPI_Type_contiguous(round, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int again = 0; again < 3; again++) {
            if (me == 0) MPI_Send(data, 1, type, 1, 0, comm);
            else MPI_Recv(data, 1, type, 0, 0, comm, IGNORE);
        }
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
    }
}

/* Rank 0 sends 8, 12, 16, 0, 20 and 24 bytes with one tag, and 28 bytes that nobody receives. */
CASE(errors) {
    MPI_Request request;
    MPI_Status status;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) {
        assert(MPI_Send(data, 1, MPI_DATATYPE_NULL, 1, 0, WORLD));
        assert(MPI_Send(data, 1, MPI_INT, 99, 0, WORLD));
        assert(MPI_Send(data, -1, MPI_INT, 1, 0, WORLD));
        int ints[] = {2, 3, 4, 0, 5, 6};
        for (int i = 0; i < 6; i++) MPI_Send(data, ints[i], MPI_INT, 1, 0, WORLD);
#if MPICH_NUMVERSION < 40100000 && !defined(MPI_ABI_VERSION) /* At the end, MPICH 5 may hang on it, and MVAPICH fails. */
        MPI_Send(data, 7, MPI_INT, 1, 1, WORLD);
#endif
    } else {
        assert(MPI_Recv(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD, IGNORE));
        assert(MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE));
        MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, &request);
        assert(MPI_Wait(&request, IGNORE));
        MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, &request);
        assert(MPI_Waitsome(1, &request, data + 50, data + 51, &status));
        MPI_Recv(data, 9, MPI_INT, 0, 0, WORLD, IGNORE);
        MPI_Irecv(data + 100, 9, MPI_INT, 0, 0, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Recv(data, 9, MPI_INT, 0, 0, WORLD, IGNORE);
    }
    MPI_Barrier(WORLD);
}

static int on_delete(MPI_Comm comm, int key, void *value, void *extra) {
    MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD); /* destructor */
    return MPI_SUCCESS;
}

static jmp_buf escape;
static void on_error(MPI_Comm *comm, int *code, ...) { longjmp(escape, 1); }

CASE(callbacks) {
    int key;
    MPI_Errhandler handler;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(escape)) MPI_Ssend(data, 1, MPI_INT, 99, 0, WORLD);
    go_round(0, 3);
}

/* Traps, errno, and descriptors that the program takes over must all stay the program's. */
CASE(hostile) {
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_INEXACT);
    for (int i = 0; i < 40000; i++) {
        errno = EDOM;
        MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        assert(errno == EDOM);
    }
    fedisableexcept(FE_ALL_EXCEPT);
    int mine = open("mine", O_CREAT | O_WRONLY, 0644);
    for (int taken = 200; taken < 210; taken++) dup2(mine, taken);
    printf("rank %d got %ld\n", rank, go_round(0, 20000));
    assert(lseek(mine, 0, SEEK_END) == 0);
}

CASE(size_limit) {
    struct rlimit limit = {200000, 200000};
    setrlimit(RLIMIT_FSIZE, &limit);
    printf("rank %d got %ld\n", rank, go_round(0, 40000));
}

/* Far more requests in one call than fit a record, or a block, completed long after their posting. */
CASE(many_requests) {
    enum { COUNT = 20000 };
    static MPI_Request requests[COUNT];
    static MPI_Status statuses[COUNT];
    for (int i = 0; i < COUNT; i++) {
        if (rank == 0) MPI_Isend(data, 1 + i % 3, MPI_BYTE, 1, i, WORLD, &requests[i]);
        else MPI_Irecv(data + i, 3, MPI_BYTE, 0, MPI_ANY_TAG, WORLD, &requests[i]);
    }
    MPI_Waitall(COUNT, requests, statuses);
}

/* A receive that is posted first takes the message that is sent last. */
CASE(early_receive) {
    MPI_Request request;
    MPI_Irecv(data + 999, 1, MPI_INT, (rank + size - 1) % size, 9, WORLD, &request);
    go_round(0, atoi(arguments[2]));
    MPI_Send(data, 1, MPI_INT, (rank + 1) % size, 9, WORLD);
    MPI_Wait(&request, IGNORE);
}

/* Each round makes and frees a communicator too. */
CASE(churn) {
    for (int round = 0; round < atoi(arguments[2]); round++) {
        MPI_Comm copy;
        MPI_Comm_dup(WORLD, &copy), MPI_Comm_free(&copy);
        go_round(0, 100);
    }
}
