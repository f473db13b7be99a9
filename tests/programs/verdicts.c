/* Programs with one fault each, which a second argument cures. Each prints the seconds that it took.
 * A comment with the case's name marks the line that the finding must name. */
#include "cases.h"
#include <omp.h>
#include <time.h>

#define STEPS for (int step = 0; step < 20; step++)
#define VERDICT(id) \
    static void run_##id(int cured); \
    CASE(id) { timed(run_##id); } \
    static void run_##id(int cured)

static int other;
static double one = 1, sum;
static char sent[8 << 20], received[8 << 20];

static void timed(void (*run)(int)) {
    other = 1 - rank;
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    run(arguments[2] != NULL);
    MPI_Barrier(WORLD);
    if (rank == 0) printf("%f\n", MPI_Wtime() - start);
}

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void compute(int rounds) {
    volatile double x = 1;
    for (int i = 0; i < rounds; i++) x = x * 0.999 + 1;
}

/* By the thread's own clock, so that it is the same work on any machine. */
static void work(double ms) {
    for (double end = cpu_ms() + ms; cpu_ms() < end;) compute(5000);
}

/* 30 ms over two ranks. */
static double share(int cured) { return cured ? 15 : rank ? 24 : 6; }

VERDICT(uneven_before_allreduce) {
    STEPS {
        work(share(cured));
        MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); // uneven_before_allreduce
    }
}

VERDICT(uneven_before_halo) {
    STEPS {
        MPI_Request requests[2];
        work(share(cured));
        MPI_Irecv(received, 1000, MPI_CHAR, other, 0, WORLD, requests); // uneven_before_halo
        MPI_Isend(sent, 1000, MPI_CHAR, other, 0, WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
}

VERDICT(uneven_beside_a_longer_phase) {
    STEPS {
        work(14);
        MPI_Barrier(WORLD);
        work(cured ? 6 : rank ? 1 : 11);
        MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); // uneven_beside_a_longer_phase
    }
}

VERDICT(root_prepares_alone) {
    STEPS {
        work(cured ? 8 : rank ? 0 : 16);
        MPI_Bcast(sent, 100, MPI_CHAR, 0, WORLD); // root_prepares_alone
        work(8);
        MPI_Barrier(WORLD);
    }
}

VERDICT(late_for_a_large_message) {
    STEPS {
        work(share(cured));
        if (rank) MPI_Recv(received, 1 << 17, MPI_CHAR, 0, 0, WORLD, IGNORE); // late_for_a_large_message
        else MPI_Send(sent, 1 << 17, MPI_CHAR, 1, 0, WORLD);
    }
}

VERDICT(awaited_by_polls) {
    STEPS {
        MPI_Request request;
        work(share(cured));
        MPI_Irecv(received, 8, MPI_CHAR, other, 0, WORLD, &request); // awaited_by_polls
        MPI_Send(sent, 8, MPI_CHAR, other, 0, WORLD);
        for (int done = 0; !done;) MPI_Test(&request, &done, IGNORE);
    }
}

VERDICT(uneven_before_fence) {
    MPI_Win window;
    double *base;
    MPI_Win_allocate(8, 8, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_fence(0, window);
    STEPS {
        work(share(cured));
        MPI_Put(&one, 1, MPI_DOUBLE, other, 0, 1, MPI_DOUBLE, window); // uneven_before_fence
        MPI_Win_fence(0, window);
    }
    MPI_Win_free(&window);
}

VERDICT(late_by_turns) {
    STEPS {
        work(cured ? 15 : step % 2 == rank ? 25 : 5);
        MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); // late_by_turns
    }
}

VERDICT(one_after_another) {
    STEPS {
        if (rank && !cured) MPI_Recv(&sum, 1, MPI_DOUBLE, 0, 0, WORLD, IGNORE);
        work(12);
        MPI_Send(&one, 1, MPI_DOUBLE, other, 0, WORLD); // one_after_another
        if (!rank || cured) MPI_Recv(&sum, 1, MPI_DOUBLE, other, 0, WORLD, IGNORE);
    }
}

VERDICT(one_rank_stalls) {
    STEPS {
        work(12);
        if (!cured && rank && step == 9) usleep(250000);
        MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); // one_rank_stalls
    }
}

VERDICT(one_step_is_slow_on_all) {
    STEPS {
        work(!cured && step == 9 ? 212 : 12);
        MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD); // one_step_is_slow_on_all
    }
}

VERDICT(uneven_loop) {
    omp_set_schedule(cured ? omp_sched_dynamic : omp_sched_static, 0);
    STEPS {
#pragma omp parallel for schedule(runtime) // uneven_loop
        for (int i = 0; i < 40; i++) work(i < 20 ? 1.25 : 0.25);
    }
}

VERDICT(serial_part) {
    STEPS {
        work(cured ? 0 : 16);
#pragma omp parallel // serial_part
        work(cured ? 16 : 8);
    }
}

VERDICT(long_critical_section) {
    STEPS {
#pragma omp parallel
        for (int i = 0; i < 4; i++) {
            work(cured ? 3 : 0);
#pragma omp critical // long_critical_section
            work(cured ? 0 : 3);
        }
    }
}

VERDICT(tiny_tasks) {
    int pieces = cured ? 2000 : 1;
#pragma omp parallel
    for (int i = 0; i < 600000; i += pieces) {
#pragma omp task // tiny_tasks
        for (int piece = 0; piece < pieces; piece++) compute(30);
#pragma omp taskwait
    }
}

VERDICT(checkpoints) {
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, rank ? "1.data" : "0.data", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    STEPS {
        work(10);
        for (int i = 0; i < (cured ? 0 : 6); i++)
            MPI_File_write_at(file, 0, sent, sizeof sent, MPI_CHAR, IGNORE); // checkpoints
    }
    MPI_File_close(&file);
}

VERDICT(many_small_messages) {
    int pieces = cured ? 1000 : 1;
    for (int step = 0; step < 200; step++) {
        work(1);
        for (int i = 0; i < 1000; i += pieces) {
            int count = 1000 * pieces / (cured ? 100 : 1);
            MPI_Sendrecv(sent, count, MPI_CHAR, other, 0, received, count, MPI_CHAR, other, 0, WORLD, IGNORE); // many_small_messages
        }
    }
}

VERDICT(many_small_reductions) {
    int count = cured ? 2000 : 1;
    for (int step = 0; step < 200; step++) {
        work(1);
        for (int i = 0; i < 2000; i += count)
            MPI_Allreduce(sent, received, count, MPI_INT, MPI_SUM, WORLD); // many_small_reductions
    }
}

VERDICT(whole_array_for_a_halo) {
    int bytes = cured ? 1000 : sizeof sent;
    memset(sent, 1, sizeof sent), memset(received, 1, sizeof received);
    for (int step = 0; step < 200; step++) {
        work(1);
        MPI_Sendrecv(sent, bytes, MPI_CHAR, other, 0, received, bytes, MPI_CHAR, other, 0, WORLD, IGNORE); // whole_array_for_a_halo
    }
}

VERDICT(polls_after_every_piece) {
    MPI_Request idle[64], ready;
    int done, index;
    for (int i = 0; i < 64; i++) MPI_Irecv(data + i, 1, MPI_INT, other, 9, WORLD, idle + i);
    for (int step = 0; step < 100; step++) {
        MPI_Irecv(received, 8, MPI_CHAR, rank, 0, WORLD, &ready);
        MPI_Send(sent, 8, MPI_CHAR, rank, 0, WORLD);
        for (int i = 0; i < 15000; i++) {
            compute(30);
            if (!cured || i % 5000 == 0) MPI_Testany(64, idle, &index, &done, IGNORE); // polls_after_every_piece
        }
        for (done = 0; !done;) MPI_Test(&ready, &done, IGNORE);
    }
    for (int i = 0; i < 64; i++) MPI_Cancel(idle + i), MPI_Wait(idle + i, IGNORE);
}

VERDICT(received_in_reverse) {
    enum { MESSAGES = 4000 };
    static MPI_Request requests[MESSAGES];
    for (int step = 0; step < 5; step++) {
        work(40);
        for (int i = 0; i < MESSAGES && rank; i++) MPI_Isend(data, 1, MPI_INT, 0, i, WORLD, requests + i);
        if (rank) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
        MPI_Barrier(WORLD);
        for (int i = 0; i < MESSAGES && !rank; i++)
            MPI_Recv(data, 1, MPI_INT, 1, cured ? i : MESSAGES - 1 - i, WORLD, IGNORE); // received_in_reverse
        MPI_Barrier(WORLD);
    }
}

/* Healthy. Only the way that it is started can be at fault. */
VERDICT(even) {
    STEPS {
#pragma omp parallel
        work(12);
        MPI_Sendrecv(&one, 1, MPI_DOUBLE, (rank + 1) % size, 0, &sum, 1, MPI_DOUBLE, (rank + size - 1) % size, 0, WORLD, IGNORE);
    }
}
