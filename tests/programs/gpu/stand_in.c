/* Stands in for CUDA's driver, CUPTI and NCCL. It fills the structures of NVIDIA's own headers, so a
 * tracer that reads the right values from it has their layouts right.
 *
 * STAND_IN_GPU is the first byte of the GPU's UUID. STAND_IN_FAULT is `taken`, `hangs` or `drops`. */
#include "stand_in.h"
#include <cupti.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#if CUPTI_API_VERSION >= 130000
typedef struct { CUpti_ActivityKernel13 kernel; CUpti_ActivityMemcpy7 copy; CUpti_ActivityMemcpyPtoP5 peer; CUpti_ActivityMemset5 fill; CUpti_ActivityDevice6 device; } Versions;
#else
typedef struct { CUpti_ActivityKernel9 kernel; CUpti_ActivityMemcpy6 copy; CUpti_ActivityMemcpyPtoP4 peer; CUpti_ActivityMemset4 fill; CUpti_ActivityDevice5 device; } Versions;
#endif
#define RECORD(name) __typeof__(((Versions *)0)->name)

enum { LATENCY_NS = 5000, DEVICE = 3, MOST = 1 << 18 };
typedef struct { uint64_t end; char bytes[256]; } Slot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Slot slots[MOST];
static int slot_count, correlation;
static uint64_t free_at[16];
static char kinds[64], functions[CUPTI_DRIVER_TRACE_CBID_SIZE];
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;

static int has_fault(const char *name) { return getenv("STAND_IN_FAULT") && !strcmp(getenv("STAND_IN_FAULT"), name); }

/* Far from the tracer's clocks. */
static uint64_t now(void) {
    struct timespec time;
    return clock_gettime(CLOCK_MONOTONIC, &time), (time.tv_sec + 77777) * 1000000000ULL + time.tv_nsec;
}

static void keep(const void *record, size_t bytes, uint64_t end) {
    pthread_mutex_lock(&lock);
    if (kinds[((CUpti_Activity *)record)->kind] && slot_count < MOST) memcpy(slots[slot_count].bytes, record, bytes), slots[slot_count++].end = end;
    pthread_mutex_unlock(&lock);
}

#define NAMED(function) [CUPTI_DRIVER_TRACE_CBID_##function] = #function
static const char *names[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
    NAMED(cuInit), NAMED(cuLaunchKernel), NAMED(cuGraphLaunch), NAMED(cuMemcpyAsync), NAMED(cuStreamSynchronize), NAMED(cuStreamWaitEvent)};

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data) {
    return has_fault("taken") ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : (callback = function, CUPTI_SUCCESS);
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) { return callback = NULL, CUPTI_SUCCESS; }
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    int is_known = domain == CUPTI_CB_DOMAIN_DRIVER_API && id < CUPTI_DRIVER_TRACE_CBID_SIZE && names[id];
    return is_known ? (*name = names[id], CUPTI_SUCCESS) : CUPTI_ERROR_INVALID_PARAMETER;
}
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return functions[id] = on, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc first, CUpti_BuffersCallbackCompleteFunc second) {
    return request = first, complete = second, CUPTI_SUCCESS;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) { return kinds[kind] = 1, CUPTI_SUCCESS; }
CUptiResult cuptiGetTimestamp(uint64_t *time) { return *time = now(), CUPTI_SUCCESS; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) { return *dropped = has_fault("drops"), CUPTI_SUCCESS; }
CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + sizeof slots->bytes : buffer;
    return next < buffer + valid ? (*record = (CUpti_Activity *)next, CUPTI_SUCCESS) : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    while (has_fault("hangs") && flags == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) pause();
    pthread_mutex_lock(&lock);
    uint8_t *buffer = NULL;
    size_t bytes, used = 0, most;
    int left = 0;
    for (int at = 0; at < slot_count; at++) {
        if (slots[at].end > now()) {
            slots[left++] = slots[at];
            continue;
        }
        if (buffer && used + sizeof slots->bytes > bytes) complete(NULL, 0, buffer, bytes, used), buffer = NULL;
        if (!buffer) request(&buffer, &bytes, &most), used = 0;
        memcpy(buffer + used, slots[at].bytes, sizeof slots->bytes), used += sizeof slots->bytes;
    }
    if (buffer) complete(NULL, 0, buffer, bytes, used);
    slot_count = left;
    return pthread_mutex_unlock(&lock), CUPTI_SUCCESS;
}

static void report(CUpti_CallbackId id, CUpti_ApiCallbackSite site) {
    static uint64_t kept;
    correlation += site == CUPTI_API_ENTER;
    CUpti_CallbackData data = {.callbackSite = site, .functionName = names[id], .correlationData = &kept, .correlationId = correlation};
    if (callback && functions[id]) callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}
#define IN_CALL(function) \
    for (int once = (report(CUPTI_DRIVER_TRACE_CBID_##function, CUPTI_API_ENTER), 1); once; once = 0, report(CUPTI_DRIVER_TRACE_CBID_##function, CUPTI_API_EXIT))

static uint64_t next_start(int stream) {
    uint64_t soonest = now() + LATENCY_NS;
    return free_at[stream] > soonest ? free_at[stream] : soonest;
}

#define RUN(record, stream, from, until) \
    (record.deviceId = DEVICE, record.streamId = stream, record.correlationId = correlation, record.start = from, \
     record.end = free_at[stream] = until, keep(&record, sizeof record, record.end))

static void run_kernel(int stream, const char *name, double ms) {
    RECORD(kernel) kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = name};
    RUN(kernel, stream, next_start(stream), kernel.start + (uint64_t)(ms * 1e6));
}

static void *tool(const char *variable, const char *symbol) {
    void *library = getenv(variable) ? dlopen(getenv(variable), RTLD_NOW) : NULL;
    return library ? dlsym(library, symbol) : NULL;
}

void gpu_start(void) {
    int (*inject)(void) = tool("CUDA_INJECTION64_PATH", "InitializeInjection");
    if (inject) inject();
    RECORD(device) device = {.kind = CUPTI_ACTIVITY_KIND_DEVICE, .id = DEVICE, .uuid = {{0, 0x12, 0x34, 0x56, 0x78, 0x09}}};
    device.uuid.bytes[0] = getenv("STAND_IN_GPU") ? atoi(getenv("STAND_IN_GPU")) : 0;
    IN_CALL(cuInit) keep(&device, sizeof device, 0);
}

void gpu_launch(int stream, const char *kernel, double ms) { IN_CALL(cuLaunchKernel) run_kernel(stream, kernel, ms); }

void gpu_launch_graph(int stream, int count, const char **kernels, const double *ms) {
    IN_CALL(cuGraphLaunch) for (int at = 0; at < count; at++) run_kernel(stream, kernels[at], ms[at]);
}

/* A nanosecond for each byte. */
void gpu_copy(int stream, enum direction direction, size_t bytes) {
    RECORD(copy) copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, .bytes = bytes};
    RECORD(peer) peer = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY2, .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, .bytes = bytes};
    RECORD(fill) fill = {.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes};
    IN_CALL(cuMemcpyAsync) {
        uint64_t start = next_start(stream);
        if (direction == TO_HOST) RUN(copy, stream, start, start + bytes);
        if (direction == BETWEEN_GPUS) RUN(peer, stream, start, start + bytes);
        if (direction == FILL) RUN(fill, stream, start, start + bytes);
    }
}

void gpu_follow(int stream, int other) { IN_CALL(cuStreamWaitEvent) free_at[stream] = free_at[other] + 1000; }

void gpu_wait(int stream) { IN_CALL(cuStreamSynchronize) while (now() < free_at[stream]) {} }

/* The beginnings of NCCL's `ncclProfilerEventDescr_v4_t` and `ncclProfiler_v4_t`. */
typedef struct { uint8_t type; void *parent; int rank; struct { uint64_t sequence; const char *function; } coll; } Event;
typedef struct {
    const char *name;
    int (*init)(void **context, int *mask, const char *name, uint64_t hash, int nodes, int ranks, int rank, void *log);
    int (*start)(void *context, void **handle, Event *event);
    int (*stop)(void *handle);
} Plugin;

void gpu_allreduce(int stream, int rank) {
    static volatile uint64_t (*starts)[2];
    static Plugin *plugin;
    static void *context;
    static int sequence, mask;
    if (!starts) {
        int file = open("starts", O_RDWR | O_CREAT, 0600);
        if (ftruncate(file, 1 << 16)) abort();
        starts = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if ((plugin = tool("NCCL_PROFILER_PLUGIN", "ncclProfiler_v4"))) plugin->init(&context, &mask, "", 0xc0ffee, 1, 2, rank, NULL);
    }
    RECORD(kernel) kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = "_Z36ncclDevKernel_AllReduce_Sum_f32_RINGv"};
    IN_CALL(cuLaunchKernel) {
        uint64_t own = starts[sequence][rank] = next_start(stream), other;
        while (!(other = starts[sequence][!rank])) {}
        RUN(kernel, stream, own, (own > other ? own : other) + 100000);
    }
    void *handle, *group = NULL;
    if (mask) plugin->start(context, &group, &(Event){1});
    if (group && mask & 2) plugin->start(context, &handle, &(Event){2, NULL, rank, {sequence, "AllReduce"}}), plugin->stop(handle);
    sequence++;
}
