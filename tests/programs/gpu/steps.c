/* Programs for the stand-in GPU, on two ranks. */
#include "../cases.h"
#include "stand_in.h"
#include <signal.h>

enum { STEPS = 25 };
#define COLLIDE "_Z7collidePfi"

static double collide_ms(void) { return rank == 1 ? 20 : 1; }

static void reduce(void) { MPI_Allreduce(MPI_IN_PLACE, data, 1, MPI_INT, MPI_SUM, WORLD); }

__attribute__((constructor)) static void before_mpi(void) {
    if (getenv("START_EARLY")) gpu_start(), gpu_launch(7, "warm_up", 1), gpu_wait(7);
}

static void start(void) {
    if (!getenv("START_EARLY")) setenv("STAND_IN_GPU", rank ? "171" : "205", 0), gpu_start();
    MPI_Barrier(WORLD);
}

CASE(streams) {
    start();
    for (int step = 0; step < STEPS; step++) {
        gpu_launch(7, COLLIDE, collide_ms()); /* the slow launch */
        gpu_launch(9, "halo", 0.5);
        gpu_follow(9, 7), gpu_copy(9, TO_HOST, 100000);
        gpu_wait(9), reduce();
    }
    gpu_copy(7, BETWEEN_GPUS, 3000), gpu_copy(7, FILL, 2000), gpu_wait(7);
}

CASE(graph) {
    start();
    for (int step = 0; step < STEPS; step++) {
        gpu_launch_graph(7, 3, (const char *[]){"stream_out", COLLIDE, "halo"}, (double[]){2, collide_ms(), 2}); /* the graph */
        gpu_wait(7), reduce();
    }
}

CASE(hotter) {
    start();
    for (int step = 0; step < STEPS; step++) {
        gpu_launch(7, "even", 30), gpu_launch(7, COLLIDE, collide_ms()); /* beside a hotter one */
        gpu_wait(7), reduce();
    }
}

CASE(nccl) {
    start();
    for (int step = 0; step < STEPS; step++) {
        gpu_launch(7, COLLIDE, collide_ms()); /* before NCCL */
        gpu_follow(9, 7), gpu_allreduce(9, rank), gpu_wait(9);
    }
}

static __attribute__((noinline)) void sort_on_host(double ms) {
    for (double end = MPI_Wtime() + ms / 1e3; MPI_Wtime() < end;)
        for (volatile int i = 0; i < 20000; i++) {}
}

CASE(host_bound) {
    start();
    for (int step = 0; step < STEPS; step++) {
        sort_on_host(15);
        gpu_launch(7, COLLIDE, 5), gpu_wait(7), reduce();
    }
}

CASE(overlapped) {
    start();
    for (int step = 0; step < STEPS; step++) gpu_launch(7, COLLIDE, 20), sort_on_host(5), gpu_wait(7), reduce();
}

CASE(killed) {
    start();
    gpu_launch(7, COLLIDE, 1), gpu_wait(7), usleep(1500000);
    reduce(), raise(SIGKILL);
}

CASE(launches) {
    start();
    double begun = MPI_Wtime();
    for (int i = 0; i < 200000; i++) gpu_launch(7, "empty", 0);
    gpu_wait(7), printf("%.0f\n", (MPI_Wtime() - begun) / 200000 * 1e9);
}
