/* The tick: one word that every hook compares with the value its lane last saw. A thread advances
 * it while quiet calls are being made. Anything else that all lanes must notice advances it too. */
#pragma once

#include "runtime/guest.h"

/* Ticks are odd. These are not, and no lane's gate ever holds them. */
#define TICK_UNSTARTED 0
#define TICK_OFF 2
#define TICK_STEP 2
/* A stamp is late by at most this share of the time since. */
#define TICK_STAMP_PRECISION 32

/* A page of its own, which the kernel zeroes in a child however it was forked. */
struct tick_page {
    uintptr_t tick;
    int starting;
    int controlling; /* a thread is starting, stopping or resetting the recording */
    /* The threads inside a shield, and whether one keeps the others out. */
    int shields __attribute__((aligned(128)));
    int excluded;
} __attribute__((aligned(ARCH_LARGEST_PAGE_BYTES)));

extern EXPORTED struct tick_page fntrace_tick_page;

static inline uintptr_t tick_now(void)
{
    return LOAD(fntrace_tick_page.tick);
}

/* Sets the first tick of a process, which is later than any its parent's lanes have seen. */
void ticker_open(void);
/* Sets a tick again, after the recording had stopped. */
void ticker_reopen(void);
void tick_advance(void);
/* A clock reading taken soon after `tick` began, or 0 if there is none yet. */
uint64_t tick_stamp(uintptr_t tick);

/* Makes sure that the tick will advance again. Call it after reading the tick. False if no thread
 * can be had, and then no call may be quiet. */
bool ticker_keep_going(void);
/* 0 if there is no tick thread. */
int ticker_tid(void);
/* Between these two the process has no tick thread. */
void ticker_step_aside(void);
void ticker_step_back(void);
