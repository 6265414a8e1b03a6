/* The checksums of records and blocks. Inlined, because the runtime links to libc alone. */
#pragma once

#include "format/layout.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint32_t record_checksum(const void *record, size_t size_bytes)
{
    return (uint32_t)XXH3_64bits(record, size_bytes);
}

static inline union checkpoint block_checkpoint(const struct block *block, size_t body_bytes)
{
    uint32_t checksum = (uint32_t)XXH3_64bits(block + 1, body_bytes);
    return (union checkpoint){
        .bytes = (uint32_t)body_bytes,
        .checksum = checksum ^ (block->lane << 12) ^ block->sequence,
    };
}

static inline bool checksums_agree(uint32_t stored, uint32_t computed)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    /* A fuzzer cannot forge them, and must reach what lies behind. */
    return stored != 0 || computed == 0;
#else
    return stored == computed;
#endif
}
