/* Opens a trace file, reads its header, and reads its blocks with their checksums. */
#include "format/trace.h"

#include "format/checksum.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DAMAGE_LIMIT 10

size_t trace_read(struct trace *trace, uint64_t offset, void *buffer, size_t size_bytes)
{
    size_t done = 0;
    while (done < size_bytes) {
        ssize_t got =
            pread(trace->fd, (char *)buffer + done, size_bytes - done, (off_t)(offset + done));
        if (got < 0 && trace->damage)
            trace_note_damage(trace, offset + done, "cannot read: %s", g_strerror(errno));
        if (got <= 0)
            break;
        done += (size_t)got;
    }
    memset((char *)buffer + done, 0, size_bytes - done);
    return done;
}

void trace_note_damage(struct trace *trace, uint64_t offset, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *message =
        g_strdup_printf("damaged at offset %" G_GUINT64_FORMAT ": %s", offset, what);
    trace_add_damage(trace, message);
}

void trace_add_damage(struct trace *trace, const char *message)
{
    message = trace->damage->len < DAMAGE_LIMIT ? message : "damaged in more places";
    if (!g_ptr_array_find_with_equal_func(trace->damage, message, g_str_equal, NULL))
        g_ptr_array_add(trace->damage, g_strdup(message));
}

void trace_note_progress(struct trace *trace, size_t size_bytes)
{
    if (trace->progress && trace->progress->show) {
        trace->progress->done_bytes += size_bytes;
        trace->progress->show(trace->progress);
    }
}

bool trace_read_block(struct trace *trace, const struct extent *extent, struct block *block)
{
    size_t got = trace_read(trace, extent->offset, block, extent->size_bytes);
    trace_note_progress(trace, got);
    if (trace->live && trace->ring_bytes) {
        /* The ring may have reused the block before or during the read. */
        struct block after;
        trace_read(trace, extent->offset, &after, sizeof after);
        if (after.kind != extent->kind || after.lane != extent->lane ||
            after.sequence != extent->sequence)
            return false;
    }
    uint32_t covered = block->checkpoint.bytes;
    /* What is left of a block that was cut is whole as far as it goes, unless it is packed. */
    if (got < extent->size_bytes && extent->kind == BLOCK_EVENTS) {
        block->checkpoint.word = 0;
        return true;
    }
    if (covered <= extent->size_bytes - sizeof *block &&
        ((!block->checkpoint.word && !trace->sealed) ||
         checksums_agree(block->checkpoint.checksum, block_checkpoint(block, covered).checksum)))
        return true;
    /* A buffered block may be in the middle of being written, or have been when its writer died. */
    if (!trace->buffered_for || trace->sealed || trace_has_exited(trace))
        trace_note_damage(trace, extent->offset, "a block does not match its checksum");
    return false;
}

bool trace_read_lane_state(struct trace *trace, const struct lane_index *lane,
                           struct lane_state *state)
{
    struct {
        struct block header;
        struct lane_state state;
    } block = { 0 };
    bool found = lane->state.size_bytes == sizeof block &&
                 trace_read_block(trace, &lane->state, &block.header);
    *state = found ? block.state : (struct lane_state){ 0 };
    return found;
}

static void read_header(struct trace *trace, const struct fields *header)
{
    trace->run = object_text(fields_get(header, "run"));
    trace->program = object_text(fields_get(header, "program"));
    trace->command = object_text(fields_get(header, "command"));
    trace->host = object_text(fields_get(header, "host"));
    trace->clock = object_text(fields_get(header, "clock"));
    trace->version = object_number(fields_get(header, "version"));
    trace->pid = (uint32_t)object_number(fields_get(header, "pid"));
    trace->parent_pid = (uint32_t)object_number(fields_get(header, "parent_pid"));
    const msgpack_object *rank = fields_get(header, "rank");
    trace->rank = rank->type == MSGPACK_OBJECT_POSITIVE_INTEGER && rank->via.u64 <= INT32_MAX
                      ? rank->via.i64
                      : -1;
    if (fields_get(header, "buffered")->type != MSGPACK_OBJECT_NIL)
        trace->buffered_for = object_text(fields_get(header, "buffered"));
    trace->start_ns = object_number(fields_get(header, "start_ns"));
    trace->start_unix_ns = object_number(fields_get(header, "start_unix_ns"));
    trace->filter = object_number(fields_get(header, "filter"));
    trace->level = object_number(fields_get(header, "level"));
    trace->ring_bytes = object_number(fields_get(header, "ring_bytes"));
}

/* It follows the header. */
static void read_seal(struct trace *trace, const char *record, size_t room_bytes)
{
    size_t size_bytes = room_bytes > RECORD_HEAD_BYTES ? fields_record_size(record) : 0;
    AUTO_FIELDS seal = { 0 };
    if (size_bytes > room_bytes || !fields_init(&seal, record, size_bytes) ||
        !fields_are(&seal, "seal"))
        return;
    trace->sealed = true;
    trace->ended_ns = object_number(fields_get(&seal, "ended_ns"));
    trace->has_wait_status = fields_get(&seal, "wait_status")->type != MSGPACK_OBJECT_NIL;
    trace->wait_status = (int)(object_number(fields_get(&seal, "wait_status")) & 0xffff);
    if (fields_get(&seal, "snapshot")->type != MSGPACK_OBJECT_NIL)
        trace->snapshot_reason = object_text(fields_get(&seal, "snapshot"));
}

static enum trace_opening identify(struct trace *trace, GError **error)
{
    static const char name[] = "\xa7" FORMAT_NAME;
    char start[FIRST_CLAIM_BYTES];
    size_t got = trace_read(trace, 0, start, sizeof start), size_bytes = fields_record_size(start);
    bool has_name = size_bytes && memcmp(start + RECORD_HEAD_BYTES, name, strlen(name)) == 0;
    AUTO_FIELDS header = { 0 };
    if (has_name && size_bytes <= got && fields_init(&header, start, size_bytes)) {
        read_header(trace, &header);
        size_t next = align_up(size_bytes, OBJECT_ALIGN);
        read_seal(trace, start + next, sizeof start - next);
        if (trace->version <= FORMAT_VERSION)
            return TRACE_OPENED;
        (void)fail(error,
                   "%s has format version %" G_GUINT64_FORMAT ", and this trace-view reads up to "
                   "version %d: use a newer fntrace",
                   trace->path, trace->version, FORMAT_VERSION);
        return TRACE_UNREADABLE;
    }

    size_t written = got;
    while (written && !start[written - 1])
        written--;
    if (!written || (got == trace->size_bytes && got == sizeof start && written < size_bytes)) {
        (void)fail(error, "%s is empty: its program ended before it could write a header",
                   trace->path);
        return TRACE_EMPTY;
    }
    (void)fail(error,
               has_name ? "%s: damaged at offset 0: the header cannot be read"
                        : "%s is not an fntrace trace: it has no header at offset 0",
               trace->path);
    return has_name ? TRACE_UNREADABLE : TRACE_FOREIGN;
}

static bool open_file(struct trace *trace, struct stat *status, GError **error)
{
    trace->fd = open(trace->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (trace->fd < 0 || fstat(trace->fd, status) != 0)
        return fail_errno(error, "cannot open %s", trace->path);
    if (!S_ISREG(status->st_mode))
        return fail(error, "%s is not an fntrace trace: it is not a regular file", trace->path);
    return true;
}

enum trace_opening trace_open(struct trace **result, const char *path, GError **error)
{
    struct trace *trace = g_new0(struct trace, 1);
    trace->path = g_strdup(path);
    trace->to_ns = UINT64_MAX;
    struct stat status;
    enum trace_opening opening = TRACE_UNREADABLE;
    if (open_file(trace, &status, error)) {
        trace->inode = status.st_ino;
        trace->size_bytes = (uint64_t)status.st_size;
        opening = identify(trace, error);
    }
    if (opening != TRACE_OPENED) {
        trace_destroy(trace);
        return opening;
    }
    /* The writer holds an exclusive lock for as long as it lives. */
    trace->live = flock(trace->fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    trace->opened_ns = (uint64_t)g_get_monotonic_time() * 1000;
    trace->damage = g_ptr_array_new_with_free_func(g_free);
    *result = trace;
    return TRACE_OPENED;
}

char *trace_sibling_path(const struct trace *trace, const char *ending)
{
    size_t length = strlen(trace->path);
    length -= g_str_has_suffix(trace->path, TRACE_SUFFIX) ? strlen(TRACE_SUFFIX) : 0;
    return g_strdup_printf("%.*s%s", (int)length, trace->path, ending);
}

void trace_close(struct trace *trace)
{
    if (trace->fd >= 0)
        close(trace->fd);
    trace->fd = -1;
}

bool trace_reopen(struct trace *trace, GError **error)
{
    struct stat status;
    if (trace->fd >= 0)
        return true;
    if (!open_file(trace, &status, error))
        return false;
    return status.st_ino == trace->inode ||
           fail(error, "%s was sealed or replaced while it was being read: try again", trace->path);
}

void trace_destroy(void *data)
{
    struct trace *trace = data;
    trace_close(trace);
    facts_deinit(&trace->facts);
    g_clear_pointer(&trace->census, g_bytes_unref);
    g_clear_pointer(&trace->kept, g_array_unref);
    g_clear_pointer(&trace->functions, g_array_unref);
    g_clear_pointer(&trace->lanes, g_ptr_array_unref);
    g_clear_pointer(&trace->damage, g_ptr_array_unref);
    char *strings[] = { trace->path, trace->run,   trace->program,         trace->command,
                        trace->host, trace->clock, trace->snapshot_reason, trace->buffered_for };
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    g_free(trace);
}
