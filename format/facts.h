/* What a trace's records say of its process: names, labels, devices, notices and rules. */
#pragma once

#include "format/catalog.h"

struct device {
    uint32_t id;
    char *name;
    uint64_t memory_bytes, bandwidth_kbps, multiprocessors, clock_khz, major, minor;
};

struct name_use {
    uint32_t index;  /* in the catalog; FUNCTION_UNKNOWN for an id that is not defined */
    uint32_t number; /* of a CUDA call: its callback id, and the CUDA_CALL_ marks */
};

struct facts {
    GArray *names;      /* struct name_use, by id */
    GHashTable *labels; /* "WHAT NUMBER" -> text */
    GArray *devices;
    GPtrArray *notices;
    char **rules; /* NULL if there are none */
    GByteArray *matched_rules;
    /* Found by a replay that takes details. */
    uint64_t work_without_launch, launches_without_work;
};

void facts_init(struct facts *facts);
void facts_deinit(struct facts *facts);
/* Ignores a record of any other kind. */
void facts_take(struct facts *facts, struct catalog *catalog, const struct fields *record);
/* `what` is "thread", "stream", "device", "bit" or "step". NULL if there is no such label. */
const char *facts_label(const struct facts *facts, const char *what, uint64_t number);
/* Such as "GPU 0 (NVIDIA H100)". */
char *facts_device_name(const struct facts *facts, uint32_t device);
