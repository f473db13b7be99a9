/* NVTX's ranges in each of their forms. It prints what the calls return. */
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *end(void *range) { return nvtxRangeEnd(*(nvtxRangeId_t *)range), NULL; }

int main(void) {
    nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
    nvtxEventAttributes_t registered = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    registered.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxRangePushA("before MPI");
    MPI_Init(NULL, NULL);
    nvtxRangePop();
    for (int step = 0; step < 3; step++) {
        int depth = nvtxRangePushA("step");
        nvtxDomainRangePushEx(domain, &registered), nvtxRangePushW(L"gr\u00f6\u00dfe"), usleep(10000);
        nvtxRangePop(), nvtxDomainRangePop(domain);
        MPI_Barrier(MPI_COMM_WORLD);
        printf("%d %d\n", depth, nvtxRangePop());
    }
    nvtxRangeId_t first = nvtxRangeStartA("first"), second = nvtxRangeStartA("second");
    nvtxRangeEnd(first), usleep(10000);
    pthread_t thread;
    pthread_create(&thread, NULL, end, &second), pthread_join(thread, NULL);
    return MPI_Finalize();
}
