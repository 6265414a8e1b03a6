/* Grows the trace file and maps its blocks. Whatever is stored in one survives SIGKILL. */
#include "runtime/file.h"

#include "runtime/buffered.h"
#include "runtime/clock.h"
#include "runtime/job.h"
#include "runtime/output.h"
#include "runtime/pool.h"
#include "runtime/run.h"
#include "runtime/session.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>

/* Far from the numbers that the program will use, yet within the usual limit of 1024. */
#define HIGH_DESCRIPTOR 1000
#define COMMAND_LIMIT 2048
/* Left free whatever the number of processes that trace to one disk. */
#define SPARE_BYTES (256U << 10)

static struct status no_status;
struct status *file_status = &no_status;

static struct {
    int fd;
    struct stat identity;
    uint64_t end;
    uintptr_t lock_page;
    struct pool pool;
    bool is_none, is_in_memory;
    const char *buffered_for; /* why blocks are private memory; NULL if they are the file itself */
    char path[PATH_MAX];
} file;
/* Where the file that was left last is; empty if it is gone. */
static char left_path[PATH_MAX];

static int move_high(int fd)
{
    struct rlimit limit = { 0 };
    SYS(getrlimit, RLIMIT_NOFILE, &limit);
    long high = SYS(fcntl, fd, F_DUPFD_CLOEXEC,
                    limit.rlim_cur > HIGH_DESCRIPTOR ? HIGH_DESCRIPTOR : limit.rlim_cur * 3 / 4);
    if (high < 0)
        return fd;
    SYS(close, fd);
    return (int)high;
}

static bool is_trace(int fd)
{
    return guest_same_file(fd, &file.identity);
}

void file_path(struct text *path)
{
    if (file.is_in_memory ||
        !guest_mapped_path(path, file.lock_page, file.lock_page + arch_page_bytes()))
        text_add(path, file.path);
}

static int reopen(void)
{
    char *buffer = memory_take(PATH_MAX);
    if (!buffer)
        return -ENOMEM;
    struct text path = text_in(buffer, PATH_MAX);
    file_path(&path);
    int fd = (int)SYS(openat, AT_FDCWD, buffer, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || is_trace(fd))
        return fd < 0 ? fd : move_high(fd);
    SYS(close, fd);
    return -ESTALE;
}

/* The program may have closed our descriptor, and opened something else under its number. */
int file_descriptor(void)
{
    int fd = LOAD(file.fd);
    if (is_trace(fd))
        return fd;
    int fresh = reopen();
    if (fresh < 0 || SWAP_IF(file.fd, fd, fresh) || fd == fresh)
        return fresh;
    SYS(close, fresh);
    return fd;
}

static enum stop_reason limit_reached(int fd, uint64_t end)
{
    /* Checked first, because a write past this limit raises SIGXFSZ. */
    struct rlimit limit = { 0 };
    if (SYS(getrlimit, RLIMIT_FSIZE, &limit) == 0 && end > limit.rlim_cur)
        return STOP_FILE_LIMIT;
    if (session.settings.max_bytes)
        return end > session.settings.max_bytes ? STOP_MAX_SIZE : STOP_NONE;
    struct statfs disk = { 0 };
    if (SYS(fstatfs, fd, &disk) == 0 && disk.f_blocks &&
        end + SPARE_BYTES > disk.f_bavail * (uint64_t)disk.f_bsize)
        return STOP_FREE_SPACE;
    return STOP_NONE;
}

/* Claims the space, so that no later store raises SIGBUS. Writing zeros does that on every file
 * system that has fallocate, and brings the pages into the cache several times faster. */
static long write_zeros(int fd, uint64_t offset, size_t size_bytes)
{
    static char zeros[EVENT_BLOCK_LIMIT_BYTES];
    long result = 0;
    for (size_t done = 0; done < size_bytes && !result; done += sizeof zeros) {
        size_t left = size_bytes - done;
        result =
            guest_write_at(fd, zeros, left < sizeof zeros ? left : sizeof zeros, offset + done);
    }
    return result;
}

/* Returns the address, or a negated error number; or 0, with the limit that was reached. */
static long claim(int fd, size_t size_bytes, enum stop_reason *limit)
{
    /* The page cache holds an aligned full-size block in one piece. */
    size_t alignment = size_bytes == EVENT_BLOCK_LIMIT_BYTES ? size_bytes : arch_page_bytes();
    uint64_t offset, end = LOAD(file.end);
    do
        offset = align_up(end, alignment);
    while (!SWAP_IF(file.end, end, offset + size_bytes));
    end = offset + size_bytes;

    *limit = limit_reached(fd, end);
    if (*limit)
        return 0;
    long result = fd < 0 ? fd : write_zeros(fd, offset, size_bytes);
    if (result == 0)
        result = file.buffered_for
                     ? buffered_add(offset, size_bytes)
                     : SYS(mmap, NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
    if (result < 0)
        return result;
    SYS(madvise, result, size_bytes, MADV_POPULATE_WRITE);

    uint64_t known = LOAD(file_status->size_bytes);
    while (known < end && !SWAP_IF(file_status->size_bytes, known, end))
        continue;
    return result;
}

static void *map_more(size_t size_bytes)
{
    if (file.is_none)
        return memory_take(size_bytes);
    enum stop_reason limit;
    long result = claim(file_descriptor(), size_bytes, &limit);
    if (result > 0)
        return (void *)result;
    session_stop(limit               ? limit
                 : result == -ENOMEM ? STOP_NO_MEMORY
                                     : STOP_WRITE_FAILED,
                 (int)-result);
    return NULL;
}

struct block *file_try_block(int fd, size_t size_bytes)
{
    enum stop_reason limit;
    long result = claim(fd, size_bytes, &limit);
    struct block *block = result > 0 ? (struct block *)result : NULL;
    if (block)
        STORE(block->frame, block_frame(size_bytes, BLOCK_UNREADY));
    return block;
}

bool file_add_record(struct record *record)
{
    return record_end(record) && file_add_bytes(record->data, record->size_bytes);
}

bool file_add_bytes(const char *record, size_t size_bytes)
{
    volatile char *place = pool_take(&file.pool, size_bytes);
    /* In order: a kill then leaves a prefix and zeros, which msgpack can still walk. */
    for (size_t i = 0; place && i < size_bytes; i++)
        place[i] = record[i];
    return place;
}

void file_label_block(struct block *block, enum block_kind kind, uint32_t lane, uint32_t sequence)
{
    block->lane = lane;
    block->sequence = sequence;
    STORE(block->frame, block_frame(block_size(block), kind));
}

struct block *file_add_block(enum block_kind kind, uint32_t lane, uint32_t sequence,
                             size_t size_bytes)
{
    struct block *block =
        size_bytes < OWN_BLOCK_BYTES ? pool_take(&file.pool, size_bytes) : map_more(size_bytes);
    if (block) {
        /* One store turns the zeros into a msgpack bin, before anything is written inside. */
        STORE(block->frame, block_frame(size_bytes, BLOCK_UNREADY));
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        file_label_block(block, kind, lane, sequence);
    }
    return block;
}

static void check_written(long result)
{
    if (result < 0)
        session_stop(STOP_WRITE_FAILED, (int)-result);
}

void file_unmap_block(struct block *block)
{
    if (block_size(block) < OWN_BLOCK_BYTES)
        return;
    if (file.buffered_for)
        check_written(buffered_finish(file_descriptor(), block));
    SYS(munmap, block, block_size(block));
}

void file_drop_block(int fd, struct block *block, size_t size_bytes)
{
    buffered_finish(fd, block);
    SYS(munmap, block, size_bytes);
}

bool file_is_mapped(void)
{
    return !file.is_none && !file.buffered_for;
}

void file_flush(void)
{
    SHIELDED;
    if (file.buffered_for && session_is_ours())
        check_written(buffered_write(file_descriptor()));
}

void file_flush_if_due(uint64_t now_ns)
{
    /* A ring is written over and over, and would keep the network busy. */
    if (file.buffered_for && !session.settings.ring_bytes && buffered_is_due(now_ns))
        file_flush();
}

static void flush_last(void *unused)
{
    (void)unused;
    file_flush();
}

void file_flush_after_destructors(void)
{
    extern int __cxa_atexit(void (*function)(void *), void *argument, void *module);
    file_flush();
    /* Added while the exit handlers run, it comes right after the one that runs destructors. */
    if (file.buffered_for)
        __cxa_atexit(flush_last, NULL, NULL);
}

void file_disown(struct block *block)
{
    buffered_forget();
    if (block && block_size(block) >= OWN_BLOCK_BYTES)
        memory_blank(block, block_size(block));
    pool_blank(&file.pool);
}

/* Readers tell a live trace by this lock. Only a mapping holds it, so it outlasts a daemon's
 * closefrom(), is not inherited by children, and ends with exec or death. */
static void lock_while_alive(void)
{
    /* NFS gives an exclusive lock only to a writer. */
    long fd = SYS(openat, AT_FDCWD, file.path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return;
    SYS(flock, fd, LOCK_EX);
    file.lock_page = (uintptr_t)SYS(mmap, NULL, PAGE_BYTES, PROT_NONE, MAP_SHARED, fd, 0);
    SYS(madvise, file.lock_page, arch_page_bytes(), MADV_DONTFORK);
    SYS(close, fd);
}

static bool write_header(void)
{
    static char buffer[COMMAND_LIMIT + 2048], command[COMMAND_LIMIT];
    static struct utsname system;
    const char *program = program_invocation_short_name;
    long rank = job_rank();
    SYS(uname, &system);

    struct record record;
    record_begin(&record, buffer, sizeof buffer, FORMAT_NAME,
                 14 + (rank >= 0) + (file.buffered_for != NULL));
    record_number(&record, "version", FORMAT_VERSION);
    record_text(&record, "writer", FNTRACE_VERSION);
    record_bytes(&record, "run", run.id, strlen(run.id));
    if (rank >= 0)
        record_number(&record, "rank", (uint64_t)rank);
    record_number(&record, "pid", (uint64_t)session.pid);
    record_number(&record, "parent_pid", (uint64_t)SYS(getppid));
    record_bytes(&record, "program", program, strnlen(program, NAME_MAX));
    record_bytes(&record, "command", command,
                 guest_read("/proc/self/cmdline", command, sizeof command));
    record_bytes(&record, "host", system.nodename, strlen(system.nodename));
    record_text(&record, "clock", clock_uses_counter ? ARCH_CLOCK_NAME : "monotonic");
    record_number(&record, "start_ns", clock_system_ns(CLOCK_MONOTONIC));
    record_number(&record, "start_unix_ns", clock_system_ns(CLOCK_REALTIME));
    record_number(&record, "filter", session.settings.filter);
    record_number(&record, "level", session.settings.level);
    record_number(&record, "ring_bytes", session.settings.ring_bytes);
    if (file.buffered_for)
        record_text(&record, "buffered", file.buffered_for);
    return file_add_record(&record);
}

/* The readers of a trace in memory open it through its descriptor. */
static int create_in_memory(struct text *path)
{
    int fd = (int)SYS(memfd_create, FORMAT_NAME, MFD_CLOEXEC);
    fd = fd < 0 ? fd : move_high(fd);
    text_cut(path, 0);
    text_add(path, "/proc/");
    text_add_number(path, (uint64_t)session.pid, 10, 1);
    text_add(path, "/fd/");
    text_add_number(path, (uint64_t)fd, 10, 1);
    return fd;
}

static bool open_output(enum file_choice choice)
{
    struct text path = TEXT_IN(file.path);
    int fd;
    file.is_in_memory = strcmp(session.settings.output, OUTPUT_IN_MEMORY) == 0;
    if (file.is_in_memory) {
        fd = create_in_memory(&path);
    } else if (choice == FILE_AGAIN && left_path[0]) {
        text_add(&path, left_path);
        SYS(unlinkat, AT_FDCWD, left_path, 0);
        fd = (int)SYS(openat, AT_FDCWD, left_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    } else {
        fd = output_create(session.settings.output, &path);
    }
    if (fd < 0) {
        guest_say("cannot create ", file.path, ": ",
                  fd == -ESPIPE ? "it is not a regular file" : guest_strerror(-fd),
                  ". TRACE_OUTPUT takes a file, or a folder that ends in /, that you may write. "
                  "Tracing is off");
        return false;
    }
    file.fd = file.is_in_memory ? fd : move_high(fd);
    SYS(fchmod, file.fd, 0600);
    SYS(fstat, file.fd, &file.identity);
    lock_while_alive();
    if (!file.is_in_memory && session.settings.write != WRITE_MAPPED)
        file.buffered_for =
            session.settings.write == WRITE_BUFFERED ? "TRACE_WRITE" : buffered_reason(file.fd);
    return true;
}

void file_leave(void)
{
    struct text path = TEXT_IN(left_path);
    struct stat found = { 0 };
    file_path(&path);
    SYS(newfstatat, AT_FDCWD, left_path, &found, 0);
    if (found.st_ino != file.identity.st_ino || found.st_dev != file.identity.st_dev)
        text_cut(&path, 0);
    file_flush();
    buffered_forget();
    pool_blank(&file.pool);
    if (file.lock_page)
        SYS(munmap, file.lock_page, arch_page_bytes());
    file.lock_page = 0;
}

bool file_create(enum file_choice choice)
{
    /* A forked child starts with its parent's file. */
    if (file.identity.st_ino && is_trace(file.fd))
        SYS(close, file.fd);
    memset(&file, 0, sizeof file);
    buffered_forget();
    file.pool.map = map_more;
    no_status = (struct status){ 0 };
    file_status = &no_status;
    file.is_none = choice == FILE_NONE;
    if (file.is_none)
        return true;
    if (!open_output(choice))
        return false;

    size_t status_bytes = sizeof(struct block) + sizeof(struct status);
    struct block *block = write_header() ? file_add_block(BLOCK_STATUS, 0, 0, status_bytes) : NULL;
    if (!block) {
        SYS(unlinkat, AT_FDCWD, file.path, 0);
        return false;
    }
    file_status = (struct status *)(block + 1);
    file_status->size_bytes = no_status.size_bytes;
    check_written(buffered_write(file.fd));
    return true;
}
