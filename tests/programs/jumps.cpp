// A cheap function fails twice: once at once, after which its caller sleeps for 300 ms, and once
// after 30 ms of its own. Usage: jumps throw|longjmp|siglongjmp
#include <csetjmp>
#include <unistd.h>
#define KEEP extern "C" __attribute__((noinline))

static sigjmp_buf out;
static char how;

KEEP void check(int delay_us)
{
    if (delay_us < 0)
        return;
    usleep(delay_us);
    if (how == 't')
        throw 1;
    if (how == 'l')
        longjmp(out, 1);
    siglongjmp(out, 1);
}

KEEP void attempt(int delay_us)
{
    try {
        if (!sigsetjmp(out, 0))
            check(delay_us);
    } catch (int) {
    }
    usleep(delay_us ? 0 : 300000);
}

int main(int, char **argv)
{
    how = argv[1][0];
    for (volatile int i = -5000; i < 0; i = i + 1)
        check(i);
    attempt(0);
    attempt(30000);
}
