/* What the macros of <fntrace.h> are made of. Include that, not this. */
#ifndef FNTRACE_ABI_H
#define FNTRACE_ABI_H

#include <stddef.h>
#include <stdint.h>

#define FNTRACE_INLINE_ static inline __attribute__((always_inline, no_instrument_function, unused))

#if defined(FNTRACE_DISABLE)
#define FNTRACE_API_(declaration, nothing) \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wunused-parameter\"") \
        FNTRACE_INLINE_ declaration \
    { \
        nothing; \
    } \
    _Pragma("GCC diagnostic pop")
#define FNTRACE_PASSES_(which, level, mask) ((void)(level), (void)(mask), 0)
#else
#if defined(__clang__)
#define FNTRACE_API_(declaration, nothing) \
    __attribute__((visibility("default"), nothrow)) declaration;
#else
#define FNTRACE_API_(declaration, nothing) \
    __attribute__((visibility("default"), nothrow, noplt)) declaration;
#endif
#define FNTRACE_PASSES_(which, level, mask) \
    ((__atomic_load_n(&fntrace_filter_->which, __ATOMIC_RELAXED) & (mask)) && \
     (level) <= __atomic_load_n(&fntrace_filter_->level_, __ATOMIC_RELAXED))
#endif

#ifdef __cplusplus
#define FNTRACE_NULL_ nullptr
#define FNTRACE_AS_(type, value) static_cast<type>(value)
#define FNTRACE_LIST_(...) fntrace_list_({ __VA_ARGS__ })
#else
#define FNTRACE_NULL_ NULL
#define FNTRACE_AS_(type, value) ((type)(value))
#define FNTRACE_LIST_(...) ((const struct fntrace_arg_[]){ __VA_ARGS__ })
#endif

#define FNTRACE_JOIN_(left, right) left##right
#define FNTRACE_UNIQUE_(number) FNTRACE_JOIN_(fntrace_scope_, number)
#define FNTRACE_TEXT_(text) fntrace_text_of_(text, __builtin_constant_p(text))
#define FNTRACE_WITH_(first, ...) first, FNTRACE_LIST_(__VA_ARGS__)
#define FNTRACE_NAMED_(name, ...) FNTRACE_TEXT_(name), FNTRACE_LIST_(__VA_ARGS__)
#define FNTRACE_IF_(level, mask, call) \
    (__builtin_expect(fntrace_active(level, mask), 0) ? call : (void)0)
#define FNTRACE_BEGIN_(level, mask, frame, ...) \
    fntrace_scope_of_(__builtin_expect(fntrace_active(level, mask), 0) \
                          ? fntrace_scope_begin_(FNTRACE_NAMED_(__VA_ARGS__), frame) \
                          : 0)

/* In place of a size: the text ends with a NUL; and it also never changes. */
#define FNTRACE_TERMINATED_ (SIZE_MAX - 1)
#define FNTRACE_LITERAL_ SIZE_MAX

#ifdef __cplusplus
extern "C" {
#endif

struct fntrace_text_ {
    const char *chars;
    size_t size;
};

enum fntrace_type_ {
    FNTRACE_NO_ARG_,
    FNTRACE_INT_,
    FNTRACE_UINT_,
    FNTRACE_REAL_,
    FNTRACE_BOOL_,
    FNTRACE_STRING_,
    FNTRACE_KIND_
};

struct fntrace_arg_ {
    enum fntrace_type_ type;
    struct fntrace_text_ key;
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        struct fntrace_text_ text;
    } value;
};

struct fntrace_scope {
    uint64_t token_; /* 0 if it is not recorded, or has ended */
};

struct fntrace_filter_state_ {
    uint64_t mask_;
    uint64_t unpaused_mask_;
    uint32_t level_;
};

#ifndef FNTRACE_DISABLE
extern __attribute__((visibility("default"))) const struct fntrace_filter_state_ *fntrace_filter_;
#endif

/* `frame` is that of the function whose block the scope ends with, or NULL. */
FNTRACE_API_(uint64_t fntrace_scope_begin_(struct fntrace_text_ name,
                                           const struct fntrace_arg_ *args, const void *frame),
             return 0)
FNTRACE_API_(void fntrace_scope_end_(uint64_t token), )
FNTRACE_API_(void fntrace_scope_args_(uint64_t token, const struct fntrace_arg_ *args), )
FNTRACE_API_(void fntrace_mark_(struct fntrace_text_ name, const struct fntrace_arg_ *args), )
FNTRACE_API_(void fntrace_activity_begin_(uint64_t id, struct fntrace_text_ name,
                                          const struct fntrace_arg_ *args), )
FNTRACE_API_(void fntrace_activity_end_(uint64_t id, const struct fntrace_arg_ *args), )
FNTRACE_API_(void fntrace_span_(struct fntrace_text_ track, uint64_t start_ns, uint64_t end_ns,
                                struct fntrace_text_ name, const struct fntrace_arg_ *args), )
FNTRACE_API_(void fntrace_counter_(struct fntrace_text_ name, double value), )
FNTRACE_API_(void fntrace_flow_(uint64_t id, struct fntrace_text_ name, int is_in), )
FNTRACE_API_(void fntrace_alloc_(struct fntrace_text_ place, void *address, size_t bytes), )
FNTRACE_API_(void fntrace_free_(struct fntrace_text_ place, void *address), )
FNTRACE_API_(void fntrace_step_(int is_epoch), )
FNTRACE_API_(void fntrace_figure_(int which, uint64_t value), )
FNTRACE_API_(int fntrace_gauge_(uint32_t level, uint64_t mask, const char *name,
                                const volatile void *pointer, size_t size),
             return 0)

FNTRACE_INLINE_ int fntrace_counts_(uint32_t level, uint64_t mask)
{
    return FNTRACE_PASSES_(unpaused_mask_, level, mask);
}

/* An ELF note tells the runtime, as it loads, to follow the open calls until the start. */
FNTRACE_INLINE_ void fntrace_declare_start_(void)
{
#ifndef FNTRACE_DISABLE
    __asm__(".pushsection .note.fntrace, \"a\", %note\n.balign 4\n.long 8, 0, 256\n"
            ".asciz \"fntrace\"\n.popsection");
#endif
}

FNTRACE_INLINE_ struct fntrace_scope fntrace_scope_of_(uint64_t token)
{
    struct fntrace_scope scope = { token };
    return scope;
}

FNTRACE_INLINE_ struct fntrace_arg_ fntrace_uint_(struct fntrace_text_ key, enum fntrace_type_ type,
                                                  uint64_t value)
{
    struct fntrace_arg_ arg;
    arg.type = type;
    arg.key = key;
    arg.value.text.size = 0;
    arg.value.natural = value;
    return arg;
}

FNTRACE_INLINE_ struct fntrace_arg_ fntrace_no_arg_(void)
{
    struct fntrace_text_ none = { FNTRACE_NULL_, 0 };
    return fntrace_uint_(none, FNTRACE_NO_ARG_, 0);
}

FNTRACE_INLINE_ struct fntrace_arg_ fntrace_int_(struct fntrace_text_ key, int64_t value)
{
    return fntrace_uint_(key, FNTRACE_INT_, FNTRACE_AS_(uint64_t, value));
}

FNTRACE_INLINE_ struct fntrace_arg_ fntrace_real_(struct fntrace_text_ key, double value)
{
    struct fntrace_arg_ arg = fntrace_uint_(key, FNTRACE_REAL_, 0);
    arg.value.real = value;
    return arg;
}

FNTRACE_INLINE_ struct fntrace_arg_ fntrace_string_(struct fntrace_text_ key,
                                                    struct fntrace_text_ value)
{
    struct fntrace_arg_ arg = fntrace_uint_(key, FNTRACE_STRING_, 0);
    arg.value.text = value;
    return arg;
}

#ifdef __cplusplus
}
#endif

FNTRACE_INLINE_ struct fntrace_text_ fntrace_text_of_(const char *chars, int is_literal)
{
    struct fntrace_text_ text = { chars, is_literal ? FNTRACE_LITERAL_ : FNTRACE_TERMINATED_ };
    return text;
}

#ifdef __cplusplus
extern "C++" {
template <class String>
FNTRACE_INLINE_ auto fntrace_text_of_(const String &string, int)
    -> decltype(static_cast<void>(string.data() + string.size()), fntrace_text_())
{
    return fntrace_text_{ string.data(), string.size() };
}

template <size_t Count>
FNTRACE_INLINE_ const fntrace_arg_ *fntrace_list_(const fntrace_arg_ (&args)[Count])
{
    return args;
}
}
#endif

#endif
