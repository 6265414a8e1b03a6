// Known call paths for the rules to cut.
#include <algorithm>
#include <cstdio>
#include <dlfcn.h>
#include <vector>

#define STEP __attribute__((noinline))

static volatile long sink;

STEP void leaf() { sink = sink + 1; }
STEP void leaf(int) { sink = sink + 2; }

namespace logging
{
STEP void format() { leaf(); }
STEP void write() { format(); }
} // namespace logging

STEP void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        leaf(0);
}

STEP void handle()
{
    logging::write();
    leaf();
}

STEP void visit(std::vector<int> &values)
{
    std::for_each(values.begin(), values.end(), [](int) { leaf(0); });
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 3000; i++)
        handle();
    logging::write();
    recurse(1000);
    std::vector<int> values(5);
    visit(values);
    if (argc > 1)
        reinterpret_cast<void (*)()>(dlsym(dlopen(argv[1], RTLD_NOW), "plugin_entry"))();
}
