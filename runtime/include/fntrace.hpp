/* fntrace's C++ API: a scope that can be moved and stopped early. The macros of <fntrace.h> work
 * too, and take std::string and std::string_view. */
#ifndef FNTRACE_HPP
#define FNTRACE_HPP

#include "fntrace.h"

#include <type_traits>

#define FNTRACE_MEMBER_ __attribute__((always_inline, no_instrument_function))

namespace fntrace
{

/* A name or a value may be a function, which is called only if the scope is recorded. */
class scope
{
  public:
    FNTRACE_MEMBER_ scope() noexcept : state_{ 0 }
    {
    }

    /* Takes over the result of FNTRACE_BEGIN. */
    FNTRACE_MEMBER_ scope(fntrace_scope begun) noexcept : state_(begun)
    {
    }

    template <class Name>
    FNTRACE_MEMBER_ explicit scope(const Name &name, const char *kind = nullptr)
        : scope(1, FNTRACE_ALL, name, kind)
    {
    }

    template <class Name>
    FNTRACE_MEMBER_ scope(uint32_t level, uint64_t mask, const Name &name,
                          const char *kind = nullptr)
        : state_(FNTRACE_BEGIN_AT(level, mask, result(name, 0), FNTRACE_KIND(kind)))
    {
    }

    FNTRACE_MEMBER_ scope(scope &&other) noexcept : state_(other.state_)
    {
        other.state_.token_ = 0;
    }

    FNTRACE_MEMBER_ scope &operator=(scope &&other) noexcept
    {
        if (this != &other) {
            stop();
            state_ = other.state_;
            other.state_.token_ = 0;
        }
        return *this;
    }

    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

    FNTRACE_MEMBER_ ~scope()
    {
        stop();
    }

    FNTRACE_MEMBER_ void stop() noexcept
    {
        fntrace_end(&state_);
    }

    FNTRACE_MEMBER_ explicit operator bool() const noexcept
    {
        return state_.token_ != 0;
    }

    template <class Value> FNTRACE_MEMBER_ scope &arg(const char *key, const Value &value)
    {
        FNTRACE_ARGS(state_, typed(key, result(value, 0)));
        return *this;
    }

  private:
    template <class Function>
    FNTRACE_MEMBER_ static auto result(const Function &function, int) -> decltype(function())
    {
        return function();
    }

    template <class Value> FNTRACE_MEMBER_ static const Value &result(const Value &value, long)
    {
        return value;
    }

    template <class Number>
    FNTRACE_MEMBER_ static
        typename std::enable_if<std::is_arithmetic<Number>::value, fntrace_arg_>::type
        typed(const char *key, Number value)
    {
        return std::is_same<Number, bool>::value ? FNTRACE_BOOL(key, static_cast<int>(value))
               : std::is_floating_point<Number>::value
                   ? FNTRACE_REAL(key, static_cast<double>(value))
               : std::is_signed<Number>::value ? FNTRACE_INT(key, static_cast<int64_t>(value))
                                               : FNTRACE_UINT(key, static_cast<uint64_t>(value));
    }

    template <class Text>
    FNTRACE_MEMBER_ static auto typed(const char *key, const Text &value)
        -> decltype(static_cast<void>(fntrace_text_of_(value, 0)), fntrace_arg_())
    {
        return FNTRACE_STRING(key, value);
    }

    fntrace_scope state_;
};

} // namespace fntrace

#endif
