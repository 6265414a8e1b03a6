// A coroutine that is resumed from two functions and on two threads, and destroyed while suspended.
#include <coroutine>
#include <cstdio>
#include <thread>

#define KEPT __attribute__((noinline))

struct Numbers {
    struct promise_type {
        int value;
        Numbers get_return_object() { return { Handle::from_promise(*this) }; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(int next) { return value = next, std::suspend_always{}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    using Handle = std::coroutine_handle<promise_type>;
    Handle handle;
};

static volatile int total;

KEPT int produce(int i) { return total = total + 1, i; }

KEPT void consume(int value) { total = total + value; }

KEPT Numbers numbers()
{
    for (int i = 0;; i++)
        co_yield produce(i);
}

KEPT void take(Numbers &source, int count)
{
    for (int i = 0; i < count; i++) {
        source.handle.resume();
        consume(source.handle.promise().value);
    }
}

int main()
{
    Numbers source = numbers();
    take(source, 5);
    std::thread([&] { take(source, 3); }).join();
    source.handle.destroy();
    consume(0);
    std::printf("%d\n", total);
}
