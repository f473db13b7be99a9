/* Opens the MPI library itself, and calls it through its own handle, as MPI.jl once did. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv) {
    void *mpi = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    ((int (*)(void *, void *))dlsym(mpi, "MPI_Init"))(NULL, NULL);
    return ((int (*)(void))dlsym(mpi, "MPI_Finalize"))();
}
