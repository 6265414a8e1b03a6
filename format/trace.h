/* One trace file: its header, an index of its blocks, and the damage found in it. */
#pragma once

#include "format/facts.h"
#include "format/layout.h"

/* Where a top-level object is. Records have the kind 0. */
struct extent {
    uint64_t offset;
    uint32_t size_bytes;
    uint32_t lane, sequence;
    uint8_t kind;
};

/* Quiet calls that a lane has counted, perhaps beyond what its events report. */
struct unreported {
    uint32_t function, total, reported;
};

struct lane_index {
    uint32_t number;
    struct extent state; /* of size 0 if it is missing */
    GArray *blocks;      /* struct extent, by sequence */
    GArray *unreported;
};

/* How much of a replay is done. */
struct progress {
    uint64_t done_bytes, all_bytes;
    void (*show)(const struct progress *progress); /* may be NULL */
};

struct trace {
    char *path;
    int fd; /* -1 between trace_close and trace_reopen, since a run can have thousands of files */
    uint64_t inode, size_bytes;

    char *run, *program, *command, *host, *clock;
    uint64_t version, pid, parent_pid, start_ns, start_unix_ns, filter, level, ring_bytes;
    int64_t rank;       /* in its job, or -1 */
    char *buffered_for; /* why it was written from time to time; NULL if it was mapped */
    bool live;
    unsigned boot;           /* numbers the hosts and boots of the run, from 0 */
    uint64_t shift_ns;       /* takes its times to the run's clock */
    uint64_t from_ns, to_ns; /* the time that a replay has to cover, on the run's clock */
    struct progress *progress;
    uint64_t opened_ns; /* CLOCK_MONOTONIC when it was found to be live, or not */
    bool sealed;
    char *snapshot_reason; /* NULL unless this is a snapshot */
    uint64_t ended_ns;     /* when the snapshot was taken or the launcher saw the end; or 0 */
    bool has_wait_status;
    int wait_status;
    bool replaced; /* a later file of the run has the same process: it called exec */

    struct catalog *catalog; /* the run's */
    struct facts facts;
    uint64_t first_serial;  /* of its device work */
    struct spool *switches; /* see switches.h; NULL unless a replay has gathered them */
    struct status status;
    uint64_t status_offset; /* of that block's body; 0 if it is missing */
    GArray *kept;           /* struct extent: the records and ledgers that a seal copies */
    GPtrArray *lanes;       /* struct lane_index, by number */
    GArray *functions;      /* uint32_t: the catalog's index for each id, or 0 */
    GBytes *census;         /* the record of that name, or NULL */
    bool dropped;           /* the ring has overwritten events */
    GPtrArray *damage;      /* messages */
};

enum trace_opening { TRACE_OPENED, TRACE_EMPTY, TRACE_FOREIGN, TRACE_UNREADABLE };

/* Reads the header alone. Sets the error, and no trace, for any result but TRACE_OPENED. */
enum trace_opening trace_open(struct trace **trace, const char *path, GError **error);
void trace_close(struct trace *trace);
bool trace_reopen(struct trace *trace, GError **error);
void trace_destroy(void *trace);

/* Finds the blocks, and adds the modules, functions and names to the catalog. */
void trace_index(struct trace *trace, struct catalog *catalog);

/* Fills what lies past the end of the file with zeros. Returns how many bytes were there. */
size_t trace_read(struct trace *trace, uint64_t offset, void *buffer, size_t size_bytes);
/* Reads a whole block and checks it against its checksum, if it has one. */
bool trace_read_block(struct trace *trace, const struct extent *extent, struct block *block);
bool trace_read_lane_state(struct trace *trace, const struct lane_index *lane,
                           struct lane_state *state);
G_GNUC_PRINTF(3, 4)
void trace_note_damage(struct trace *trace, uint64_t offset, const char *format, ...);
void trace_add_damage(struct trace *trace, const char *message);
void trace_note_progress(struct trace *trace, size_t size_bytes);

/* The program ran on while the file was read or copied. */
static inline bool trace_is_moving(const struct trace *trace)
{
    return trace->live || trace->snapshot_reason;
}

/* Its parts may be out of step: it is moving, or they were written at different times. */
static inline bool trace_is_uneven(const struct trace *trace)
{
    return trace_is_moving(trace) || trace->buffered_for;
}

/* Its path, with another ending in place of ".fntrace". */
char *trace_sibling_path(const struct trace *trace, const char *ending);

/* A pid or tid that no other host of the run has. It stays below 2^31, and so repeats after 200. */
static inline uint32_t trace_unique_id(const struct trace *trace, uint64_t id)
{
    return (uint32_t)id + trace->boot % 200 * 10000000;
}

static inline bool trace_has_exited(const struct trace *trace)
{
    return trace->status.exited.ns != 0;
}
