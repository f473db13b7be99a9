/* Functions that take a known processor time, and sleeps of a known length. */
#include "cases.h"
#include <pthread.h>
#include <signal.h>
#include <threads.h>
#include <time.h>
#include <ucontext.h>

#define OWN __attribute__((noipa))

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

#define BURN(seconds) \
    for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;) \
        for (volatile int turn = 0; turn < 100000; turn++) {}

static inline __attribute__((always_inline)) void folded_in(void) { BURN(0.2) } /* inlined work */
OWN static void heavy(void) { BURN(0.4) } /* heavy work */
OWN static void light(void) { folded_in(); }
OWN static void nap(void) { usleep(300000); __asm__(""); }
OWN static void *worker(void *unused) { BURN(0.2) return unused; }

CASE(shares) {
    heavy();
    nap();
    light();
    pthread_t thread;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
}

OWN static int brief(void *unused) { BURN(0.002) return -7; }

CASE(short_lives) {
    double all = 0;
    for (thrd_t thread; all < 1;) {
        int result;
        thrd_create(&thread, brief, NULL);
        assert(thrd_join(thread, &result) == thrd_success && result == -7);
        all = (double)clock() / CLOCKS_PER_SEC - cpu_seconds();
    }
}

CASE(late) {
    if (rank == 0) heavy();
    MPI_Barrier(WORLD);
    __asm__("");
}

CASE(killed) {
    heavy();
    BURN(0.6)
    raise(SIGKILL);
}

OWN static void handler(int signal) { BURN(0.2) }
OWN static long descend(int depth) { if (depth == 0) { BURN(0.2) return 0; } volatile long below = descend(depth - 1); return below + 1; }
OWN static void on_other_stack(void) { BURN(0.2) }

#ifdef __x86_64__
/* As OpenBLAS's kernels: its rules say nothing of the stack that it takes. */
void kernel(long turns);
__asm__(".text; .type kernel, @function; kernel: .cfi_startproc; sub $20008, %rsp; movq $0, (%rsp);"
        "1: dec %rdi; jnz 1b; add $20008, %rsp; ret; .cfi_endproc; .size kernel, . - kernel");
#else
OWN static void kernel(long turns) { for (volatile long turn = 0; turn < turns; turn++) {} }
#endif

CASE(hard_stacks) {
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    descend(1000);
    for (double end = cpu_seconds() + 0.2; cpu_seconds() < end;) kernel(1000000);
    static ucontext_t own, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, other.uc_link = &own;
    makecontext(&other, on_other_stack, 0);
    swapcontext(&own, &other);
}

OWN static void wrapper(void) { MPI_Barrier(WORLD); __asm__(""); } /* in the wrapper */
OWN static void left(int bytes) { volatile char room[bytes]; room[0] = 0; wrapper(); __asm__(""); } /* from the left */
OWN static void right(int bytes) { volatile char room[bytes]; room[0] = 0; wrapper(); __asm__(""); } /* from the right */
OWN static void recurse(int depth) { depth ? recurse(depth - 1) : wrapper(); __asm__(""); }

CASE(paths) {
    for (int turn = 0; turn < 300; turn++) (turn % 3 ? left : right)(16 + turn % 2 * 4096);
    for (int depth = 1; depth <= 100; depth++) recurse(depth);
}
