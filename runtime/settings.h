/* The TRACE_* settings: their names, defaults and syntax. trace-run checks its options with the
 * same table. Nothing here allocates or touches the locale. */
#pragma once

#include "format/typed.h"
#include "runtime/text.h"

#include <limits.h>

/* "id:launcher pid:directory". It makes a program's children part of its run. */
#define RUN_VARIABLE "TRACE_RUN"
/* A file to which each process of a run appends the path of its trace, for trace-run. */
#define RUN_LIST_VARIABLE "TRACE_RUN_LIST"

enum clock_choice { CLOCK_CHOICE_AUTO, CLOCK_CHOICE_COUNTER, CLOCK_CHOICE_MONOTONIC };
enum write_choice { WRITE_AUTO, WRITE_MAPPED, WRITE_BUFFERED };
enum patch_choice { PATCH_AUTO, PATCH_NEVER, PATCH_INSIST, PATCH_QUIET };

/* As TRACE_OUTPUT. */
#define OUTPUT_IN_MEMORY ":memory:"
#define DEFAULT_RING_BYTES (64ULL << 20)
#define BIT_NAME_BYTES 32
#define BIT_NAME_LIMIT 48

/* "user:NAME" in a filter, which takes effect once the program has named the bit. */
struct named_bit {
    char name[BIT_NAME_BYTES];
    bool remove;
};

struct settings {
    uint64_t filter;
    uint64_t level;
    uint64_t ring_bytes;
    uint64_t max_bytes; /* 0: half the free space */
    uint64_t snapshot_ns;
    uint64_t snapshot_interval_ns;
    uint64_t snapshot_keep_bytes;
    uint64_t clock;
    uint64_t write;
    uint64_t patch;
    uint64_t silent;
    uint64_t start_paused, start_delay_ns;
    uint64_t first_step, last_step; /* 0: no such bound */
    uint64_t sample_interval_ns;
    uint64_t gpu_latency, nvtx_mirror;
    size_t named_bit_count;
    struct named_bit named_bits[BIT_NAME_LIMIT];
    char output[PATH_MAX];
    char snapshot_function[1024];
    char step_name[1024];
};

struct setting {
    const char *variable;
    const char *option; /* trace-run's */
    const char *meaning;
    const char *accepted;
    bool (*parse)(struct settings *settings, struct span value);
    bool is_flag;
};

/* Ends with an empty entry. TRACE_FILTER comes first. */
extern const struct setting setting_table[];

void settings_init(struct settings *settings);
bool setting_is_blank(const char *value);
/* A blank value keeps the default. On failure, `problem` gets one line for the user. */
bool setting_apply(const struct setting *setting, struct settings *settings, const char *value,
                   struct text *problem);
const struct setting *setting_find(const char *variable);
/* Adds or removes a bit that now has a name, if the filter asks for that name. */
uint64_t filter_with_bit(const struct settings *settings, unsigned bit, const char *name);
/* Whether two names of a bit are one, whatever their case. */
bool bit_names_agree(const char *left, const char *right);
void filter_describe(struct text *text, uint64_t filter);
