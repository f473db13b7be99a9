/* Libraries that come and go, and frames of varying size. */
#include "cases.h"

#include <dlfcn.h>

CASE(plugins) {
    for (char **name = arguments + 2; *name; name++) {
        void *library = dlopen(*name, RTLD_NOW);
        ((void (*)(void))dlsym(library, "plugin"))();
        dlclose(library);
    }
}

__attribute__((noinline)) static void inner(int length) {
    volatile char varying[length];
    varying[0] = 0;
    MPI_Barrier(WORLD); /* inner */
    data[0] += varying[0];
}

__attribute__((noinline)) static void left(int length) { inner(length), data[1]++; /* left */ }
__attribute__((noinline)) static void right(int length) { inner(length), data[2]++; /* right */ }

CASE(stacks) {
    for (int i = 1; i < 20; i++) left(16 * i), right(400 - 16 * i);
}
