// Cheap functions that are called often, beside others whose names are easily taken for theirs.
#include <functional>
#include <unistd.h>

#define STEP __attribute__((noinline))

static volatile long sink;

STEP void tiny() { sink = sink + 1; }
STEP void step() { sink = sink + 2; }
STEP void step_once() { sink = sink + 3; }
STEP void load(char *) { sink = sink + 4; }
STEP void load(char **) { sink = sink + 5; }
STEP void peek(int *) { sink = sink + 6; }
STEP void peek(int &) { sink = sink + 7; }
STEP void apply(std::function<void(int)> *) { sink = sink + 8; }
STEP void slow() { usleep(10); }
extern "C" STEP void odd$name() { sink = sink + 9; }

namespace shapes
{
template <class Item> struct Box {
    STEP long area() const { return sink; }
    STEP long operator*() const { return sink + 1; }
};
template <class Item> STEP void grow(Item) { sink = sink + 10; }
struct Pen {
    STEP ~Pen() { sink = sink + 11; }
};
} // namespace shapes

namespace
{
STEP void hidden() { sink = sink + 12; }
} // namespace

int main()
{
    int number = 0;
    shapes::Box<unsigned long> box;
    for (int i = 0; i < 200000; i++) {
        shapes::Pen pen;
        tiny();
        step();
        load(static_cast<char *>(nullptr));
        peek(&number);
        apply(nullptr);
        odd$name();
        sink = box.area() + *box;
        shapes::grow(1L);
        hidden();
    }
    for (int i = 0; i < 1000; i++)
        slow();
    step_once();
    load(static_cast<char **>(nullptr));
    peek(number);
}
