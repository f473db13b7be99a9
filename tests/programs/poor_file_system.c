/* Makes the paths that contain "poor" act as a cluster's file system may. Locks always fail.
 * POOR=shared: it calls itself Lustre, and a shared mapping of it ends the process.
 * POOR=unmappable: such a mapping fails.
 * QUOTA=BYTES: each file may have that size, and with TELLS_QUOTA=BYTES the user's quota says so. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/quota.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static int is_poor(int descriptor) {
    char link[64], path[1024] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "poor");
}

static int is(const char *kind) { return getenv("POOR") && !strcmp(getenv("POOR"), kind); }

int flock(int descriptor, int operation) {
    return is_poor(descriptor) ? (errno = ENOSYS, -1) : syscall(SYS_flock, descriptor, operation);
}

int fcntl(int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    long argument = va_arg(rest, long);
    va_end(rest);
    int is_lock = command == F_SETLK || command == F_SETLKW || command == F_GETLK;
    return is_lock && is_poor(descriptor) ? (errno = ENOSYS, -1) : syscall(SYS_fcntl, descriptor, command, argument);
}

int fstatfs(int descriptor, struct statfs *about) {
    int code = syscall(SYS_fstatfs, descriptor, about);
    if (is("shared") && is_poor(descriptor)) about->f_type = 0x0bd00bd0;
    return code;
}

void *mmap(void *at, size_t length, int protection, int flags, int descriptor, off_t offset) {
    if (flags & MAP_SHARED && is_poor(descriptor)) {
        if (is("shared")) abort();
        if (is("unmappable")) return errno = ENOSYS, MAP_FAILED;
    }
    return (void *)syscall(SYS_mmap, at, length, protection, flags, descriptor, offset);
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t length, off_t offset) {
    if (getenv("QUOTA") && offset + length > atol(getenv("QUOTA")) && is_poor(descriptor)) return errno = EDQUOT, -1;
    return syscall(SYS_pwrite64, descriptor, bytes, length, offset);
}

int quotactl(int command, const char *device, int id, caddr_t out) {
    if (!getenv("TELLS_QUOTA") || command != QCMD(Q_GETQUOTA, USRQUOTA) || id != geteuid()) return errno = ESRCH, -1;
    *(struct dqblk *)out = (struct dqblk){.dqb_curspace = 1 << 30, .dqb_bhardlimit = ((1 << 30) + atol(getenv("TELLS_QUOTA"))) / 1024};
    return 0;
}
