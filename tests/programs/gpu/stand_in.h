/* A GPU that only keeps time: each kernel takes as long as its launch says. */
#include <stddef.h>

enum direction { TO_HOST, BETWEEN_GPUS, FILL };

void gpu_start(void);
void gpu_launch(int stream, const char *kernel, double ms);
/* One launch, whose kernels run one after another. */
void gpu_launch_graph(int stream, int count, const char **kernels, const double *ms);
void gpu_copy(int stream, enum direction direction, size_t bytes);
/* The next work of `stream` begins after all that `other` has. */
void gpu_follow(int stream, int other);
/* Through NCCL, among two ranks. */
void gpu_allreduce(int stream, int rank);
void gpu_wait(int stream);
