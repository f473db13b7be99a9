// The stand-in's functions on a real GPU. NCCL starts with CUDA if WITH_NCCL is set.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mpi.h>
#include <nccl.h>
#include <string>
extern "C" {
#include "stand_in.h"
}

#define CHECK(call) do { if (int status = call) fprintf(stderr, "%s: error %d\n", #call, status), exit(1); } while (0)

static __device__ unsigned long now_ns() {
    unsigned long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

#define KERNEL(name) __global__ void name(float *, int us) { for (auto end = now_ns() + 1000ul * us; now_ns() < end;) {} }
KERNEL(collide)
extern "C" {
KERNEL(warm_up) KERNEL(halo) KERNEL(stream_out) KERNEL(even) KERNEL(empty)
}

static cudaStream_t streams[10];
static cudaEvent_t event;
static float *on_device, *on_host;
static ncclComm_t comm;
enum { BYTES = 1 << 20 };

void gpu_start(void) {
    for (int stream : {7, 9}) CHECK(cudaStreamCreateWithFlags(&streams[stream], cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CHECK(cudaMalloc(&on_device, 2 * BYTES));
    CHECK(cudaMallocHost(&on_host, BYTES));
    if (!getenv("WITH_NCCL")) return;
    int rank;
    ncclUniqueId id;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    // NCCL lets two ranks share a GPU only if it takes them for two hosts.
    setenv("NCCL_HOSTID", rank ? "one" : "zero", 1), setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    if (rank == 0) CHECK(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK(ncclCommInitRank(&comm, 2, id, rank));
    gpu_allreduce(9, rank), gpu_wait(9);
}

void gpu_launch(int stream, const char *kernel, double ms) {
    static const std::map<std::string, void (*)(float *, int)> kernels = {
        {"_Z7collidePfi", collide}, {"warm_up", warm_up}, {"halo", halo}, {"stream_out", stream_out}, {"even", even}, {"empty", empty}};
    kernels.at(kernel)<<<1, 32, 0, streams[stream]>>>(on_device, ms * 1000);
    CHECK(cudaGetLastError());
}

void gpu_launch_graph(int stream, int count, const char **kernels, const double *ms) {
    static cudaGraphExec_t ready;
    if (!ready) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(streams[stream], cudaStreamCaptureModeGlobal));
        for (int i = 0; i < count; i++) gpu_launch(stream, kernels[i], ms[i]);
        CHECK(cudaStreamEndCapture(streams[stream], &graph));
        CHECK(cudaGraphInstantiate(&ready, graph));
    }
    CHECK(cudaGraphLaunch(ready, streams[stream]));
}

void gpu_copy(int stream, enum direction direction, size_t bytes) {
    if (direction == FILL) CHECK(cudaMemsetAsync(on_device, 0, bytes, streams[stream]));
    else CHECK(cudaMemcpyAsync(direction == TO_HOST ? on_host : on_device + BYTES / 4, on_device, bytes, cudaMemcpyDefault, streams[stream]));
}

void gpu_follow(int stream, int other) {
    CHECK(cudaEventRecord(event, streams[other]));
    CHECK(cudaStreamWaitEvent(streams[stream], event));
}

void gpu_allreduce(int stream, int) { CHECK(ncclAllReduce(on_device, on_device, 256, ncclFloat, ncclSum, comm, streams[stream])); }

void gpu_wait(int stream) { CHECK(cudaStreamSynchronize(streams[stream])); }
