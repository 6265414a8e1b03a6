/* Keeps the list of private pieces, and writes them out. */
#include "runtime/buffered.h"

#include "format/checksum.h"
#include "runtime/guest.h"
#include "runtime/pool.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#define FIRST_PERIOD_NS 1000000ULL
#define PERIOD_LIMIT_NS 1000000000ULL

/* Whoever makes a piece BUSY may use its other fields. That lasts one write, with no signal. */
enum state { FREE, BUSY, IDLE };

struct piece {
    struct piece *older;
    int state;
    const char *start;
    size_t size_bytes;
    uint64_t offset;
    uint64_t hash; /* of what was written last */
};

static struct {
    struct piece *newest;
    uint64_t due_ns, period_ns;
} buffered;

const char *buffered_reason(int fd)
{
    /* Those that copy on write need new space for each store; the rest, a server's consent. */
    static const struct {
        uint32_t type;
        const char *name;
    } unsafe[] = {
        { 0x9123683e, "btrfs" },  { 0x2fc12fc1, "ZFS" },    { 0xca451a4e, "bcachefs" },
        { 0x00006969, "NFS" },    { 0x0bd00bd0, "Lustre" }, { 0x47504653, "GPFS" },
        { 0x19830326, "BeeGFS" }, { 0x00c36400, "Ceph" },   { 0x18031977, "WekaFS" },
        { 0xff534d42, "SMB" },    { 0xfe534d42, "SMB" },    { 0x5346414f, "AFS" },
        { 0x01021997, "9p" },     { 0x65735546, "FUSE" },
    };
    struct statfs disk = { 0 };
    SYS(fstatfs, fd, &disk);
    for (size_t i = 0; i < LENGTH(unsafe); i++) {
        if ((uint32_t)disk.f_type == unsafe[i].type)
            return unsafe[i].name;
    }
    return NULL;
}

void buffered_forget(void)
{
    STORE(buffered.newest, NULL);
    buffered.due_ns = buffered.period_ns = 0;
}

static struct piece *take_free_piece(void)
{
    for (struct piece *piece = LOAD(buffered.newest); piece; piece = piece->older) {
        int state = FREE;
        if (LOAD(piece->state) == FREE && SWAP_IF(piece->state, state, BUSY))
            return piece;
    }
    struct piece *piece = memory_take(sizeof *piece);
    if (!piece)
        return NULL;
    *piece = (struct piece){ .older = LOAD(buffered.newest), .state = BUSY };
    while (!SWAP_IF(buffered.newest, piece->older, piece))
        continue;
    return piece;
}

long buffered_add(uint64_t offset, size_t size_bytes)
{
    struct piece *piece = take_free_piece();
    if (!piece)
        return -ENOMEM;
    long start =
        SYS(mmap, NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    STORE(piece->start, start < 0 ? NULL : (const char *)start);
    piece->size_bytes = size_bytes;
    piece->offset = offset;
    piece->hash = 0;
    STORE(piece->state, start < 0 ? FREE : IDLE);
    return start;
}

/* False if the piece is free. */
static bool hold(struct piece *piece)
{
    for (int state = IDLE; !SWAP_IF(piece->state, state, BUSY); state = IDLE) {
        if (state == FREE)
            return false;
        SYS(sched_yield);
    }
    return true;
}

long buffered_finish(int fd, const void *start)
{
    struct piece *piece = LOAD(buffered.newest);
    while (piece && LOAD(piece->start) != start)
        piece = piece->older;
    if (!piece || !hold(piece))
        return 0;
    long result = guest_write_at(fd, piece->start, piece->size_bytes, piece->offset);
    STORE(piece->start, NULL);
    STORE(piece->state, FREE);
    return result;
}

/* The oldest piece holds the status block, which so says "exited" only once all else is there. */
long buffered_write(int fd)
{
    long failure = 0;
    for (struct piece *piece = LOAD(buffered.newest); piece; piece = piece->older) {
        if (!hold(piece))
            continue;
        /* Hashed first: what its owner stores during the write then shows as a change. */
        uint64_t hash = XXH3_64bits(piece->start, piece->size_bytes);
        long result = hash == piece->hash
                          ? 0
                          : guest_write_at(fd, piece->start, piece->size_bytes, piece->offset);
        piece->hash = result ? 0 : hash;
        failure = failure ? failure : result;
        STORE(piece->state, IDLE);
    }
    return failure;
}

bool buffered_is_due(uint64_t now_ns)
{
    uint64_t due_ns = LOAD(buffered.due_ns),
             period_ns = LOAD(buffered.period_ns) * 2 + FIRST_PERIOD_NS;
    period_ns = period_ns < PERIOD_LIMIT_NS ? period_ns : PERIOD_LIMIT_NS;
    if (now_ns < due_ns || !SWAP_IF(buffered.due_ns, due_ns, now_ns + period_ns))
        return false;
    STORE(buffered.period_ns, period_ns);
    return true;
}
