/* Uses files below data/ in the ways that a recording must follow. */
#include "cases.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define CREATE (O_RDWR | O_CREAT | O_TRUNC)

static int create(const char *path) { return open(path, CREATE, 0600); }
static void put(int file, size_t bytes) { assert(write(file, data, bytes) == (ssize_t)bytes); }

static int early_file;
static FILE *early_stream;

__attribute__((constructor)) static void open_early(void) {
    if (getenv("OPEN_EARLY")) {
        early_file = create("data/early");
        early_stream = fopen("data/early_stream", "w");
        fputs("still in the buffer when MPI starts\n", early_stream);
    }
}

CASE(every_way) {
    FILE *out = fopen("data/stdio", "w");
    for (int i = 0; i < 20000; i++) {
        fprintf(out, "%d %d %d %d %d %d %d %s", i, 2, 3, 4, 5, 6, 7, "eight");
        fprintf(out, "%g %g %g %g %g %g %g %g %g %Lg", 1., 2., 3., 4., 5., 6., 7., 8., i / 3., 10.L);
        fputs(arguments[1], out);
        putc('a', out);
        for (int j = 0; j < i % 7; j++) putc_unlocked('b', out);
        fwrite("cdef\n", 1, 5, out);
        if (i % 5000 == 0) fflush(i ? out : NULL), MPI_Barrier(WORLD);
    }
    putc_unlocked('!', out);
    fclose(out);

    out = fopen("data/never_closed", "w");
    for (int i = 0; i < 10000; i++) putc_unlocked('x', out);

    int file = create("data/posix"), copy = dup(file), high = fcntl(file, F_DUPFD, 100);
    struct iovec parts[] = {{data, 10}, {data, 20}};
    put(file, 1), put(copy, 200000), put(high, 3);
    assert(writev(file, parts, 2) == 30 && pwrite(file, data, 7, 1 << 20) == 7);
    assert(dprintf(file, "%d %.1f", 1, 2.) == 5 && fsync(file) == 0);
    assert(sendfile(create("data/copy"), file, &(off_t){0}, 1000) == 1000);

    put(early_file, 11);
    fputs("later\n", early_stream);
    printf("%s %d\n", "to the first", 1);
    assert(freopen("data/second_stdout", "w", stdout));
    puts("to the second");
    putchar('.');
}

CASE(reading) {
    FILE *file = fopen("data/lines", "w+");
    for (int i = 0; i < 50000; i++) fprintf(file, "%d\n", i);
    rewind(file);
    char text[16], *line = NULL;
    size_t room;
    for (int i = 0, number; i < 50000; i += 5) {
        assert(fgets(text, sizeof text, file) && getline(&line, &room, file) > 0);
        assert(fscanf(file, "%d", &number) == 1 && number == i + 2 && fread(text, 1, 1, file) == 1);
        while (getc(file) != '\n') {}
        while (getc_unlocked(file) != '\n') {}
    }
    fclose(file);
    assert(pread(open("data/lines", O_RDONLY), data, 100000, 12) == 100000);
}

CASE(reused_numbers) {
    int file = create("data/first"), ends[2];
    put(file, 1);
    close(file);
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && ends[0] == file);
    put(file, 10);
    dup2(create("data/second"), file);
    put(file, 2);
    syscall(SYS_close, file);
    assert(syscall(SYS_openat, AT_FDCWD, "data/third", CREATE, 0600) == file);
    put(file, 4);
    syscall(SYS_close, file);
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && ends[0] == file);
    put(file, 20);
    put(open("/dev/null", O_WRONLY), 40);
    assert(read(open("/proc/self/stat", O_RDONLY), data, 10) == 10);

    FILE *stream = fopen("data/parent", "w");
    fputs("1234567", stream);
    for (int shares_memory = 0; shares_memory < 2; shares_memory++) {
        pid_t child = shares_memory ? vfork() : fork();
        if (child == 0) {
            dup2(open("of_child", CREATE, 0600), fileno(stream));
            put(fileno(stream), 80);
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
    fputs("8", stream);
    fclose(stream);
}

CASE(folds) {
    FILE *text = fopen("data/text", "w");
    int blocks = create("data/blocks");
    for (int step = 0; step < 10; step++) {
        for (int i = 0; i < 20000; i++) fprintf(text, "%4d\n", i % 100); // small
        put(blocks, 100000), put(blocks, 100000);
        MPI_Barrier(WORLD);
    }
}

CASE(through_mpi) {
    MPI_File file;
    MPI_File_open(WORLD, "data/shared", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, rank * sizeof data, data, sizeof data, MPI_BYTE, IGNORE);
    MPI_File_close(&file);
}

CASE(paused) {
    FILE *out = fopen("data/paused", "w");
    fputs("1", out);
    MPI_Pcontrol(0);
    fputs("unrecorded", out), putc('.', out), put(create("data/unrecorded"), 1);
    MPI_Pcontrol(1);
    fputs("23", out);
    fclose(out);
}

CASE(killed) {
    int file = create("data/killed");
    for (int i = 0; i < 1000; i++) put(file, 3);
    raise(SIGKILL);
}

CASE(many_files) {
    for (int i = 0; i < 1000; i++) {
        char path[32];
        sprintf(path, "data/%d", i);
        int file = create(path);
        put(file, 1), close(file);
    }
}

CASE(long_run) {
    int file = create("data/long");
    for (int i = 0; i < 40000; i++) put(file, 2), MPI_Barrier(WORLD);
}

static FILE *shared_stream;

static void *write_lines(void *unused) {
    for (int i = 0; i < 20000; i++) fprintf(shared_stream, "%5d", i), putc('\n', shared_stream);
    return unused;
}

CASE(helpers) {
    pthread_t threads[3];
    shared_stream = fopen("data/lines", "w");
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, write_lines, NULL);
        write_lines(NULL);
        for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    }
    fclose(shared_stream);
}

static int alarm_file;

static void on_alarm(int signal) {
    int before = errno;
    put(alarm_file, 1);
    errno = before;
}

static void *write_until_cancelled(void *unused) {
    for (;;) fprintf(shared_stream, "%d", 1), fflush(shared_stream);
    return unused;
}

static void *churn_the_heap(void *unused) {
    for (int i = 0; i < 20000; i++) {
        void *volatile block = malloc(5000 + i);
        free(block);
    }
    return unused;
}

CASE(as_a_guest) {
    struct stat about;
    int file = create("data/file");
    errno = EDOM;
    put(file, 1), fstat(file, &about), stat("data/file", &about), close(create("data/other"));
    printf("errno kept: %d\n", errno == EDOM);
    printf("missing: %d\n", stat("data/no-such-name", &about) == -1 && errno == ENOENT);
    printf("bad address: %d\n", open((char *)8, O_RDONLY) == -1 && errno == EFAULT);
    printf("closed: %d\n", write(900, data, 1) == -1 && errno == EBADF);
    printf("read only: %d\n", fputs("x", fopen("data/file", "r")) == EOF && errno == EBADF);

    pthread_t thread;
    void *result;
    shared_stream = fopen("data/cancelled", "w");
    pthread_create(&thread, NULL, write_until_cancelled, NULL);
    while (stat("data/cancelled", &about) || about.st_size < 10) sched_yield();
    pthread_cancel(thread), pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED && fclose(shared_stream) == 0);

    alarm_file = create("data/alarms");
    signal(SIGALRM, on_alarm);
    for (int i = 0; i < 50; i++) {
        pthread_create(&thread, NULL, churn_the_heap, NULL);
        for (int j = 0; j < 20; j++) put(file, 1), raise(SIGALRM), pthread_kill(thread, SIGALRM);
        pthread_join(thread, NULL);
    }
}
