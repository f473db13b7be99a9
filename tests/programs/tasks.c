/* OpenMP tasks on two threads. They sleep, so that their times hold on a busy machine. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "cases.h"

#include <omp.h>

enum { NAP_US = 20000 };

static void nap_and_call(void) {
    usleep(NAP_US);
    MPI_Request none = MPI_REQUEST_NULL;
    MPI_Wait(&none, IGNORE);
}

/* 24 naps, each of which runs where its thread would otherwise wait. */
CASE(every_wait) {
    int sum = 0, order = 1;
#pragma omp parallel num_threads(2)
    {
#pragma omp single
        {
            for (int i = 0; i < 4; i++) {
#pragma omp task
                nap_and_call();
            }
#pragma omp taskwait
#pragma omp taskgroup
            for (int i = 0; i < 2; i++) {
#pragma omp task untied
                {
#pragma omp task
                    nap_and_call();
#pragma omp taskwait
                    nap_and_call();
                }
            }
#pragma omp taskloop grainsize(1) reduction(+ : sum)
            for (int i = 1; i <= 4; i++) nap_and_call(), sum += i;
#pragma omp task depend(out : order) shared(order)
            nap_and_call(), order += 2;
#pragma omp task depend(inout : order) shared(order) if (0)
            order *= 5;
            for (int i = 0; i < 5; i++) {
#pragma omp task
                nap_and_call();
            }
        }
#pragma omp single nowait
        for (int i = 0; i < 6; i++) {
#pragma omp task
            nap_and_call();
        }
    }
    printf("%d %d\n", sum, order);
}

CASE(one_long_task) {
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task /* long */
        usleep(20 * NAP_US);
    }
}

CASE(paused_in_a_task) {
#pragma omp parallel num_threads(2)
    {
#pragma omp single
#pragma omp task
        MPI_Pcontrol(0), MPI_Pcontrol(1);
    }
}

static long fibonacci(int n) {
    long a, b;
    if (n < 2) return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

/* 242,784 tasks, and half as many task waits. */
CASE(tiny_tasks) {
#pragma omp parallel num_threads(2)
#pragma omp single
    printf("%ld\n", fibonacci(25));
}
