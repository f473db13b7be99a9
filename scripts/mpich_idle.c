/* Preloaded into Debian's MPICH, which spins while it waits, so that more ranks than cores get on.
 * It sleeps, since sched_yield does nothing between sessions, and each rank has its own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

unsigned ucp_worker_progress(void *worker) {
    static __thread unsigned (*next)(void *), idle;
    if (!next) next = dlsym(RTLD_NEXT, "ucp_worker_progress");
    unsigned events = next(worker);
    idle = events ? 0 : idle + 1;
    /* Unlike nanosleep, the bare call is no cancellation point. */
    if (idle % 64 == 63) syscall(SYS_nanosleep, &(struct timespec){0, 1000}, NULL);
    return events;
}
