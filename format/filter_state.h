/* What filter.c, which takes the events, shares with filter_details.c. */
#pragma once

#include "format/costs.h"
#include "format/filter.h"

#define FILTER_BATCH_EVENTS 512

enum { IS_KNOWN = 1, IS_NAMED = 2, IS_ROOT = 4 };
enum window { BEFORE, INSIDE, AFTER };

struct frame {
    uint64_t start_ns;
    uint64_t origin_ns;    /* the start of its first piece */
    uint64_t accounted_ns; /* the filter's, when it began */
    uint64_t held_ns;      /* samples that wait for it to be passed on */
    uint64_t hooks_ps;     /* what the dropped calls that it keeps have cost */
    size_t depth;          /* among the wanted calls */
    size_t keeper;         /* the nearest wanted frame: itself, a caller, or 0 */
    uint32_t function;
    uint8_t flags;
    bool is_picked;            /* `where` asks for it */
    bool is_under, is_in_pick; /* `under` and `where` ask for it or for a caller */
    bool is_passed;
};

struct filter {
    struct sink sink;
    struct sink *next;
    struct selection *selection;
    const struct catalog *catalog;
    GByteArray *matches; /* by function */
    GByteArray *work;    /* what became of each piece of the process's device work */

    struct costs costs;
    struct pick place;
    struct track track;
    bool takes_track, has_begun;
    enum window window;
    struct frame *frames; /* frames[0] is no call */
    size_t depth, capacity;
    size_t settled; /* no frame up to here is waiting to be passed on */
    GArray *split;  /* struct frame: those that are about to resume */
    /* Time that the next sink knows of: it grows by each timed call and sample passed on. */
    uint64_t accounted_ns;
    uint64_t passed_ns; /* the last time passed on */
    size_t batched;
    struct event batch[FILTER_BATCH_EVENTS];
};

/* Hands on the batch, beginning the track if need be. */
void filter_flush(struct filter *filter);
/* IS_NAMED if `functions` allows it, and IS_ROOT if `under` asks for it. */
unsigned filter_match(struct filter *filter, uint32_t index);
void filter_pass_enter(struct filter *filter, struct frame *frame);
/* Passes on the wanted calls that have lasted long enough by now. */
void filter_catch_up(struct filter *filter, uint64_t now_ns);
/* What begins at the very edge of the selected time belongs to what follows it. */
void filter_move_window(struct filter *filter, uint64_t now_ns, bool begins);
void filter_take_detail(struct sink *sink, const struct detail *detail);
