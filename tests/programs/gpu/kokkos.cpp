// Kokkos's kernels and regions.
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <mpi.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
#ifdef OWN_CALLBACK
    Kokkos::Tools::Experimental::set_pop_region_callback([] { std::printf("pop\n"); });
#endif
    Kokkos::initialize(argc, argv);
    long sum = 0;
    for (int step = 0; step < 3; step++) {
        Kokkos::Profiling::pushRegion("step");
        Kokkos::parallel_for("fill", 10, [](int) {});
        Kokkos::parallel_reduce("add", 10, [](int i, long &part) { part += i; }, sum);
        Kokkos::parallel_scan("offsets", 10, [](int, long &, bool) {});
        MPI_Barrier(MPI_COMM_WORLD);
        Kokkos::Profiling::popRegion();
    }
    std::printf("%ld\n", sum);
    Kokkos::finalize();
    return MPI_Finalize();
}
