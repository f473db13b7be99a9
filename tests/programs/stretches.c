/* Two ranks that leave something open at every moment: a region, a receive for the end of the run, one for
 * the next round, and persistent requests. Arguments: the stages, and the rounds in each. After a stage it
 * says so, and waits for a file with the stage's number. */
#include <mpi.h>
#include <rankscope.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
enum { TAGS = 30000, PERSISTENT, LAST };

int main(int argc, char **argv) {
    int rank, stages = atoi(argv[1]), rounds = atoi(argv[2]), in[2][4], out[4] = {0}, other[3], sum;
    MPI_Request last, next[2], persistent[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    rankscope_begin("run");
    MPI_Irecv(other, 2, MPI_INT, MPI_ANY_SOURCE, LAST, WORLD, &last);
    MPI_Recv_init(other + 2, 1, MPI_INT, !rank, PERSISTENT, WORLD, persistent);
    MPI_Send_init(out, 1, MPI_INT, !rank, PERSISTENT, WORLD, persistent + 1);
    MPI_Irecv(in[0], 4, MPI_INT, !rank, 0, WORLD, next);
    for (int round = 0; round < stages * rounds; round++) {
        if (round + 1 < stages * rounds)
            MPI_Irecv(in[~round & 1], 4, MPI_INT, !rank, (round + 1) % TAGS, WORLD, next + (~round & 1));
        MPI_Send(out, round % 5, MPI_INT, !rank, round % TAGS, WORLD);
        MPI_Wait(next + (round & 1), MPI_STATUS_IGNORE);
        MPI_Startall(2, persistent);
        MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE);
        if ((round + 1) % 100 == 0) MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        if ((round + 1) % rounds == 0) {
            char name[16];
            sprintf(name, "%d", round / rounds);
            printf("stage %s\n", name), fflush(stdout);
            while (access(name, F_OK)) usleep(20000);
        }
    }
    MPI_Send(out, 2, MPI_INT, !rank, LAST, WORLD);
    MPI_Wait(&last, MPI_STATUS_IGNORE);
    MPI_Request_free(persistent), MPI_Request_free(persistent + 1);
    rankscope_end("run");
    return MPI_Finalize();
}
