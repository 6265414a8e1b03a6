/* Compresses batches of Perfetto's packets on other cores, and writes them in order. */
#pragma once

#include <stdio.h>

struct deflater;

/* Write errors are left in `out`. */
struct deflater *deflater_create(FILE *out, size_t capacity_bytes);
/* The buffer for the next batch. */
unsigned char *deflater_batch(struct deflater *deflater);
/* Takes what has been put in that buffer. */
void deflater_add(struct deflater *deflater, size_t size_bytes);
/* Writes what is left. */
void deflater_destroy(struct deflater *deflater);
