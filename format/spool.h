/* Any number of records in bounded memory: what does not fit goes to a temporary file.
 *
 * Add them all, call spool_close, and then read. A sorted spool orders them by the two uint64_t
 * that each begins with, and keeps the order of those that are equal. */
#pragma once

#include "format/error.h"

#include <stdint.h>

struct spool;

struct spool *spool_create(size_t record_bytes, bool sorted);
void spool_clear(struct spool **spool);
#define AUTO_SPOOL __attribute__((cleanup(spool_clear))) struct spool

void spool_add(struct spool *spool, const void *record);
/* False if the temporary file failed. The spool is then empty. */
bool spool_close(struct spool *spool, GError **error);
uint64_t spool_count(const struct spool *spool);
/* Valid until the next call on this spool. */
const void *spool_at(struct spool *spool, uint64_t index);
/* The index of the first record whose first key is at least `key`. Quick for rising keys. */
uint64_t spool_find(struct spool *spool, uint64_t key);

/* For a spool that is not sorted: bytes of any length, in as many records as they need. */
uint64_t spool_add_bytes(struct spool *spool, const void *bytes, size_t size_bytes);
void spool_append_bytes_to(struct spool *spool, uint64_t index, size_t size_bytes, GByteArray *out);
