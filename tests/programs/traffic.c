/* Seeded random traffic in every style of sending, receiving and completing. Every rank derives
 * the same plan, and logs what it sent and received, with the numbers of the calls that did it:
 *   S id src dst tag communicator bytes posting-call
 *   R id posting-call completing-call
 * The first int of a message is its id, so the log does not depend on any matching rule. */
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { MESSAGES = 24, CAPACITY = 30000, COMMS = 8, MAX_RANKS = 16 };

/* Counts the calls that the tracer records. */
static long calls;
#define M(call) (calls++, call)

static unsigned long shared_seed, own_seed;
static int draw(unsigned long *seed, int below) {
    *seed = *seed * 6364136223846793005UL + 1442695040888963407UL;
    return (*seed >> 33) % below;
}
#define PLAN(below) draw(&shared_seed, below)
#define OWN(below) draw(&own_seed, below)

typedef struct { MPI_Comm handle; int label, same_parity, other_parity, rank_of[MAX_RANKS]; } Comm;
typedef struct { int id, src, dst, tag, ints, wild; Comm *comm; } Message;
typedef struct { int *buffer, persistent; long posted; } Pending;

static int rank, size, next_id, next_label, pending_count;
static Comm comms[COMMS];
static MPI_Request requests[2 * MESSAGES];
static Pending pending[2 * MESSAGES];
static int outbox[MESSAGES][3 * CAPACITY], inbox[MESSAGES][CAPACITY];
static FILE *out;

static void adopt(Comm *comm, int same_parity, int other_parity) {
    int world_ranks[MAX_RANKS];
    MPI_Group world, group;
    for (int i = 0; i < size; i++) world_ranks[i] = i;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    if (other_parity) MPI_Comm_remote_group(comm->handle, &group);
    else MPI_Comm_group(comm->handle, &group);
    MPI_Group_translate_ranks(world, size, world_ranks, group, comm->rank_of);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    comm->label = (next_label += 2) + (same_parity ? rank % 2 : 0);
    comm->same_parity = same_parity;
    comm->other_parity = other_parity;
}

static void make_comms(void) {
    MPI_Group group;
    MPI_Request request;
    comms[0].handle = MPI_COMM_WORLD;
    M(MPI_Comm_dup(MPI_COMM_WORLD, &comms[1].handle));
    M(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comms[2].handle));
    M(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &comms[3].handle));
    M(MPI_Intercomm_create(comms[3].handle, 0, MPI_COMM_WORLD, 1 - rank % 2, 99, &comms[4].handle));
    M(MPI_Intercomm_merge(comms[4].handle, rank % 2, &comms[5].handle));
    MPI_Comm_group(comms[3].handle, &group);
    M(MPI_Comm_create_group(MPI_COMM_WORLD, group, 7, &comms[6].handle));
    MPI_Group_free(&group);
    M(MPI_Comm_idup(comms[2].handle, &comms[7].handle, &request));
    M(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int i = 0; i < COMMS; i++) adopt(&comms[i], i == 3 || i == 6, i == 4);
}

static void log_receive(const int *buffer, long posted) { fprintf(out, "R %d %ld %ld\n", buffer[0], posted, calls - 1); }

static void log_send(const Message *m) {
    fprintf(out, "S %d %d %d %d %d %d %ld\n", m->id, m->src, m->dst, m->tag, m->comm->label, 4 * m->ints, calls - 1);
}

static MPI_Request *track(int *buffer, int persistent) {
    pending[pending_count] = (Pending){buffer, persistent, calls + persistent};
    return &requests[pending_count++];
}

/* Styles below 8 never block; those from 10 on need the receive to be posted. */
static void send_one(const Message *m, int *buffer, int style) {
    int to = m->comm->rank_of[m->dst], count = m->ints, derived = OWN(3) == 0;
    MPI_Datatype type = MPI_INT;
    MPI_Request *request;
    buffer[0] = m->id;
    if (derived) {
        M(MPI_Type_vector(m->ints, 1, 3, MPI_INT, &type));
        M(MPI_Type_commit(&type));
        count = 1;
    }
#define TO buffer, count, type, to, m->tag, m->comm->handle
    switch (style) {
    case 0: case 1: request = track(NULL, 0); M(MPI_Isend(TO, request)); break;
    case 2: request = track(NULL, 0); M(MPI_Issend(TO, request)); break;
    case 3: request = track(NULL, 0); M(MPI_Ibsend(TO, request)); break;
    case 4: M(MPI_Bsend(TO)); break;
    case 5: request = track(NULL, 1); M(MPI_Send_init(TO, request)); M(MPI_Start(request)); break;
    case 6: request = track(NULL, 1); M(MPI_Ssend_init(TO, request)); M(MPI_Startall(1, request)); break;
    case 7: request = track(NULL, 1); M(MPI_Bsend_init(TO, request)); M(MPI_Start(request)); break;
    case 8: M(MPI_Send(TO)); break;
    case 9: M(MPI_Ssend(TO)); break;
    case 10: M(MPI_Rsend(TO)); break;
    case 11: request = track(NULL, 0); M(MPI_Irsend(TO, request)); break;
    case 12: request = track(NULL, 1); M(MPI_Rsend_init(TO, request)); M(MPI_Start(request)); break;
    }
    log_send(m);
    if (derived) M(MPI_Type_free(&type));
}

/* Styles below 2 never block. */
static void receive_one(const Message *m, int *buffer, int style) {
    int from = m->wild & 1 ? MPI_ANY_SOURCE : m->comm->rank_of[m->src], tag = m->wild & 2 ? MPI_ANY_TAG : m->tag, found = 0;
    MPI_Comm comm = m->comm->handle;
    MPI_Status status, *wanted = OWN(2) ? &status : MPI_STATUS_IGNORE;
    MPI_Message message;
    MPI_Request *request;
#define INTO buffer, CAPACITY, MPI_INT
    switch (style) {
    case 0: request = track(buffer, 0); M(MPI_Irecv(INTO, from, tag, comm, request)); return;
    case 1: request = track(buffer, 1); M(MPI_Recv_init(INTO, from, tag, comm, request)); M(MPI_Start(request)); return;
    case 2: M(MPI_Recv(INTO, from, tag, comm, wanted)); break;
    case 3:
        M(MPI_Probe(from, tag, comm, &status));
        M(MPI_Recv(INTO, status.MPI_SOURCE, status.MPI_TAG, comm, wanted));
        break;
    case 4:
        while (M(MPI_Iprobe(from, tag, comm, &found, wanted)), !found) sched_yield();
        M(MPI_Recv(INTO, from, tag, comm, wanted));
        break;
    case 5:
        M(MPI_Mprobe(from, tag, comm, &message, wanted));
        M(MPI_Mrecv(INTO, &message, wanted));
        log_receive(buffer, calls - 2);
        return;
    case 6:
        while (M(MPI_Improbe(from, tag, comm, &found, &message, wanted)), !found) sched_yield();
        request = track(buffer, 0);
        pending[pending_count - 1].posted--;
        M(MPI_Imrecv(INTO, &message, request));
        return;
    }
    log_receive(buffer, calls - 1);
}

static void complete_all(void) {
    int n = pending_count, left = n, done[2 * MESSAGES] = {0};
    while (left > 0) {
        int list[2 * MESSAGES], count = 0, all = 0, flag = 0, one = OWN(n);
        MPI_Status statuses[2 * MESSAGES], *many = OWN(2) ? statuses : MPI_STATUSES_IGNORE;
        MPI_Status *single = OWN(2) ? statuses : MPI_STATUS_IGNORE;
        switch (OWN(14)) {
        case 0: M(MPI_Waitall(n, requests, many)); all = 1; break;
        case 1: M(MPI_Testall(n, requests, &all, many)); break;
        case 2: M(MPI_Waitsome(n, requests, &count, list, many)); break;
        case 3: M(MPI_Testsome(n, requests, &count, list, many)); break;
        case 4: case 5: M(MPI_Waitany(n, requests, list, single)); count = 1; break;
        case 6: case 7: M(MPI_Testany(n, requests, list, &count, single)); break;
        case 8:
#if MPICH_NUMVERSION >= 40100000 || defined(I_MPI_VERSION) || defined(MPI_ABI_VERSION)
            if (pending[one].persistent) break; /* MPICH 5, MVAPICH and Intel MPI would make it inactive. */
#endif
            M(MPI_Request_get_status(requests[one], &flag, single));
            break;
        case 9: case 10: M(MPI_Test(&requests[one], &count, single)); list[0] = one; break;
        default: M(MPI_Wait(&requests[one], single)); list[0] = one; count = 1;
        }
        for (int i = 0; i < (all ? n : count); i++) {
            int index = all ? i : list[i];
            if (done[index]++) continue;
            if (pending[index].buffer) log_receive(pending[index].buffer, pending[index].posted);
            left--;
        }
        sched_yield();
    }
    for (int i = 0; i < n; i++)
        if (pending[i].persistent) M(MPI_Request_free(&requests[i]));
    pending_count = 0;
}

/* A burst on two communicators, with one tag or a few. */
static void burst(void) {
    Comm *pair[2] = {&comms[PLAN(COMMS)], &comms[PLAN(COMMS)]};
    int tags = 1 + 2 * PLAN(2), wild = PLAN(2) ? 0 : PLAN(4), receives_first = PLAN(2), first = OWN(MESSAGES);
    Message plan[MESSAGES];
    for (Message *m = plan; m < plan + MESSAGES; m++) {
        *m = (Message){.id = next_id++, .comm = pair[PLAN(2)], .wild = wild};
        m->tag = PLAN(tags);
        m->ints = PLAN(8) ? 1 + PLAN(50) : 1 + PLAN(CAPACITY);
        do m->src = PLAN(size), m->dst = PLAN(size);
        while ((m->src + m->dst) % 2 ? m->comm->same_parity : m->comm->other_parity);
    }
    for (int step = 0; step < 2; step++) {
        for (int i = 0; i < MESSAGES; i++) {
            int k = (first + 7 * i) % MESSAGES;
            if (step == receives_first && plan[i].src == rank) send_one(&plan[i], outbox[i], OWN(receives_first ? 13 : 8));
            if (step != receives_first && plan[k].dst == rank) receive_one(&plan[k], inbox[k], OWN(receives_first ? 2 : 7));
        }
        if (step == 0 && receives_first) M(MPI_Barrier(MPI_COMM_WORLD));
    }
    complete_all();
}

static void shift_round_ring(void) {
    int step = PLAN(size), from = (rank + size - step) % size, replace = PLAN(2), *buffer = replace ? inbox[0] : outbox[0];
    Message m = {next_id + rank, rank, (rank + step) % size, 5, 1 + PLAN(CAPACITY), 0, &comms[2]};
    int to = m.comm->rank_of[m.dst];
    from = PLAN(2) ? MPI_ANY_SOURCE : m.comm->rank_of[from];
    next_id += size;
    buffer[0] = m.id;
    if (replace) M(MPI_Sendrecv_replace(buffer, m.ints, MPI_INT, to, 5, from, 5, m.comm->handle, MPI_STATUS_IGNORE));
    else M(MPI_Sendrecv(buffer, m.ints, MPI_INT, to, 5, inbox[0], CAPACITY, MPI_INT, from, MPI_ANY_TAG, m.comm->handle, MPI_STATUS_IGNORE));
    log_send(&m);
    log_receive(inbox[0], calls - 1);
}

/* None of these may count as a message, or use one up. */
static void make_no_message(void) {
    MPI_Request three[3];
    M(MPI_Irecv(inbox[0], 1, MPI_INT, OWN(2) ? MPI_ANY_SOURCE : OWN(size), 0, MPI_COMM_WORLD, &three[0]));
    M(MPI_Cancel(&three[0]));
    M(MPI_Irecv(inbox[1], 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &three[1]));
    M(MPI_Isend(outbox[0], 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &three[2]));
    MPI_Status statuses[3];
    M(MPI_Waitall(3, three, statuses));
}

int main(int argc, char **argv) {
    static char space[4 * MESSAGES * 4 * CAPACITY];
    char name[32];
    M(MPI_Init(&argc, &argv));
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    shared_seed = atol(argv[1]);
    own_seed = 1000 * shared_seed + rank + 1;
    sprintf(name, "log.%d", rank);
    out = fopen(name, "w");
    M(MPI_Buffer_attach(space, sizeof space));
    make_comms();
    for (int round = 0; round < atoi(argv[2]); round++) {
        int kind = PLAN(8);
        if (kind == 0) {
            M(MPI_Comm_free(&comms[2].handle));
            M(MPI_Comm_split(MPI_COMM_WORLD, 0, OWN(100), &comms[2].handle));
            adopt(&comms[2], 0, 0);
        }
        if (kind == 1) shift_round_ring();
        else if (kind == 2) make_no_message();
        else burst();
        M(MPI_Barrier(MPI_COMM_WORLD));
    }
    M(MPI_Finalize());
    fprintf(out, "C %d %ld\n", rank, calls);
    return fclose(out);
}
