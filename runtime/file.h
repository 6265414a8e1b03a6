/* This process's trace file: hands out mapped blocks of it, within the limits on its size.
 * A failure stops the recording and gives NULL. Callers are shielded. */
#pragma once

#include "format/layout.h"
#include "format/record.h"
#include "runtime/text.h"

/* Blocks from this size up are mapped on their own, and leave memory when they are full. */
#define OWN_BLOCK_BYTES (16U << 10)

/* Never NULL: before there is a file, it points to private memory. */
extern struct status *file_status;

enum file_choice {
    FILE_NEW,
    FILE_AGAIN, /* in place of the present one, which is deleted */
    FILE_NONE,  /* blocks are private memory that nobody reads */
};

/* Creates the file with its header. Says why on failure. */
bool file_create(enum file_choice choice);
/* Lets go of this process's file, so that another can follow. Stores to its blocks then miss it,
 * but for those that a lane has mapped on its own. */
void file_leave(void);
/* The trace's descriptor, or a negated error number. */
int file_descriptor(void);
/* In a forked child: makes stores to the small blocks, and to this one, miss the parent's file. */
void file_disown(struct block *block);
/* Appends the file's present path, which follows a rename. */
void file_path(struct text *path);
/* Ends the record, and writes it. */
bool file_add_record(struct record *record);
bool file_add_bytes(const char *record, size_t size_bytes);
struct block *file_add_block(enum block_kind kind, uint32_t lane, uint32_t sequence,
                             size_t size_bytes);
/* For a thread with no libc and its own descriptors: an unlabelled block of whole pages. A failure
 * stops nothing. */
struct block *file_try_block(int fd, size_t size_bytes);
/* Gives a zeroed block its identity. Until this returns, a reader skips the block. */
void file_label_block(struct block *block, enum block_kind kind, uint32_t lane, uint32_t sequence);
void file_unmap_block(struct block *block);
/* The same for a block from file_try_block. */
void file_drop_block(int fd, struct block *block, size_t size_bytes);

/* Whether blocks are the file itself. */
bool file_is_mapped(void);
/* Where blocks are private memory (see buffered.h), these bring the file up to date. */
void file_flush(void);
void file_flush_if_due(uint64_t now_ns);
/* For the runtime's destructor, which those of other modules may follow. */
void file_flush_after_destructors(void);
