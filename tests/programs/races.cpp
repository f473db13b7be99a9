// C++'s own threads. With an argument, the second one does not wait for the first.
#include <condition_variable>
#include <cstdio>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "turns.h"

long x;

static const std::string &name() {
    static const std::string once(100, 'x');
    return once;
}

int main(int argc, char **) {
    std::mutex mutex;
    std::condition_variable changed;
    bool ready = false;
    auto shared = std::make_shared<std::string>("shared");
    std::thread first([&, shared] {
        await_turn(1); // Or its end could order it before the second, through the shared pointer.
        long sum = name().size() + shared->size();
        x = sum; // <threads
        std::lock_guard<std::mutex> held(mutex);
        ready = true;
        changed.notify_one();
        pass_turn();
    });
    auto second = std::async(std::launch::async, [&, shared] {
        pass_turn();
        if (argc == 1) {
            std::unique_lock<std::mutex> held(mutex);
            changed.wait(held, [&] { return ready; });
        }
        await_turn(2);
        long seen = x; // threads>
        return std::to_string(seen + name().size());
    });
    shared.reset();
    std::puts(second.get().c_str());
    first.join();
}
