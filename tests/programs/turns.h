/* Fixes the order in which threads act, by means that the race detector cannot see. */
#include <sched.h>

static volatile int turn;

__attribute__((noinline, no_sanitize("thread"))) static void await_turn(int wanted) {
    while (turn < wanted) sched_yield();
}

__attribute__((noinline, no_sanitize("thread"))) static void pass_turn(void) { turn = turn + 1; }

#define IN_TURN(number, statement) do { await_turn(number); statement; pass_turn(); } while (0)
