// Prints the median seconds of CUB's radix sort over the leading 1 to 8 bits, and then over all 32,
// and last of CUDA's copy.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>
#include <random>
#include <vector>

static void check(cudaError_t status) {
    if (status) fprintf(stderr, "%s\n", cudaGetErrorString(status)), exit(1);
}

template <class Work> static void print_median(int turns, Work work) {
    cudaEvent_t start, end;
    check(cudaEventCreate(&start)), check(cudaEventCreate(&end));
    std::vector<float> times_ms(turns);
    for (float &ms : times_ms) {
        check(cudaEventRecord(start)), work(), check(cudaEventRecord(end));
        check(cudaEventSynchronize(end)), check(cudaEventElapsedTime(&ms, start, end));
    }
    std::sort(times_ms.begin(), times_ms.end());
    printf("%g\n", times_ms[turns / 2] / 1e3);
}

int main(int, char **arguments) {
    int length = atoi(arguments[1]), columns = atoi(arguments[2]), turns = atoi(arguments[3]);
    std::vector<unsigned> keys(length);
    std::generate(keys.begin(), keys.end(), std::mt19937(1));
    unsigned *from[2], *to[2];
    for (int column = 0; column < 2; column++) {
        check(cudaMalloc(&from[column], 4ul * length)), check(cudaMalloc(&to[column], 4ul * length));
        check(cudaMemcpy(from[column], keys.data(), 4ul * length, cudaMemcpyHostToDevice));
    }
    for (int bits : {1, 2, 3, 4, 5, 6, 7, 8, 32}) {
        void *spare = nullptr;
        size_t bytes = 0;
        auto sort = [&] {
            using Sort = cub::DeviceRadixSort;
            check(columns == 1 ? Sort::SortKeys(spare, bytes, from[0], to[0], length, 32 - bits, 32)
                               : Sort::SortPairs(spare, bytes, from[0], to[0], from[1], to[1], length, 32 - bits, 32));
        };
        sort(), check(cudaMalloc(&spare, bytes));
        print_median(turns, sort), check(cudaFree(spare));
    }
    print_median(turns, [&] {
        for (int column = 0; column < columns; column++) check(cudaMemcpyAsync(to[column], from[column], 4ul * length, cudaMemcpyDefault));
    });
}
