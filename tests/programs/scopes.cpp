// The C++ scope object, and the macros with C++'s strings. Valid from C++11 on.
#include <cstdio>
#include <fntrace.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#if __cplusplus >= 201703L
#include <string_view>
#endif

static int evaluated;

__attribute__((noinline)) static fntrace::scope make()
{
    return fntrace::scope("made", "operator");
}

__attribute__((noinline)) static void thrower()
{
    FNTRACE_SCOPE("thrown through");
    throw std::runtime_error("out");
}

int main()
{
    fntrace::scope moved;
    {
        fntrace::scope made = make();
        made.arg("int", -1).arg("size", sizeof(int)).arg("real", 0.5F).arg("flag", true);
        made.arg("text", std::string("string")).arg("literal", "chars").arg("lazy", [] {
            return 7;
        });
        moved = std::move(made);
    }
    FNTRACE_MARK("inside");
    moved.stop();
    FNTRACE_MARK("outside");
    {
        fntrace::scope named([] { return "from " + std::to_string(++evaluated); });
        fntrace::scope off(9, FNTRACE_ALL, [] { return std::to_string(++evaluated); });
        off.arg("never", [] { return ++evaluated; });
        FNTRACE_SCOPE(std::string("a ") + "string", FNTRACE_STRING("key", std::to_string(5)));
    }
#if __cplusplus >= 201703L
    FNTRACE_MARK(std::string_view("view, cut").substr(0, 4));
#else
    FNTRACE_MARK("view");
#endif
    try {
        thrower();
    } catch (const std::exception &) {
        FNTRACE_MARK("caught");
    }
    printf("%d\n", evaluated);
}
