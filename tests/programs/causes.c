/* Faults whose cause lies between the MPI calls. A comment marks each line that a finding must name. */
#include "cases.h"
#include <fcntl.h>

#define APART __attribute__((noipa)) static

static volatile double x = 1;

APART void even(void) {
    for (int i = 0; i < 6000000; i++) x = x * 0.999 + 1;
}

APART void uneven(int rounds) {
    for (int i = 0; i < rounds; i++) x = x * 0.998 + 1; // the uneven line
}

APART int sum(int value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD); // the wrapped call
    return value;
}

CASE(wrapped) {
    for (int step = 0; step < 40; step++) {
        sum(step);
        even();
        uneven(rank ? 5000000 : 500000);
        sum(step); // the second use
    }
}

APART void save(void) {
    int file = open("state.bin", O_WRONLY | O_CREAT, 0600);
    for (int block = 0; block < 200; block++) assert(pwrite(file, data, sizeof data, 0) > 0);
    assert(fsync(file) == 0 && close(file) == 0);
}

CASE(checkpoints) {
    for (int step = 0; step < 20; step++) {
        uneven(100000);
        if (rank == 0) save();
        sum(step);
    }
}
