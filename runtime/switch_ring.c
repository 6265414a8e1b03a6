/* Opens a thread's ring, and turns its records into OP_SWITCHES. */
#include "runtime/switch_ring.h"

#include "runtime/file.h"
#include "runtime/samples.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

/* Records are made of 64-bit words: a header, what the type adds, and the time. */
enum { SWITCH_WORDS = 2, LOST_WORDS = 4, LOST_COUNT_WORD = 2 };

/* The event that is being filled. There is only one sampler. */
static struct {
    uint64_t operands[SWITCHES_OPERAND_LIMIT];
    size_t count;
    uint64_t last_ns;
} batch;

static void flush(void)
{
    if (batch.count && !samples_put_switches(batch.operands, batch.count))
        file_status->lost_switches += batch.count - SWITCHES_FIRST;
    batch.count = 0;
}

static void add(const struct switch_ring *ring, uint64_t ns, enum thread_state state)
{
    if (batch.count == LENGTH(batch.operands) || ns < batch.last_ns)
        flush();
    if (!batch.count) {
        batch.operands[SWITCHES_TID] = (uint64_t)ring->tid;
        batch.operands[SWITCHES_NS] = batch.last_ns = ns;
        batch.count = SWITCHES_FIRST;
    }
    batch.operands[batch.count++] = (ns - batch.last_ns) << THREAD_STATE_BITS | state;
    batch.last_ns = ns;
}

/* A thread that stays blocked would never make a record. */
static enum thread_state present_state(int tid)
{
    char digits[16], stat[64];
    char *path = digits + sizeof digits;
    *--path = '\0';
    for (; tid; tid /= 10)
        *--path = (char)('0' + tid % 10);
    long tasks = SYS(openat, AT_FDCWD, "/proc/self/task", O_PATH | O_CLOEXEC);
    long task = SYS(openat, tasks, path, O_PATH | O_CLOEXEC);
    long file = SYS(openat, task, "stat", O_RDONLY | O_CLOEXEC);
    long at = SYS(read, file, stat, sizeof stat) - 3;
    SYS(close, file);
    SYS(close, task);
    SYS(close, tasks);
    /* "tid (name) S ...", where the name may hold anything. */
    while (at >= 0 && stat[at] != ')') /* NOLINT(clang-analyzer-core.Undefined*) */
        at--;
    return at < 0 ? THREAD_UNKNOWN : stat[at + 2] == 'R' ? THREAD_RUNNING : THREAD_BLOCKED;
}

long switch_ring_open(struct switch_ring *ring, size_t pages)
{
    /* Leaving the kernel out is what perf_event_paranoid 2 asks; switches are still reported. */
    static struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER3,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .exclude_kernel = true,
        .exclude_hv = true,
        .sample_id_all = true,
        .use_clockid = true,
        .context_switch = true,
        .clockid = CLOCK_MONOTONIC,
    };
    long fd = SYS(perf_event_open, &attributes, ring->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return fd;
    long address =
        SYS(mmap, NULL, (pages + 1) * arch_page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    SYS(close, fd);
    if (address < 0)
        return address;
    ring->header = (struct perf_event_mmap_page *)address;
    ring->pages = pages;
    uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    add(ring, now_ns, present_state(ring->tid));
    flush();
    return 0;
}

static enum thread_state state_after(struct perf_event_header record)
{
    return !(record.misc & PERF_RECORD_MISC_SWITCH_OUT)        ? THREAD_RUNNING
           : record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_PREEMPTED
                                                               : THREAD_BLOCKED;
}

bool switch_ring_drain(struct switch_ring *ring)
{
    struct perf_event_mmap_page *header = ring->header;
    const uint64_t *words = (const uint64_t *)((char *)header + arch_page_bytes());
    const uint64_t capacity = ring->pages * arch_page_bytes() / sizeof *words;
    const uint64_t tail = header->data_tail / sizeof *words;
    uint64_t at = tail;
    bool has_lost = false;
    /* The head is read afresh, so that a ring which fills meanwhile is seen to be full. */
    while (at < LOAD(header->data_head) / sizeof *words) {
        union {
            uint64_t word;
            struct perf_event_header header;
        } record = { words[at & (capacity - 1)] };
        if (record.header.size < SWITCH_WORDS * sizeof *words)
            break;
        if (record.header.type == PERF_RECORD_SWITCH) {
            add(ring, words[(at + 1) & (capacity - 1)], state_after(record.header));
            ring->switches += state_after(record.header) == THREAD_RUNNING;
        } else if (record.header.type == PERF_RECORD_LOST) {
            file_status->lost_switches += words[(at + LOST_COUNT_WORD) & (capacity - 1)];
            has_lost = true;
        }
        at += record.header.size / sizeof *words;
    }
    if (at == tail)
        return false;
    STORE(header->data_tail, at * sizeof *words);
    /* The kernel tells of a loss only with the next record that fits, which may never come. */
    bool was_full = at - tail + SWITCH_WORDS + LOST_WORDS >= capacity;
    if (was_full) {
        add(ring, batch.last_ns, THREAD_UNKNOWN);
        file_status->switch_overflows++;
    }
    flush();
    return has_lost || (!was_full && at - tail > capacity / 2);
}

void switch_ring_close(struct switch_ring *ring)
{
    uint64_t now_ns = clock_system_ns(CLOCK_MONOTONIC);
    switch_ring_drain(ring);
    add(ring, now_ns > batch.last_ns ? now_ns : batch.last_ns, THREAD_UNKNOWN);
    flush();
    SYS(munmap, ring->header, (ring->pages + 1) * arch_page_bytes());
    ring->header = NULL;
}
