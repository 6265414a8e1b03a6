/* The life of lanes: made, handed from owner to owner, and inherited across fork. */
#include "runtime/lane.h"

#include "runtime/control.h"
#include "runtime/file.h"
#include "runtime/follow.h"
#include "runtime/names.h"
#include "runtime/pool.h"
#include "runtime/quiet.h"
#include "runtime/scopes.h"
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

struct lane *lane_numbered(uint32_t number)
{
    return number < lanes_known() && LOAD(*standing_of(number)) != UNBORN ? *place_of(number)
                                                                          : NULL;
}

/* A forked child's lanes are not, until it takes them over. */
static bool is_shelved(const struct lane *lane)
{
    return lane_numbered(lane->number) == lane;
}

static bool shelve(struct lane *lane)
{
    lane->number = ADD(lane_count, 1) - 1;
    if (lane->number >= LANE_LIMIT) {
        session_stop(STOP_TOO_MANY_LANES, 0);
        return false;
    }
    if (!put_up_shelf(lane->number))
        return false;
    *place_of(lane->number) = lane;
    lane->last_token = (uint64_t)lane->number << TOKEN_SHIFT | (lane->last_token & TOKEN_BITS);
    lane->side = NULL;
    return true;
}

/* Gives a lane a place in the present file, and forgets what it knew of another. */
static bool enrol(struct lane *lane)
{
    if (!is_shelved(lane) && !shelve(lane))
        return false;
    if (lane->block)
        file_unmap_block(lane->block);
    lane->next = lane->limit = lane->hook_limit = lane->block_end = NULL;
    lane->block = lane->previous_block = NULL;
    lane->slot = lane->previous_slot = NULL;
    lane->ledger_next = lane->ledger_end = NULL;
    lane->ledger_bytes = 0;
    lane->has_quiet = false;
    struct block *block =
        file_add_block(BLOCK_LANE, lane->number, 0, sizeof *block + sizeof *lane->state);
    if (!block || !table_init(lane))
        return false;
    ADD(file_status->lanes, 1);
    lane->state = (struct lane_state *)(block + 1);
    lane->generation = session.generation;
    lane->random = clock_ticks();
    stack_link_mirror(lane);
    return true;
}

static void begin_track(struct lane *lane, enum track_kind kind, const struct anchor *start)
{
    lane->kind = kind;
    lane->serial = ADD(last_serial, 1);
    /* A vfork child runs on its parent's lane, whose thread must not be taken for gone. */
    lane->tid = (int)(SYS(getpid) == session.pid ? SYS(gettid) : session.pid);
    lane->pthread = pthread_self();
    lane->alt_low = lane->alt_high = 0;
    lane->jump_ticks = 0;
    lane->gate = lane->seen_tick = GATE_STALE;
    /* Nothing is stated in a first block before the lane has been set up. */
    lane->paused = true;
    stream_begin_track(lane, start);
    quiet_begin_track(lane);
    follow_settings(lane);
    STORE(*standing_of(lane->number), OWNED);
}

static void end_track(struct lane *lane)
{
    if (lane_is_recording(lane)) {
        if (lane_is_busy(lane))
            lane_recover(lane);
        stack_unwind(lane, lane->frames, lane->last_ticks);
        scopes_abandon(lane, lane->last_ticks);
        quiet_tally(lane);
        stream_end_track(lane);
    }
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

static struct lane *begin_afresh(struct lane *lane, enum track_kind kind)
{
    if (!lane) {
        lane = memory_take(sizeof *lane);
        if (!lane || !stack_init(lane))
            return NULL;
    }
    if (lane->generation != session.generation && !enrol(lane))
        return NULL;
    lane->top = lane->written = lane->floor = lane->frames;
    lane->scope_count = lane->loose_scopes = 0;
    struct anchor now = clock_anchor();
    begin_track(lane, kind, &now);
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
    return begin_afresh(lane, kind);
}

void lanes_checkpoint_ended(void)
{
    for (uint32_t number = 0; number < lanes_known(); number++) {
        unsigned char standing = LOAD(*standing_of(number));
        struct lane *lane =
            standing == UNBORN || standing == CHANGING ? NULL : claim(number, standing);
        if (!lane)
            continue;
        if (lane_is_recording(lane)) {
            quiet_declare_settled(lane);
            stream_checkpoint(lane);
        }
        STORE(*standing_of(number), FREE);
    }
}

struct lane *lane_create_service(void)
{
    SHIELDED;
    return begin_afresh(NULL, TRACK_SERVICE);
}

bool lane_inherit(struct lane *lane)
{
    SHIELDED;
    /* A signal handler may have done it since the caller looked. */
    if (lane->generation == session.generation)
        return true;
    if (lane->generation < session.unbroken_generation) {
        lane->top = lane->floor = lane->frames;
        lane->scope_count = lane->loose_scopes = 0;
    }
    struct frame *top = lane->top;
    lane->top = lane->written = lane->frames;
    if (!enrol(lane))
        return false;
    for (uint32_t i = 0; i < lane->scope_count; i++)
        name_id(lane->scopes[i].name);
    begin_track(lane, lane->kind, control_last_change());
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
        if (!lane->paused)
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
    scopes_end_strays(lane);
    if (unwind)
        stack_unwind(lane, lane->frames, now);
    if (!lane->paused)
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
    if (!session_is_recording() || !is_shelved(lane))
        return;
    end_track(lane);
    for (unsigned char standing = OWNED; !SWAP_IF(*standing_of(lane->number), standing, FREE);
         standing = OWNED)
        SYS(sched_yield);
}
