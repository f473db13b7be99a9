// Does all that a sampler's signal could disturb, on many threads at once, and prints what it saw.
#include <mpi.h>

#include <atomic>
#include <cassert>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <poll.h>
#include <spawn.h>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

// The C library's own. An MPI's prefix may have another <iconv.h>.
extern "C" void *iconv_open(const char *, const char *);
extern "C" int iconv_close(void *);

static std::atomic<bool> is_over;
static char *program;

static unsigned long work(int turns) {
    volatile unsigned long sum = 0;
    errno = EDOM;
    for (int turn = 0; turn < turns; turn++) sum = sum + turn;
    assert(errno == EDOM && sum == (unsigned long)turns * (turns - 1) / 2);
    return sum;
}

static void allocate() {
    std::vector<std::vector<char>> all;
    for (int size = 1; size < 1 << 18; size *= 3) all.emplace_back(size, char(size));
    for (auto &one : all) assert(one.back() == char(one.size()));
}

static void load() {
    void *library = dlopen("libz.so.1", RTLD_NOW);
    auto crc32 = (unsigned long (*)(unsigned long, const char *, unsigned))dlsym(library, "crc32");
    for (int turn = 0; turn < 2000; turn++) assert(crc32(0, "123456789", 9) == 0xcbf43926);
    assert(dlclose(library) == 0);
    for (const char *code : {"KOI8-R", "CP1251", "ISO-8859-2", "EUC-JP"}) iconv_close(iconv_open(code, "UTF-8"));
}

static void throw_and_catch() {
    try {
        throw std::runtime_error("thrown");
    } catch (const std::exception &caught) {
        assert(!strcmp(caught.what(), "thrown"));
    }
}

static void start_children() {
    for (int way = 0; way < 3; way++) {
        char *words[] = {program, (char *)"child", nullptr};
        pid_t child = 0;
        if (way == 0) posix_spawn(&child, program, nullptr, nullptr, words, environ);
        else if ((child = fork()) == 0) work(100000), _exit(way == 1 ? 7 : execv(program, words));
        int status;
        assert(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    }
}

// No sleep may be interrupted, not even one that lets in the signals that were blocked before it.
static void sleep_briefly() {
    sigset_t all, none, pending;
    sigfillset(&all), sigemptyset(&none), sigaddset(&none, SIGPROF);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    work(20000);
    timespec pause = {0, 20000};
    assert(ppoll(nullptr, 0, &pause, &none) == 0 && nanosleep(&pause, nullptr) == 0);
    sigpending(&pending);
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++) assert(!sigismember(&pending, signal));
}

// The stack has no room for the registers that a signal saves.
static void use_tiny_stack() {
    static char *pages = (char *)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static ucontext_t own, tiny;
    mprotect(pages, 4096, PROT_NONE);
    getcontext(&tiny);
    tiny.uc_stack = {pages + 4096, 0, 512}, tiny.uc_link = &own;
    makecontext(&tiny, [] { work(200000); }, 0);
    swapcontext(&own, &tiny);
}

static void start_and_cancel() {
    pthread_attr_t small;
    pthread_attr_init(&small), pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    pthread_t thread;
    void *result;
    pthread_create(&thread, &small, [](void *value) { return work(100000), value; }, &small);
    assert(pthread_join(thread, &result) == 0 && result == &small);
    auto spin = [](void *) -> void * {
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, nullptr);
        for (volatile bool always = true; always;) {}
        return nullptr;
    };
    pthread_create(&thread, nullptr, spin, nullptr);
    usleep(500);
    assert(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
}

// The program's own profiler, on an alternate stack with room for one handler.
static std::atomic<int> ticks;
static thread_local char *own_stack;
constexpr int OWN_STACK_BYTES = 8192;

static void tick(int) {
    char here;
    assert(own_stack < &here && &here < own_stack + OWN_STACK_BYTES);
    int saved = errno;
    work(100000), ticks++;
    errno = saved;
}

static void profile_oneself() {
    stack_t before, after;
    assert(sigaltstack(nullptr, &before) == 0 && before.ss_flags == SS_DISABLE);
    static char *pages = (char *)mmap(nullptr, 4096 + OWN_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, 4096, PROT_NONE);
    stack_t own = {own_stack = pages + 4096, 0, OWN_STACK_BYTES};
    assert(sigaltstack(&own, nullptr) == 0);
    sigset_t profiling;
    sigemptyset(&profiling), sigaddset(&profiling, SIGPROF);
    pthread_sigmask(SIG_UNBLOCK, &profiling, nullptr);
    work(500000);
    pthread_sigmask(SIG_BLOCK, &profiling, nullptr);
    assert(sigaltstack(&before, &after) == 0 && after.ss_sp == own_stack);
}

static void reduce() {
    int one = 1, sum, size;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    assert(sum == size);
    work(20000);
}

int main(int count, char **words) {
    if (!strcmp(words[1], "child")) return work(100000), 7;
    program = words[0];
    sigset_t profiling;
    sigemptyset(&profiling), sigaddset(&profiling, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &profiling, nullptr);
    struct sigaction action = {}, kept;
    action.sa_handler = tick, action.sa_flags = SA_ONSTACK | SA_RESTART;
    sigaction(SIGPROF, &action, nullptr);
    itimerval period = {{0, 1000}, {0, 1000}}, left;
    int provided;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
    setitimer(ITIMER_PROF, &period, nullptr);

    std::vector<std::thread> threads;
    for (auto task : {allocate, load, throw_and_catch, start_children, sleep_briefly, use_tiny_stack, start_and_cancel, profile_oneself})
        threads.emplace_back([task] { do task(); while (!is_over); });
    for (double end = MPI_Wtime() + atof(words[1]); MPI_Wtime() < end || ticks < 10;) reduce();
    is_over = true;
    for (auto &thread : threads) thread.join();

    // glibc tells all threads of a new user ID with the signal that samples use.
    is_over = false;
    std::thread busy([] { do allocate(); while (!is_over); });
    for (int turn = 0; turn < 50; turn++) assert(work(100000) && setuid(getuid()) == 0);
    is_over = true;
    busy.join();

    getitimer(ITIMER_PROF, &left), sigaction(SIGPROF, nullptr, &kept);
    printf("timer %ld, handler %d, mask %d\n", left.it_interval.tv_usec, kept.sa_handler == tick, !memcmp(&kept.sa_mask, &action.sa_mask, 8));
    MPI_Finalize();
    fflush(stdout);
    period = {};
    setitimer(ITIMER_PROF, &period, nullptr);
    // A sample that is due must not end the program that takes this one's place.
    work(5000000);
    return execlp("sh", "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; echo replaced", nullptr);
}
