/* PVM programs with a known outcome. The first task spawns three workers, which run the same case. */
#include <pvm3.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WORKERS = 3, STEPS = 10 };

static int tids[WORKERS + 1], rank, data[400];

static void send_ints(int to, int tag, int count) {
    pvm_initsend(PvmDataDefault);
    pvm_pkint(data, count, 1);
    pvm_send(tids[to], tag);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static __attribute__((noinline)) void crunch(double seconds) {
    for (double end = now() + seconds; now() < end;)
        for (volatile int turn = 0; turn < 100000; turn++) continue;
}

/* In each step, each worker gets 40, 400 and 8 bytes, and sends 12, 16 and 4. */
static void traffic(void) {
    struct timeval long_time = {60, 0}, no_time = {0, 0};
    pvm_joingroup("all");
    pvm_barrier("all", WORKERS + 1);
    for (int step = 0; step < STEPS; step++) {
        if (rank == 0) {
            int twice_and_self[] = {tids[1], tids[2], tids[1], tids[0], tids[3]};
            pvm_initsend(PvmDataDefault), pvm_pkint(data, 10, 1), pvm_mcast(twice_and_self, 5, 1);
            pvm_initsend(PvmDataInPlace), pvm_pkint(data, 100, 1), pvm_bcast("all", 2);
            for (int worker = 1; worker <= WORKERS; worker++) {
                pvm_psend(tids[worker], 3, data, 1, PVM_DOUBLE);
                while (!pvm_nrecv(tids[worker], 4)) continue;
                while (!pvm_probe(tids[worker], -1)) continue;
                pvm_recv(tids[worker], 5);
                pvm_trecv(tids[worker], 7, &no_time);
                pvm_trecv(tids[worker], 6, &long_time);
            }
        } else {
            pvm_recv(tids[0], 1), pvm_recv(-1, 2);
            pvm_precv(tids[0], 3, data, 1, PVM_DOUBLE, NULL, NULL, NULL);
            send_ints(0, 4, 3), send_ints(0, 5, 4), send_ints(0, 6, 1);
        }
        int result[400];
        pvm_reduce(PvmSum, data, 5, PVM_INT, 8, "all", 0);
        pvm_gather(result, data, 6, PVM_INT, 9, "all", 1);
        pvm_scatter(result, data, 7, PVM_INT, 10, "all", 2);
    }
    pvm_barrier("all", WORKERS + 1);
}

/* The worker asks for the later message first, in a context of its own. */
static void contexts(void) {
    int context = rank == 0 ? pvm_newcontext() : 0;
    if (rank == 0) data[0] = context, send_ints(1, 0, 1), send_ints(1, 1, 2), pvm_setcontext(context), send_ints(1, 1, 3);
    if (rank != 1) return;
    pvm_recv(tids[0], 0), pvm_upkint(&context, 1, 1);
    pvm_setcontext(context), pvm_recv(tids[0], 1);
    pvm_setcontext(0), pvm_recv(tids[0], 1);
}

/* Prints the least processor time that packing and that unpacking took. */
static void packed_in_pieces(void) {
    static double values[10000];
    double least[2] = {1, 1};
    for (int step = 0; rank == 0 && step < STEPS; step++) {
        double start = now();
        pvm_initsend(PvmDataDefault);
        for (int piece = 0; piece < 20; piece++) pvm_pkdouble(values, 10000, 1);
        double packed = now();
        pvm_send(tids[0], 1), usleep(5000), pvm_probe(tids[0], 1);
        double received = now();
        pvm_recv(tids[0], 1);
        for (int piece = 0; piece < 20; piece++) pvm_upkdouble(values, 10000, 1);
        double times[2] = {packed - start, now() - received};
        for (int side = 0; side < 2; side++) least[side] = times[side] < least[side] ? times[side] : least[side];
    }
    if (rank == 0) printf("[%g, %g]\n", least[0], least[1]);
}

static void late_worker(void) {
    for (int step = 0; step < STEPS; step++) {
        for (int worker = 1; rank == 0 && worker <= WORKERS; worker++) send_ints(worker, 1, 1);
        for (int worker = 1; rank == 0 && worker <= WORKERS; worker++) pvm_recv(tids[worker], 2);
        if (rank == 0) continue;
        pvm_recv(tids[0], 1);
        crunch(rank == 2 ? 0.06 : 0.001);
        send_ints(0, 2, 1);
    }
}

static void wrong_tag(void) {
    if (rank == 0) send_ints(1, 1, 1), pvm_recv(tids[1], 3);
    if (rank == 1) pvm_recv(tids[0], 2), send_ints(0, 3, 1);
}

static void skipped_barrier(void) {
    pvm_joingroup("all");
    pvm_barrier("all", WORKERS + 1);
    if (rank != 2) pvm_barrier("all", WORKERS + 1);
}

static void changing_group(void) {
    pvm_joingroup("some");
    pvm_barrier("some", WORKERS + 1);
    if (rank < 2) pvm_barrier("some", 2);
}

static void killed_workers(void) {
    for (int worker = 1; rank == 0 && worker <= WORKERS; worker++) pvm_recv(tids[worker], 1), usleep(20000), pvm_kill(tids[worker]);
    if (rank > 0) send_ints(0, 1, 1), pvm_recv(tids[0], 2);
}

static void crashed_worker(void) {
    if (rank == 0) pvm_recv(tids[1], 1);
    if (rank == 1) raise(SIGKILL);
}

static void killed_too_late(void) {
    if (rank == 0) pvm_notify(PvmTaskExit, 1, 1, tids + 1), pvm_recv(-1, 1), pvm_kill(tids[1]);
    if (rank == 1) raise(SIGKILL);
}

static void first_come(void) {
    for (int worker = 1; rank == 0 && worker <= WORKERS; worker++) pvm_recv(-1, 1);
    if (rank > 0) send_ints(0, 1, 1);
}

/* Only one task can answer at a time. */
static void one_by_one(void) {
    for (int turn = 0; rank == 0 && turn < 2; turn++) pvm_spawn("app", (char *[]){"answer", NULL}, 0, "", 1, NULL), pvm_recv(-1, 1);
}

/* The first task is gone before the workers are done. */
static void orphans(void) {
    if (rank == 1) usleep(300000), send_ints(2, 1, 1);
    if (rank == 2) pvm_recv(tids[1], 1);
}

int main(int argc, char **argv) {
    (void)argc;
    int own = pvm_mytid();
    if (own < 0) return 3;
    if (!strcmp(argv[1], "answer")) return tids[0] = pvm_parent(), send_ints(0, 1, 1), pvm_exit();
    if (pvm_parent() == PvmNoParent) {
        tids[0] = own;
        if (pvm_spawn("app", argv + 1, 0, "", WORKERS, tids + 1) != WORKERS) return 4;
        pvm_initsend(PvmDataDefault), pvm_pkint(tids, WORKERS + 1, 1), pvm_mcast(tids + 1, WORKERS, 100);
    } else {
        pvm_recv(pvm_parent(), 100), pvm_upkint(tids, WORKERS + 1, 1);
    }
    while (tids[rank] != own) rank++;
#define RUN(name) if (!strcmp(argv[1], #name)) name()
    RUN(traffic);
    RUN(contexts);
    RUN(packed_in_pieces);
    RUN(late_worker);
    RUN(wrong_tag);
    RUN(skipped_barrier);
    RUN(changing_group);
    RUN(killed_workers);
    RUN(crashed_worker);
    RUN(killed_too_late);
    RUN(first_come);
    RUN(one_by_one);
    RUN(orphans);
    /* Leaving is optional. */
    if (rank != 3) pvm_exit();
}
