/* A program that includes this defines its cases with CASE(name), and runs the one that its first
 * argument names between MPI_Init_thread and MPI_Finalize. */
#define _GNU_SOURCE
#include <assert.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, size, data[1 << 16];
static char **arguments;
static struct { const char *name; void (*run)(void); } cases[64];
static int case_count;

#define CASE(id) \
    static void id(void); \
    __attribute__((constructor)) static void add_##id(void) { cases[case_count].name = #id, cases[case_count++].run = id; } \
    static void id(void)

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_FUNNELED
#endif

int main(int argc, char **argv) {
    int provided, index = 0;
    MPI_Init_thread(&argc, &argv, THREAD_LEVEL, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    arguments = argv;
    while (strcmp(cases[index].name, argv[1])) assert(++index < case_count);
    cases[index].run();
    MPI_Finalize();
    return 0;
}
