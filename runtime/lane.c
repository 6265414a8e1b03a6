/* The life of lanes: made, handed from owner to owner, and inherited across fork. */
#include "runtime/lane.h"

#include "runtime/file.h"
#include "runtime/pool.h"
#include "runtime/quiet.h"
#include "runtime/session.h"
#include "runtime/stack.h"
#include "runtime/stream.h"
#include "runtime/table.h"
#include "runtime/ticker.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define GATE_SHUT 4
#define PROBES_PER_OPEN 2
#define SHELF_LANES 1024

enum standing { UNBORN, OWNED, RETIRING, FREE, CHANGING };

struct lane lane_none = { .gate = GATE_SHUT };
THREAD_LOCAL struct lane *fntrace_lane = &lane_none;

/* Taken as they are needed: a large table would count against the program's mlockall. */
static struct shelf {
    unsigned char standings[SHELF_LANES];
    struct lane *lanes[SHELF_LANES];
} * shelves[(LANE_LIMIT + SHELF_LANES - 1) / SHELF_LANES];
static uint32_t lane_count, next_probe;
static uint64_t last_serial;

static uint32_t lanes_known(void)
{
    uint32_t count = LOAD(lane_count);
    return count < LANE_LIMIT ? count : LANE_LIMIT;
}

static unsigned char *standing_of(uint32_t number)
{
    /* The thread that took the number may not have put up its shelf yet. */
    static unsigned char unborn = UNBORN;
    struct shelf *shelf = LOAD(shelves[number / SHELF_LANES]);
    return shelf ? &shelf->standings[number % SHELF_LANES] : &unborn;
}

static struct lane **place_of(uint32_t number)
{
    return &shelves[number / SHELF_LANES]->lanes[number % SHELF_LANES];
}

static bool put_up_shelf(uint32_t number)
{
    struct shelf *none = NULL, **place = &shelves[number / SHELF_LANES];
    if (!LOAD(*place))
        SWAP_IF(*place, none, memory_take(sizeof **place));
    return LOAD(*place);
}

bool lane_is_recording(const struct lane *lane)
{
    return session_is_recording() && lane->generation == session.generation;
}

void lanes_reset(void)
{
    memset(shelves, 0, sizeof shelves);
    lane_count = 0;
}

struct lane *lanes_next(uint32_t *cursor)
{
    while (*cursor < lanes_known()) {
        unsigned char standing = LOAD(*standing_of((*cursor)++));
        if (standing == OWNED || standing == RETIRING)
            return *place_of(*cursor - 1);
    }
    return NULL;
}

/* Gives a lane that has only its shadow stack a number and a place in the file. */
static bool enrol(struct lane *lane)
{
    lane->number = ADD(lane_count, 1) - 1;
    if (lane->number >= LANE_LIMIT) {
        session_stop(STOP_TOO_MANY_LANES, 0);
        return false;
    }
    struct block *block =
        file_add_block(BLOCK_LANE, lane->number, 0, sizeof *block + sizeof *lane->state);
    if (!block || !table_init(lane) || !put_up_shelf(lane->number))
        return false;
    ADD(file_status->lanes, 1);
    lane->state = (struct lane_state *)(block + 1);
    lane->generation = session.generation;
    lane->weighs_calls =
        session.settings.level < LEVEL_QUIET || session.settings.snapshot_function[0];
    lane->random = clock_ticks();
    stack_link_mirror(lane);
    *place_of(lane->number) = lane;
    return true;
}

static void begin_track(struct lane *lane, enum track_kind kind)
{
    lane->kind = kind;
    lane->serial = ADD(last_serial, 1);
    /* A vfork child runs on its parent's lane, whose thread must not be taken for gone. */
    lane->tid = (int)(SYS(getpid) == session.pid ? SYS(gettid) : session.pid);
    lane->pthread = pthread_self();
    lane->alt_low = lane->alt_high = 0;
    lane->jump_ticks = 0;
    lane->gate = lane->seen_tick = GATE_STALE;
    stream_begin_track(lane);
    quiet_begin_track(lane);
    STORE(*standing_of(lane->number), OWNED);
}

static void end_track(struct lane *lane)
{
    if (lane_is_busy(lane))
        lane_recover(lane);
    stack_unwind(lane, lane->frames, lane->last_ticks);
    lane->floor = lane->frames;
    quiet_tally(lane);
    stream_end_track(lane);
    if (lane->side)
        lane_close(lane->side);
    lane->side = NULL;
}

/* Takes a lane in that standing, provided that nothing can still run on it. */
static struct lane *claim(uint32_t number, unsigned char standing)
{
    if (!SWAP_IF(*standing_of(number), standing, CHANGING))
        return NULL;
    struct lane *lane = *place_of(number);
    if (standing == FREE)
        return lane;
    if (lane->kind == TRACK_THREAD && SYS(tgkill, session.pid, lane->tid, 0) == -ESRCH &&
        SYS(getpid) == session.pid) {
        end_track(lane);
        return lane;
    }
    STORE(*standing_of(number), standing);
    return NULL;
}

static struct lane *claim_any(unsigned char standing)
{
    struct lane *lane = NULL;
    for (uint32_t first = 0; !lane && first < lanes_known(); first += SHELF_LANES) {
        const struct shelf *shelf = LOAD(shelves[first / SHELF_LANES]);
        for (size_t at = 0; shelf && !lane; at++) {
            const unsigned char *found = memchr(shelf->standings + at, standing, SHELF_LANES - at);
            if (!found)
                break;
            at = (size_t)(found - shelf->standings);
            lane = claim(first + (uint32_t)at, standing);
        }
    }
    return lane;
}

struct lane *lane_open(enum track_kind kind)
{
    SHIELDED;
    struct lane *lane = claim_any(FREE);
    if (!lane)
        lane = claim_any(RETIRING);
    /* A thread can end unannounced, if its first hook comes after its destructors. */
    for (int i = 0; !lane && i < PROBES_PER_OPEN && lanes_known(); i++)
        lane = claim(ADD(next_probe, 1) % lanes_known(), OWNED);
    if (!lane) {
        lane = memory_take(sizeof *lane);
        if (!lane || !stack_init(lane) || !enrol(lane))
            return NULL;
    }
    begin_track(lane, kind);
    return lane;
}

bool lane_inherit(struct lane *lane)
{
    SHIELDED;
    table_deinit(lane);
    struct frame *top = lane->top, *floor = lane->floor, *frames = lane->frames;
    struct frame *frames_end = lane->frames_end;
    enum track_kind kind = lane->kind;
    memset(lane, 0, sizeof *lane);
    lane->gate = lane->seen_tick = GATE_STALE;
    lane->frames = lane->top = lane->written = frames;
    lane->frames_end = frames_end;
    lane->floor = floor;
    if (!enrol(lane))
        return false;
    begin_track(lane, kind);
    stack_adopt(lane, top);
    return true;
}

void lane_recover(struct lane *lane)
{
    SHIELDED;
    for (; lane && lane->generation == session.generation; lane = lane->side) {
        if (lane->kind == TRACK_SIGNAL)
            lane->top = lane->floor = lane->frames;
        if (lane->written > lane->top)
            lane->written = lane->top;
        memset(lane->state->mirror, 0, sizeof lane->state->mirror);
        stream_recover(lane);
        quiet_recover(lane);
        stream_reveal(lane, stream_now(lane));
        lane_leave(lane);
    }
}

void lane_settle(struct lane *lane, bool unwind)
{
    SHIELDED;
    if (lane_is_busy(lane))
        lane_recover(lane);
    quiet_catch_up(lane);
    uint64_t now = stream_now(lane);
    if (unwind)
        stack_unwind(lane, lane->frames, now);
    stream_reveal(lane, now);
    quiet_tally(lane);
    stream_read_name(lane);
    stream_end_track(lane);
    lane_leave(lane);
}

void lane_retire(struct lane *lane)
{
    /* Another thread may be probing it, which takes one system call. */
    for (unsigned char standing = OWNED;
         !SWAP_IF(*standing_of(lane->number), standing, RETIRING) && standing == CHANGING;
         standing = OWNED)
        SYS(sched_yield);
}

void lane_close(struct lane *lane)
{
    SHIELDED;
    if (!lane_is_recording(lane))
        return;
    end_track(lane);
    for (unsigned char standing = OWNED; !SWAP_IF(*standing_of(lane->number), standing, FREE);
         standing = OWNED)
        SYS(sched_yield);
}
