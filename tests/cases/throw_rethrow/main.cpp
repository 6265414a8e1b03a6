// A rethrow, destructors that run while unwinding, and throwing siblings from one indirect call.
#include <cstdio>
#define KEEP extern "C" __attribute__((noinline, used))

static volatile int total;

KEEP void release() { total += 1; }
KEEP void complain() { total += 2; }
KEEP void recover() { total += 3; }
KEEP void fail()
{
    if (total >= 0)
        throw 1;
    total += 4;
}

struct Guard {
    __attribute__((no_instrument_function, noinline)) ~Guard()
    {
        release();
        total += 5;
    }
};

KEEP void inner()
{
    Guard guard;
    fail();
    total += 6;
}

KEEP void middle()
{
    Guard guard;
    try {
        inner();
    } catch (int) {
        complain();
        throw;
    }
}

KEEP void outer()
{
    try {
        middle();
    } catch (int) {
        recover();
    }
    total += 7;
}

KEEP void small_task()
{
    if (total >= 0)
        throw 2;
    total += 8;
}
KEEP void twin_task()
{
    if (total >= 1)
        throw 3;
    total += 9;
}
KEEP void large_task()
{
    volatile char pad[3000];
    pad[total % 3000] = 1;
    if (total >= 0)
        throw pad[total % 3000] + 0;
}
static void (*volatile tasks[])() = { small_task, twin_task, large_task };

KEEP void dispatch()
{
    for (volatile int i = 0; i < 30; i = i + 1) {
        try {
            tasks[i % 3]();
        } catch (int) {
            total += 10;
        }
    }
}

int main()
{
    for (int i = 0; i < 9; i++)
        outer();
    dispatch();
    std::printf("%d\n", total);
}
