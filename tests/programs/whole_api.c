/* Collectives, one-sided calls, files, and the calls of MPI 4. Each collective prints
 * "rank function bytes-sent bytes-received", worked out by hand, for 3 ranks. */
#include "cases.h"

#include <stdint.h>

static int other[1 << 16];
static const int counts[] = {1, 2, 3}, places[] = {0, 10, 20};

/* What the standard says is ignored. Open MPI checks some of it all the same. */
#ifdef MPI_ABI_VERSION /* MPICH follows every handle of that ABI, even one that is not significant. */
#define JUNK_TYPE MPI_DATATYPE_NULL
#else
#define JUNK_TYPE ((MPI_Datatype)(intptr_t)0x7777)
#endif
#define JUNK_COUNTS ((int *)8)

#define EXPECT(sent, received) printf("%d MPI_%s %d %d\n", rank, name, sent, received)
#define BOTH(blocking, nonblocking, sent, received, ...) \
    do { \
        MPI_Request request; \
        const char *name = #blocking; \
        MPI_##blocking(__VA_ARGS__), EXPECT(sent, received); \
        name = #nonblocking; \
        MPI_##nonblocking(__VA_ARGS__, &request), EXPECT(sent, received); \
        MPI_Wait(&request, IGNORE); \
    } while (0)

CASE(collectives) {
    int root = rank == 1, own = counts[rank], mine[] = {own, own, own}, bytes[] = {0, 40, 80};
    MPI_Datatype types[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE}, my_types[] = {types[rank], types[rank], types[rank]};
    int type_sizes[] = {1, 4, 8}, type_size = type_sizes[rank];
    BOTH(Barrier, Ibarrier, 0, 0, WORLD);
    BOTH(Bcast, Ibcast, root * 40, !root * 40, data, 5, MPI_DOUBLE, 1, WORLD);
    BOTH(Reduce, Ireduce, 12, root * 12, root ? MPI_IN_PLACE : data, other, 3, MPI_INT, MPI_SUM, 1, WORLD);
    BOTH(Gather, Igather, 8, root * 24, data, 2, MPI_INT, other, root ? 2 : -5, root ? MPI_INT : JUNK_TYPE, 1, WORLD);
    BOTH(Gatherv, Igatherv, 4 * own, root * 24, root ? MPI_IN_PLACE : data, root ? 999 : own, root ? JUNK_TYPE : MPI_INT,
         other, root ? counts : JUNK_COUNTS, places, MPI_INT, 1, WORLD);
    BOTH(Scatter, Iscatter, root * 24, 8, data, 2, root ? MPI_INT : JUNK_TYPE, root ? MPI_IN_PLACE : other, root ? 999 : 2, MPI_INT, 1, WORLD);
    BOTH(Scatterv, Iscatterv, root * 24, 4 * own, data, root ? counts : JUNK_COUNTS, places, MPI_INT, other, own, MPI_INT, 1, WORLD);
    BOTH(Allgather, Iallgather, 8, 24, MPI_IN_PLACE, 999, MPI_DATATYPE_NULL, other, 2, MPI_INT, WORLD);
    BOTH(Allgatherv, Iallgatherv, 4 * own, 24, data, own, MPI_INT, other, counts, places, MPI_INT, WORLD);
    BOTH(Alltoall, Ialltoall, 24, 24, MPI_IN_PLACE, 999, MPI_DATATYPE_NULL, other, 2, MPI_INT, WORLD);
    BOTH(Alltoallv, Ialltoallv, 24, 12 * own, data, counts, places, MPI_INT, other, mine, places, MPI_INT, WORLD);
    BOTH(Alltoallw, Ialltoallw, 33, 3 * own * type_size, data, counts, bytes, types, other, mine, bytes, my_types, WORLD);
    BOTH(Allreduce, Iallreduce, 16, 16, data, other, 4, MPI_INT, MPI_SUM, WORLD);
    BOTH(Scan, Iscan, 8, 8, data, other, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Exscan, Iexscan, 8, 8, data, other, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter, Ireduce_scatter, 24, 4 * own, data, other, counts, MPI_INT, MPI_SUM, WORLD);
    BOTH(Reduce_scatter_block, Ireduce_scatter_block, 24, 8, data, other, 2, MPI_INT, MPI_SUM, WORLD);

    /* A line of three, whose ends have one neighbour; a one-way ring; and a triangle. */
    MPI_Comm line, ring, triangle, half, inter;
    int near = 1 + root, before = (rank + 2) % 3, after = (rank + 1) % 3, twos[] = {2, 2}, one = 1;
    MPI_Aint offsets[] = {0, 40};
    MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &before, &one, 1, &after, &one, MPI_INFO_NULL, 0, &ring);
    MPI_Graph_create(WORLD, 3, (int[]){2, 4, 6}, (int[]){1, 2, 0, 2, 0, 1}, 0, &triangle);
    BOTH(Neighbor_alltoall, Ineighbor_alltoall, 8 * near, 8 * near, data, 2, MPI_INT, other, 2, MPI_INT, line);
    BOTH(Neighbor_allgather, Ineighbor_allgather, 16, 16, data, 2, MPI_INT, other, 2, MPI_INT, triangle);
    BOTH(Neighbor_allgatherv, Ineighbor_allgatherv, 4 * own, 4 * counts[before], data, own, MPI_INT, other, &counts[before], places, MPI_INT, ring);
    BOTH(Neighbor_alltoallv, Ineighbor_alltoallv, 8 * near, 8 * near, data, twos, places, MPI_INT, other, twos, places, MPI_INT, line);
    BOTH(Neighbor_alltoallw, Ineighbor_alltoallw, 2 * type_size, 2 * type_sizes[before], data, twos, offsets, my_types, other, twos, offsets, &types[before], ring);

    /* Ranks 0 and 2 on one side, and rank 1 on the other. Rank 2 is the root. */
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 5, &inter);
    int named = (int[]){MPI_PROC_NULL, 1, MPI_ROOT}[rank];
    BOTH(Bcast, Ibcast, (rank == 2) * 8, root * 8, data, 2, MPI_INT, named, inter);
    BOTH(Gather, Igather, root * 8, (rank == 2) * 8, data, 2, MPI_INT, other, 2, MPI_INT, named, inter);
}

/* The window's ranks are in reverse order. Each rank's target is the next world rank. */
CASE(one_sided) {
    MPI_Comm reversed;
    MPI_Win window;
    MPI_Group world, before, after;
    MPI_Request request;
    int *base, next = (rank + 1) % size, previous = (rank + size - 1) % size, target = size - 1 - next;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(4096, 4, MPI_INFO_NULL, reversed, &base, &window);
    MPI_Win_fence(0, window);
    MPI_Put(data, 1, MPI_INT, target, 0, 1, MPI_INT, window);
    MPI_Get(other, 2, MPI_INT, target, 10, 2, MPI_INT, window);
    MPI_Accumulate(data, 3, MPI_INT, target, 20, 3, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, other, 4, MPI_INT, target, 30, 4, MPI_INT, MPI_NO_OP, window);
    MPI_Fetch_and_op(data, other + 10, MPI_LONG, target, 40, MPI_SUM, window);
    MPI_Compare_and_swap(data, data + 1, other + 20, MPI_INT, target, 50, window);
    MPI_Rget_accumulate(data, 5, MPI_INT, other + 30, 5, MPI_INT, target, 60, 5, MPI_INT, MPI_SUM, window, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Win_flush(target, window);
    MPI_Win_unlock(target, window);
    MPI_Barrier(WORLD);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &previous, &before);
    MPI_Group_incl(world, 1, &next, &after);
    MPI_Win_post(before, 0, window);
    MPI_Win_start(after, 0, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_free(&window);
}

CASE(files) {
    MPI_File file;
    MPI_Request request;
    MPI_File_open(WORLD, "out.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 40 * rank, data, 10, MPI_INT, IGNORE);
    MPI_File_iwrite_at(file, 40 * rank, data, 3, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 40 * size - 16, data, 10, MPI_INT, IGNORE); /* only 16 bytes are left */
    MPI_File_close(&file);
}

/* Each child c sends 1 + c ints to parent 1, and 10 + c ints to parent 0 on the merged communicator. */
CASE(spawn) {
    MPI_Comm parent, inter, merged;
    MPI_Comm_get_parent(&parent);
    inter = parent;
    if (parent == MPI_COMM_NULL) MPI_Comm_spawn(arguments[0], arguments + 1, 2, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(inter, parent != MPI_COMM_NULL, &merged);
    if (parent != MPI_COMM_NULL) {
        MPI_Send(data, 1 + rank, MPI_INT, 1, 0, inter);
        MPI_Send(data, 10 + rank, MPI_INT, 0, 0, merged);
    } else {
        for (int i = 0; i < 2; i++) MPI_Recv(data, 20, MPI_INT, MPI_ANY_SOURCE, 0, rank ? inter : merged, IGNORE);
    }
    MPI_Barrier(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
}

/* Two halves, joined through a port or as an intercommunicator, swap one message. */
CASE(two_programs) {
    MPI_Comm half, inter;
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm_split(WORLD, rank, 0, &half);
    if (strcmp(arguments[2], "port")) {
        MPI_Intercomm_create(half, 0, WORLD, 1 - rank, 5, &inter);
    } else {
        if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
        if (rank == 0) MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &inter);
        else MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter);
    }
    MPI_Sendrecv(data, 1 + rank, MPI_INT, 0, 0, other, 2, MPI_INT, 0, 0, inter, IGNORE);
    MPI_Comm_disconnect(&inter);
    printf("rank %d done\n", rank);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* Rank 0 sends rank 1: 24 and 40 bytes in partitions, twice, started in the other order than the
 * receives; and 4 bytes with the same tag. Both swap 12 bytes. */
CASE(mpi_4) {
    MPI_Request requests[2], plan, swap;
    MPI_Status statuses[2];
    for (int i = 0; i < 2; i++) {
        if (rank == 0) MPI_Psend_init(data, 2, 3 + 2 * i, MPI_INT, 1, 0, WORLD, MPI_INFO_NULL, &requests[i]);
        else MPI_Precv_init(other + 100 * i, 2, 3 + 2 * i, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &requests[i]);
    }
    MPI_Allreduce_init(data, other + 500, 7, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &plan);
    if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 2; i++) MPI_Start(&requests[rank ? i : 1 - i]);
        for (int i = 0; i < 2 && rank == 0; i++) MPI_Pready_range(0, 1, requests[i]);
        MPI_Waitall(2, requests, statuses);
        MPI_Start(&plan);
        MPI_Wait(&plan, IGNORE);
    }
    if (rank == 1) MPI_Recv(other, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    MPI_Isendrecv(data, 3, MPI_INT, 1 - rank, 4, other, 3, MPI_INT, 1 - rank, 4, WORLD, &swap);
    MPI_Wait(&swap, IGNORE);
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
    MPI_Request_free(&plan);
}
#endif

#ifndef OPEN_MPI
/* Counts that do not fit an int. The memory behind them is never touched. */
CASE(large_counts) {
    MPI_Count many = (1L << 32) + 5, each[] = {2, 2};
    MPI_Aint at[] = {0, 2};
    char *huge = calloc(many, 1);
    MPI_Bcast_c(huge, many, MPI_BYTE, 0, MPI_COMM_SELF);
    MPI_Alltoallv_c(data, each, at, MPI_INT, other, each, at, MPI_INT, WORLD);
    if (rank == 0) MPI_Send_c(data, 6, MPI_INT, 1, 0, WORLD);
    else MPI_Recv_c(huge, many, MPI_BYTE, 0, 0, WORLD, IGNORE);
}
#endif
