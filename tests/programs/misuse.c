/* Misuses of MPI, and legal programs that look like them, on two or three ranks. A comment names each
 * line that a test expects. */
#include "cases.h"
#include <pthread.h>
#include <stddef.h>

static double reals[64];

static MPI_Datatype committed(MPI_Datatype type) { return MPI_Type_commit(&type), type; }

/* `before` integers, and then one of `last`. */
static MPI_Datatype record(int before, MPI_Datatype last) {
    MPI_Datatype type, ints;
    MPI_Type_vector(before, 1, 2, MPI_INT, &ints);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 56}, (MPI_Datatype[]){ints, last}, &type);
    return MPI_Type_free(&ints), committed(type);
}

static void pass(int sent, MPI_Datatype as, int room, MPI_Datatype into) {
    if (rank == 0) MPI_Send(data, sent, as, 1, 0, WORLD); /* send */
    if (rank == 1) MPI_Recv(data, room, into, 0, 0, WORLD, IGNORE); /* receive */
}

static MPI_Datatype column(void) {
    MPI_Datatype type;
    return MPI_Type_vector(8, 1, 8, MPI_INT, &type), committed(type);
}

static MPI_Win window(int **memory) {
    MPI_Win win;
    MPI_Win_allocate(64 * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, memory, &win); /* window */
    memset(*memory, 0, 64 * sizeof(int));
    return MPI_Barrier(WORLD), win;
}

/* Errors that MPI lets pass. */
CASE(silent) {
    MPI_Request request;
    MPI_Message message;
    for (int i = 0; i < 5; i++) pass(2, MPI_INT, 1, MPI_DOUBLE);
    MPI_Datatype type = record(3, rank ? MPI_FLOAT : MPI_INT);
    if (rank == 0) MPI_Send_init(data, 2, type, 1, 0, WORLD, &request); /* persistent */
    if (rank == 0) MPI_Start(&request), MPI_Wait(&request, IGNORE), MPI_Request_free(&request);
    if (rank == 1) MPI_Mprobe(0, 0, WORLD, &message, IGNORE); /* probe */
    if (rank == 1) MPI_Mrecv(data, 2, type, &message, IGNORE);
    MPI_Type_free(&type), MPI_Barrier(WORLD); /* So that the problems come in this order. */
    MPI_Bcast(data, 1, rank ? MPI_FLOAT : MPI_INT, 0, WORLD); /* broadcast */
    MPI_Barrier(WORLD);
    int ones[] = {1, 1}, steps[] = {0, 1};
    type = rank ? MPI_FLOAT : MPI_INT;
    MPI_Alltoallv(data, ones, steps, type, reals, ones, steps, type, WORLD); /* exchange */
    MPI_Allreduce(data, reals, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD); /* operator */
    MPI_Allreduce(rank ? MPI_IN_PLACE : data, reals, 1, MPI_INT, MPI_SUM, WORLD); /* in place */
    MPI_Gatherv(data, 1, MPI_INT, reals, (int[]){1, 3}, steps, MPI_INT, 0, WORLD); /* counts */
}

static void add(void *in, void *out, int *count, MPI_Datatype *type) {}
static void multiply(void *in, void *out, int *count, MPI_Datatype *type) { *(int *)out *= *(int *)in; }

CASE(own_operators) {
    MPI_Op op;
    MPI_Op_create(rank ? add : multiply, 1, &op);
    MPI_Allreduce(data, reals, 1, MPI_INT, op, WORLD); /* own operator */
    MPI_Op_free(&op);
}

CASE(legal) {
    int *memory, position = 0, got;
    MPI_Datatype strided = column(), mixed = record(3, MPI_DOUBLE), pair;
    MPI_Request requests[4];
    pass(1, strided, 8, MPI_INT), pass(3, MPI_INT, 1, strided), pass(2, MPI_INT, 1, mixed);
    pass(0, MPI_INT, 1, MPI_DOUBLE), pass(8, MPI_BYTE, 1, MPI_DOUBLE), pass(1, mixed, 99, MPI_PACKED);
    MPI_Pack(data, 2, MPI_INT, reals, sizeof reals, &position, WORLD), pass(position, MPI_PACKED, 2, MPI_INT);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &pair);
    pair = committed(pair), pass(2, pair, 2, MPI_DOUBLE_INT), pass(1, MPI_2INT, 2, MPI_INT);
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Reduce(rank ? data : MPI_IN_PLACE, rank ? NULL : data, 1, MPI_INT, MPI_SUM, 0, WORLD);
    MPI_Gather(data, 1, strided, rank ? NULL : data + 64, rank ? -1 : 8, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
    MPI_Bcast(data, rank ? 8 : 1, rank ? MPI_INT : strided, 0, WORLD);
    /* Halos that interleave, and two sends of one buffer. */
    for (int i = 0; i < 2; i++) MPI_Irecv(data + i, 1, strided, 1 - rank, i, WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Isend(data + 2, 1, strided, 1 - rank, i, WORLD, &requests[2 + i]);
    data[3]++;
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);

    MPI_Win win = window(&memory);
    MPI_Win_fence(0, win);
    MPI_Accumulate(data, 4, MPI_INT, 0, 0, 4, MPI_INT, MPI_SUM, win);
    MPI_Put(data, 8, MPI_INT, 0, 4 + rank, 1, strided, win);
    MPI_Win_fence(0, win);
    got = memory[4];
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win), MPI_Put(&got, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_Win_unlock(0, win);
    MPI_Barrier(WORLD);
    /* An atomic flag hands the data over. */
    MPI_Win_lock_all(0, win);
    if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 9, 1, MPI_INT, win), MPI_Win_flush(1, win);
    if (rank == 0) got = 1, MPI_Accumulate(&got, 1, MPI_INT, 1, 63, 1, MPI_INT, MPI_REPLACE, win);
    else for (got = 0; !got;) MPI_Fetch_and_op(NULL, &got, MPI_INT, 1, 63, MPI_NO_OP, win), MPI_Win_flush(1, win);
    if (rank == 1) MPI_Win_sync(win), data[0] = memory[9];
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
    MPI_Type_free(&strided), MPI_Type_free(&mixed), MPI_Type_free(&pair);
}

/* More that is legal, on windows and with matched probes. */
CASE(legal_too) {
    int *memory, got = 1;
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Datatype wide;
    MPI_Type_vector(2, 1, 2, MPI_LONG_DOUBLE, &wide), wide = committed(wide), pass(1, wide, 1, wide), MPI_Type_free(&wide);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, IGNORE), MPI_Imrecv(data, 4, MPI_INT, &message, &requests[0]);
    MPI_Irecv(data, 4, MPI_INT, 1 - rank, 0, WORLD, &requests[1]), MPI_Send(reals, 4, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    MPI_Win win = window(&memory);
    MPI_Win_lock_all(0, win);
    /* Short messages leave the end of their buffer alone. */
    if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 20, 1, MPI_INT, win), MPI_Send(data, 2, MPI_INT, 1, 0, WORLD), MPI_Send(data, 2, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(memory, 32, MPI_INT, 0, 0, WORLD, IGNORE), MPI_Irecv(memory, 32, MPI_INT, 0, 0, WORLD, requests), MPI_Wait(requests, IGNORE);
    /* A flag may be set after its read has begun, and after a flush of another target. */
    for (int flag = 62; flag < 64; flag++) {
        if (rank == 0) usleep(20000), MPI_Put(data, 1, MPI_INT, 0, flag - 20, 1, MPI_INT, win), MPI_Win_flush(0, win);
        if (rank == 0) MPI_Accumulate(&got, 1, MPI_INT, 0, flag, 1, MPI_INT, MPI_REPLACE, win), MPI_Win_flush(0, win);
        else for (got = 0; !got;) {
            if (flag == 62) MPI_Fetch_and_op(NULL, &got, MPI_INT, 0, flag, MPI_NO_OP, win), MPI_Win_flush(1, win), MPI_Win_flush(0, win);
            else MPI_Rget_accumulate(NULL, 0, MPI_INT, &got, 1, MPI_INT, 0, flag, 1, MPI_INT, MPI_NO_OP, win, requests), MPI_Wait(requests, IGNORE);
        }
        if (rank == 1) MPI_Get(data, 1, MPI_INT, 0, flag - 20, 1, MPI_INT, win), MPI_Win_flush(0, win);
    }
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
}

/* With errors returned, one run shows them all. */
CASE(invalid) {
    MPI_Datatype type;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int i = 0; rank && i < 2; i++) MPI_Recv(data, 1, MPI_INT, 0, i, WORLD, IGNORE);
    if (rank) return;
    for (int i = 0; i < 3; i++) MPI_Send(data, 1, MPI_INT, size, 0, WORLD); /* rank */
    for (int i = 0; i < 3; i++) MPI_Send(data, 1, MPI_INT, 1, i < 2 ? i : -5, WORLD); /* tag */
    MPI_Recv(data, -1, MPI_INT, 1, 0, WORLD, IGNORE); /* count */
    MPI_Send(NULL, 1, MPI_INT, 1, 0, WORLD); /* buffer */
    MPI_Barrier(MPI_COMM_NULL); /* communicator */
    MPI_Type_contiguous(2, MPI_INT, &type); /* made */
    MPI_Send(data, 1, type, 1, 0, WORLD); /* uncommitted */
    MPI_Type_free(&type);
    MPI_Allreduce(data, reals, 1, MPI_INT, MPI_OP_NULL, MPI_COMM_SELF); /* null operator */
    MPI_Bcast(data, 1, MPI_INT, 1, MPI_COMM_SELF); /* root */
    MPI_Comm_split(MPI_COMM_SELF, -7, 0, &comm); /* color */
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
}

/* These end the job. */
CASE(too_long) { pass(100, MPI_INT, 10, MPI_INT), MPI_Barrier(WORLD); }

CASE(too_long_for_any) {
    if (rank == 0) MPI_Send(data, 100, MPI_INT, 1, 0, WORLD); /* long send */
    if (rank == 1) MPI_Recv(data, 10, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* wildcard */
    MPI_Barrier(WORLD);
}

CASE(freed) {
    MPI_Comm comm, stale;
    MPI_Comm_dup(WORLD, &comm), stale = comm;
    MPI_Comm_free(&comm); /* free */
    if (rank == 1) MPI_Send(data, 1, MPI_INT, 0, 0, stale); /* stale */
    MPI_Barrier(WORLD);
}

CASE(too_late) {
    MPI_Finalize();
    if (rank == 0) MPI_Comm_size(WORLD, &size); /* after the end */
    exit(0);
}

__attribute__((constructor)) static void too_early(void) {
    if (getenv("TOO_EARLY")) MPI_Comm_rank(WORLD, &rank); /* before the start */
}

CASE(no_epoch) {
    int *memory;
    MPI_Win win = window(&memory);
    MPI_Win_set_name(win, "halo");
    if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, win); /* no epoch */
    MPI_Barrier(WORLD), MPI_Win_free(&win);
}

CASE(beyond_window) {
    int *memory;
    MPI_Win win = window(&memory);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Get(data, 2, MPI_INT, 1, 63, 2, MPI_INT, win); /* beyond */
    MPI_Win_fence(0, win), MPI_Win_free(&win);
}

static void *call_from_thread(void *unused) {
    return MPI_Barrier(MPI_COMM_SELF), NULL; /* other thread */
}

CASE(funneled) {
    pthread_t thread;
    pthread_create(&thread, NULL, call_from_thread, NULL), pthread_join(thread, NULL);
}

CASE(leaks) {
    MPI_Comm kept;
    MPI_Group group;
    MPI_Datatype type;
    MPI_Comm_dup(WORLD, &kept); /* kept */
    for (int i = 0; i < 40; i++) MPI_Type_contiguous(i + 1, MPI_INT, &type); /* set-up */
    for (int i = 0; i < 100; i++) {
        MPI_Comm_group(WORLD, &group); /* leak */
        MPI_Comm_group(WORLD, &group), MPI_Group_free(&group);
        MPI_Barrier(WORLD);
    }
}

/* Neither a leak nor a hang: a benchmark of reads, then a set-up and a pause. */
CASE(patient) {
    int *memory;
    MPI_Comm comm;
    MPI_Win win = window(&memory);
    MPI_Win_lock_all(0, win);
    for (double start = MPI_Wtime(); rank == 0 && MPI_Wtime() < start + 2;) MPI_Get(data, 64, MPI_INT, 0, 0, 64, MPI_INT, win), MPI_Win_flush(0, win);
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
    for (int i = 0; i < 40; i++) MPI_Comm_dup(MPI_COMM_SELF, &comm);
    usleep(700000);
}

CASE(exhausts) {
    MPI_Comm comm;
    for (int i = 0; i < 70000; i++) MPI_Comm_dup(MPI_COMM_SELF, &comm); /* exhausts */
}

/* These need --buffers. */
CASE(buffers) {
    MPI_Request requests[2];
    MPI_Datatype strided = column();
    if (rank == 0) {
        MPI_Isend(data, 64, MPI_INT, 1, 0, WORLD, &requests[0]); /* changed */
        data[63]++; /* change */
        MPI_Wait(&requests[0], IGNORE); /* wait */
        MPI_Send(data, 8, MPI_INT, 1, 1, WORLD), MPI_Send(data, 2, MPI_INT, 1, 2, WORLD);
    } else {
        MPI_Recv(data, 64, MPI_INT, 0, 0, WORLD, IGNORE);
        MPI_Irecv(data, 1, strided, 0, 1, WORLD, &requests[0]); /* column */
        MPI_Irecv(data + 15, 2, MPI_INT, 0, 2, WORLD, &requests[1]); /* crosses it */
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Type_free(&strided);
}

CASE(one_sided) {
    int *memory, got;
    MPI_Win win = window(&memory);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(data, 4, MPI_INT, 1, 0, 4, MPI_INT, win); /* put */
    if (rank == 1) MPI_Get(&got, 1, MPI_INT, 1, 3, 1, MPI_INT, win); /* get */
    if (rank == 1) data[0] = got; /* early */
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 9, 1, MPI_INT, win); /* second put */
    if (rank == 1) data[0] = memory[9] + memory[8]; /* load */
    MPI_Win_fence(0, win), MPI_Win_free(&win);
}

/* These hang. */
CASE(skipped_write) {
    MPI_File file;
    MPI_File_open(WORLD, "skipped.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (rank != 1) MPI_File_write_ordered(file, data, 4, MPI_INT, IGNORE); /* write */
    MPI_Barrier(WORLD), MPI_File_close(&file);
}

CASE(free_order) {
    int *memory;
    MPI_Win wins[] = {window(&memory), window(&memory)};
    MPI_Win_free(&wins[rank % 2]), MPI_Win_free(&wins[1 - rank % 2]); /* free order */
}

CASE(held_lock) {
    int *memory;
    MPI_Win win = window(&memory);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win); /* held */
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win), MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_Win_unlock(0, win);
    MPI_Barrier(WORLD);
}

CASE(no_start) {
    int *memory;
    MPI_Group all, other;
    MPI_Win win = window(&memory);
    MPI_Comm_group(WORLD, &all), MPI_Group_incl(all, 1, (int[]){1}, &other);
    if (rank == 0) MPI_Win_post(other, 0, win), MPI_Win_wait(win); /* exposure */
    MPI_Barrier(WORLD);
}

CASE(spin) {
    int *memory, seen = 0;
    MPI_Win win = window(&memory);
    MPI_Win_lock_all(0, win);
    while (rank == 0 && !seen) MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, 0, MPI_NO_OP, win), MPI_Win_flush_local(0, win); /* spin */
    MPI_Barrier(WORLD);
}

CASE(one_too_many) {
    if (rank == 0) MPI_Allreduce(data, reals, 1, MPI_INT, MPI_SUM, WORLD); /* extra */
    for (int i = 0; i < 5; i++) MPI_Allreduce(data, reals, 1, MPI_INT, MPI_SUM, WORLD); /* loop */
}
