// An error handler throws through the tracer, and a template makes the next call.
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

namespace solver {
template <typename T> [[gnu::noinline]] T total(T value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return value;
}
}

static void raise(MPI_Comm *, int *, ...) { throw std::runtime_error("caught"); }

int main() {
    MPI_Errhandler handler;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(raise, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&handler, 1, MPI_BYTE, 99, 0, MPI_COMM_WORLD);
    } catch (const std::exception &error) {
        std::printf("%s %d\n", error.what(), solver::total(1));
    }
    MPI_Finalize();
}
