/* What a program may ask of a library that is loaded into it uninvited. */
#define THREAD_LEVEL MPI_THREAD_SERIALIZED
#include "cases.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "rankscope.h"

enum { STACK = 512 << 10, PAINT = 0xa5, MANY = 300 };
static MPI_Request requests[MANY];

/* These take next to no stack in MPI itself, so what they take when traced is the tracer's. */
static void nothing(void) { MPI_Send(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD); }

static void flushes(void) {
    for (int i = 0; i < 40000; i++) MPI_Send(data, i % 999, MPI_INT, MPI_PROC_NULL, i % 7, WORLD);
}

static void regions(void) {
    char name[] = "step 0";
    for (; name[5] <= '9'; name[5]++) rankscope_begin(name), rankscope_end(name);
}

static void lists(void) {
    int index;
    for (int i = 0; i < MANY; i++) MPI_Irecv(data, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[i]);
    for (int left = MANY; left > 0; left--) MPI_Waitany(left, requests, &index, IGNORE), requests[index] = requests[left - 1];
}

static void polls(void) {
    for (int i = 0, flag; i < 5000; i++) MPI_Iprobe(MPI_ANY_SOURCE, i % 500, WORLD, &flag, IGNORE);
}

static void handles(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Comm_split(MPI_COMM_SELF, 0, 0, &comm);
    MPI_Type_contiguous(3, MPI_INT, &type), MPI_Type_commit(&type);
    MPI_Send_init(data, 1, type, MPI_PROC_NULL, 0, comm, requests);
    MPI_Start(requests), MPI_Wait(requests, IGNORE), MPI_Request_free(requests);
    MPI_Type_free(&type), MPI_Comm_free(&comm);
}

static void failure(void) { MPI_Send(data, 1, MPI_INT, 99, 0, WORLD); }

static void team(void) {
#pragma omp parallel num_threads(1)
#pragma omp critical
    data[0]++;
}

static void library(void) { dlclose(dlopen("libm.so.6", RTLD_NOW)); }

static void files(void) {
    int file = open("painted", O_CREAT | O_WRONLY, 0644);
    assert(write(file, data, 1) == 1 && close(file) == 0 && access("painted", R_OK) == 0);
}

static void streams(void) {
    FILE *stream = fopen("painted", "w");
    MPI_Barrier(WORLD);
    fprintf(stream, "%d", 1), fflush(NULL), fclose(stream);
}

static const struct { const char *name; void (*run)(void); } paths[] = {
    {"nothing", nothing}, {"flushes", flushes}, {"regions", regions}, {"lists", lists}, {"polls", polls},
    {"handles", handles}, {"failure", failure}, {"team", team},       {"library", library},
    {"files", files},     {"streams", streams},
};

static void *run_path(void *index) { return paths[(long)index].run(), NULL; }

/* Prints the bytes of stack that a new thread touches for each path, from its start to its end. */
CASE(painted_stacks) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (long index = 0; index < sizeof paths / sizeof *paths; index++) {
        pthread_attr_t attributes;
        pthread_t thread;
        unsigned char *stack = memset(aligned_alloc(4096, STACK), PAINT, STACK);
        int untouched = 0;
        pthread_attr_init(&attributes), pthread_attr_setstack(&attributes, stack, STACK);
        pthread_create(&thread, &attributes, run_path, (void *)index), pthread_join(thread, NULL);
        while (stack[untouched] == PAINT) untouched++;
        printf("%s %d\n", paths[index].name, STACK - untouched);
    }
}

static void outermost(void) { MPI_Type_commit((MPI_Datatype *)data), data[9]++; }

/* A user-level thread with 16 KiB between two guard pages, whose first function calls MPI. */
CASE(coroutine) {
    ucontext_t main, other;
    char *pages = mmap(NULL, 6 * 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4 * 4096, PROT_READ | PROT_WRITE);
    MPI_Type_contiguous(2, MPI_INT, (MPI_Datatype *)data);
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = pages + 4096, .ss_size = 4 * 4096}, other.uc_link = &main;
    makecontext(&other, outermost, 0), swapcontext(&main, &other);
    MPI_Type_free((MPI_Datatype *)data);
    printf("came back %d\n", data[9]);
}

static void *cancelled(void *unused) {
    pthread_cancel(pthread_self());
    flushes(), regions(), lists();
    data[9] = 42;
    pthread_testcancel();
    return NULL;
}

CASE(pending_cancellation) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, cancelled, NULL), pthread_join(thread, &result);
    printf("got to %d, cancelled %d\n", data[9], result == PTHREAD_CANCELED);
}

static void *outlive(void *first) {
    pthread_join((pthread_t)first, NULL);
    nothing();
    MPI_Finalize();
    return NULL;
}

static void goodbye(void) {
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    printf("exit handler, SIGTERM blocked: %d\n", sigismember(&blocked, SIGTERM));
}

CASE(first_thread_exits) { atexit(goodbye), MPI_Finalize(), pthread_exit(NULL); }

CASE(first_thread_exits_early) {
    pthread_t thread;
    atexit(goodbye);
    pthread_create(&thread, NULL, outlive, (void *)pthread_self()), pthread_exit(NULL);
}

static volatile sig_atomic_t ticks;
static void on_tick(int signal) { rankscope_begin("tick"), rankscope_end("tick"), ticks++; }

/* The handler has a small stack of its own, and interrupts the tracer and malloc alike. */
CASE(signals) {
    static char stack[32 << 10];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; ticks < 3000; i++) {
        void *volatile memory = malloc(5000 + i % 999);
        MPI_Send(data, i % 999, MPI_INT, MPI_PROC_NULL, i % 7, WORLD), free(memory);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    puts("done");
}

static jmp_buf before_signal;
static void jump_back(int signal) { longjmp(before_signal, 1); }
static void *set_user(void *done) { return assert(setuid(getuid()) == 0), *(volatile int *)done = 1, NULL; }

/* setuid needs every thread to take a signal of glibc's, also one whose handler never returned. */
CASE(jump_from_handler) {
    static char stack[16 << 10];
    static volatile int done;
    pthread_t thread;
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = jump_back, .sa_flags = SA_ONSTACK}, NULL);
    if (!setjmp(before_signal)) raise(SIGUSR2);
    pthread_create(&thread, NULL, set_user, (void *)&done);
    while (!done) continue;
    puts("done");
}

/* The tracer warns when its descriptors are taken, and must write neither into the result nor a dead pipe. */
CASE(lost_stderr) {
    int ends[2], result = open("result", O_CREAT | O_TRUNC | O_WRONLY, 0644);
    assert(pipe(ends) == 0), close(ends[0]);
    dup2(strcmp(arguments[2], "file") ? ends[1] : result, 2);
    signal(SIGPIPE, SIG_DFL);
    for (int taken = 200; taken < 210; taken++) dup2(result, taken);
    flushes();
    printf("%ld bytes\n", (long)lseek(result, 0, SEEK_END));
}

CASE(looks_up) {
    int opened = dlopen(arguments[2], RTLD_NOW) != NULL;
    dlerror();
    int found = dlsym(RTLD_DEFAULT, "MPI_Session_init") != NULL;
    printf("opened %d, found %d, error %d\n", opened, found, dlerror() != NULL);
}
