#include <fstream>
#include <iostream>
#include <mpi.h>

std::ofstream closed_at_exit;

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    std::ofstream out("data/ofstream");
    for (int i = 0; i < 20000; i++) out << i << ' ' << i / 3. << '\n';
    out << std::string(100000, 'x') << std::endl;
    closed_at_exit.open("data/closed_at_exit");
    closed_at_exit << "last words";
    std::cout << "a line" << '.' << std::endl;
    MPI_Finalize();
}
