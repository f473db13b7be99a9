/* OpenMP without MPI. With `racy`, each construct lacks what would order its marked lines. */
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "turns.h"

#define ME omp_get_thread_num()

int racy;
long x, seen, values[1000];

static void barrier(void) {
#pragma omp parallel num_threads(2)
    {
        if (ME == 0) IN_TURN(0, x = 1); /* <barrier */
        if (!racy) {
#pragma omp barrier
        }
        if (ME == 1) IN_TURN(1, seen = x); /* barrier> */
    }
}

/* An inner barrier orders only its own team. */
static void nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        int outer = ME;
#pragma omp parallel num_threads(2)
        {
            if (outer == 0 && ME == 1) IN_TURN(0, x = 1); /* <nested */
#pragma omp barrier
            if (outer == racy && ME == 0) IN_TURN(1, seen = x); /* nested> */
        }
    }
}

static void critical(void) {
#pragma omp parallel num_threads(2)
    {
        await_turn(ME);
        if (racy && ME == 1) {
#pragma omp critical(other)
            x += 2; /* critical> */
        } else {
#pragma omp critical(one)
            x++; /* <critical */
        }
        pass_turn();
    }
}

static void lock(void) {
    omp_lock_t locks[2];
    omp_init_lock(&locks[0]), omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(2)
    {
        await_turn(ME);
        omp_set_lock(&locks[racy * ME]);
        x++; /* <lock> */
        omp_unset_lock(&locks[racy * ME]);
        pass_turn();
    }
}

static void atomic(void) {
    int flag = 0;
#pragma omp parallel num_threads(2)
    if (ME == 0) {
        x = 1; /* <atomic */
        if (racy) __atomic_store_n(&flag, 1, __ATOMIC_RELAXED);
        else __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
    } else {
        while (!__atomic_load_n(&flag, __ATOMIC_ACQUIRE)) sched_yield();
        seen = x; /* atomic> */
    }
}

static void reduction(void) {
    long sum = 0;
    double most = 0, parts[4] = {0};
    for (int threads = 2; threads <= 8; threads *= 2) {
#pragma omp parallel for num_threads(threads) reduction(+ : sum, parts) reduction(max : most)
        for (int i = 0; i < 1000; i++) {
            sum += values[i] = i, parts[i % 4]++, most = i > most ? i : most;
#pragma omp atomic
            x++;
        }
    }
    seen = sum + most + parts[3];
}

/* One thread runs both tasks, which are concurrent all the same. */
static void task(void) {
    long *awaited = racy ? values : &x;
#pragma omp parallel num_threads(2)
    if (ME == 0) {
#pragma omp task depend(out : x)
        x = 1; /* <task */
#pragma omp task depend(in : awaited[0])
        x = 2; /* task> */
#pragma omp taskwait
        seen = x, pass_turn();
    } else {
        await_turn(1);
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

static __thread long own;

/* Stacks, the heap and thread-local variables pass from task to task. */
static void reuse(void) {
#pragma omp parallel num_threads(4)
#pragma omp single
    {
        seen = fibonacci(10);
#pragma omp taskloop num_tasks(50)
        for (int i = 0; i < 1000; i++) {
            long *volatile block = malloc(64);
            memset(block, i, 64), own += block[1], values[i] = i;
            free(block);
        }
        x = values[999];
    }
}

/* The runtime reuses the memory of tasks and of teams, and combines reductions on any thread. */
static void mixture(void) {
    long total = 0, late = 0;
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(4) reduction(task, + : total)
#pragma omp single
    {
        for (int k = 0; k < 8; k++)
#pragma omp task in_reduction(+ : total)
        {
            long sum = 0, last = 0;
#pragma omp taskloop num_tasks(4) lastprivate(last)
            for (int i = 0; i < 100; i++) last = values[100 * k + i] = i;
#pragma omp parallel for num_threads(2) reduction(+ : sum) schedule(dynamic)
            for (int i = 0; i <= last; i++) sum += values[100 * k + i];
            total += sum;
        }
        omp_event_handle_t event;
#pragma omp task detach(event) depend(out : late)
        {}
#pragma omp task shared(late)
        late = 1, omp_fulfill_event(event);
#pragma omp task depend(in : late) shared(late)
        x = late;
#pragma omp taskwait
    }
#pragma omp parallel for num_threads(2) ordered schedule(static, 1)
    for (int i = 0; i < 10; i++)
#pragma omp ordered
        total++;
    seen = total;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *posix_thread(void *second) {
    await_turn(second != NULL);
    if (!racy) pthread_mutex_lock(&mutex);
    x++; /* <posix> */
    if (!racy) pthread_mutex_unlock(&mutex);
    pass_turn();
    return NULL;
}

static void posix(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, posix_thread, i ? &x : NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    seen = x;
}

/* A thousand instances of one race, and then another that it may have caused. */
static void affected(void) {
#pragma omp parallel num_threads(2)
    {
        await_turn(ME);
        for (int i = 0; i < 1000; i++) ((volatile long *)values)[i] = ME; /* <thousand> */
        pass_turn();
    }
#pragma omp parallel num_threads(2)
    IN_TURN(2 + ME, x = ME); /* <affected> */
}

static void copies(void) {
#pragma omp parallel num_threads(2)
    {
        if (ME == 0) IN_TURN(0, memset(values, 1, 24)); /* <copies */
        if (ME == 1) IN_TURN(1, memmove(values + 8, values + (racy ? 0 : 4), 24)); /* copies> */
    }
}

static void killed(void) {
    barrier();
    abort();
}

int main(int argc, char **argv) {
#define RUN(name) if (!strcmp(argv[1], #name)) name()
    racy = argc > 2;
    RUN(barrier); RUN(nested); RUN(critical); RUN(lock); RUN(atomic); RUN(reduction);
    RUN(task); RUN(reuse); RUN(mixture); RUN(posix); RUN(affected); RUN(copies); RUN(killed);
    printf("%ld %ld\n", x, seen);
    return 0;
}
