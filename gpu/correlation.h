/* CUPTI's 32-bit correlation ids, widened so that they never wrap; and the ranges of them whose
 * work is left out, since it was launched while that was not being recorded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For a call that is being made. */
uint64_t correlation_of_call(uint32_t id);
/* For a record, whose call was made up to 2^32 calls ago. 0 is no call. */
uint64_t correlation_of_record(uint32_t id);

#define PAUSES_KEPT 16

struct pauses {
    struct {
        uint64_t after, last;
    } ranges[PAUSES_KEPT];
    unsigned count;
};

/* From the latest call on. One thread at a time. */
void pauses_begin(struct pauses *pauses);
void pauses_end(struct pauses *pauses);
/* Leaves out the work of every call so far. */
void correlation_forget(void);
bool correlation_is_wanted(const struct pauses *pauses, uint64_t correlation);
