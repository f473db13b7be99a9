/* A library that calls Python back, as PETSc does. */
static volatile int calls;

void call_back(void (*function)(void)) {
    function();
    calls++;
}
