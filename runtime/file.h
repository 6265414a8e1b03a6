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

/* Creates the file with its header. Says why on failure. */
bool file_create(void);
/* In a forked child: makes stores to the small blocks, and to this one, miss the parent's file. */
void file_disown(struct block *block);
/* Appends the file's present path, which follows a rename. */
void file_path(struct text *path);
bool file_add_record(struct record *record);
struct block *file_add_block(enum block_kind kind, uint32_t lane, uint32_t sequence,
                             size_t size_bytes);
/* Gives a zeroed block its identity. Until this returns, a reader skips the block. */
void file_label_block(struct block *block, enum block_kind kind, uint32_t lane, uint32_t sequence);
void file_unmap_block(struct block *block);
