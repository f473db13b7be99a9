/* A library that calls Python back, as PETSc does. */
#include <pthread.h>

static volatile int calls;

void call_back(void (*function)(void)) {
    function();
    calls++;
}

/* Python makes and frees a state for this thread at each turn. */
static void *take_turns(void *function) {
    for (int turn = 0; turn < 3; turn++) ((void (*)(void))function)();
    return 0;
}

void call_back_in_thread(void *function) {
    pthread_t thread;
    pthread_create(&thread, 0, take_turns, function);
    pthread_join(thread, 0);
}
