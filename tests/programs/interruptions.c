/* Spins for two seconds, 20 frames deep, and prints the share of that time in which it did not run. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static long now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static __attribute__((noipa)) double spin(int depth) {
    volatile double share = depth > 0 ? spin(depth - 1) : 0;
    long start = now_ns(), lost = 0;
    for (long last = start, now; depth == 0 && (now = now_ns()) < start + 2000000000; last = now)
        if (now - last > 500) lost += now - last;
    return share + lost / 2e9;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    printf("%f\n", spin(20));
    MPI_Finalize();
    return 0;
}
