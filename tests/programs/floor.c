/* The least that a tracer whose log survives a kill can do with plain timestamps: two readings of
 * the cycle counter per call, through a shared mapping into a file in the working folder. */
#include <fcntl.h>
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

enum { BYTES = 1 << 16, WORDS = BYTES / 8 };
static uint64_t *block;
static int used, log_file;

static inline void stamp(void) {
    block[used++] = __rdtsc();
    if (used == WORDS) {
        if (write(log_file, block, BYTES) != BYTES) abort();
        used = 0;
    }
}

#define TIMED(call) stamp(); int code = call; stamp(); return code

int MPI_Init(int *argc, char ***argv) {
    char open_name[] = "XXXXXX.open", log_name[] = "XXXXXX.floor";
    int open_file = mkstemps(open_name, 5);
    log_file = mkstemps(log_name, 6);
    if (posix_fallocate(open_file, 0, BYTES)) abort();
    block = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, open_file, 0);
    return PMPI_Init(argc, argv);
}

int MPI_Irecv(void *buf, int n, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request) {
    TIMED(PMPI_Irecv(buf, n, type, from, tag, comm, request));
}

int MPI_Send(const void *buf, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    TIMED(PMPI_Send(buf, n, type, to, tag, comm));
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) { TIMED(PMPI_Wait(request, status)); }

int MPI_Isend(const void *buf, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    TIMED(PMPI_Isend(buf, n, type, to, tag, comm, request));
}

int MPI_Waitall(int n, MPI_Request *requests, MPI_Status *statuses) { TIMED(PMPI_Waitall(n, requests, statuses)); }
