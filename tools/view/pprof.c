/* Writes gzipped protobuf. Field numbers are those of pprof's profile.proto. */
#include "tools/view/pprof.h"

#include "tools/view/protobuf.h"

#include <libdeflate.h>

enum {
    SAMPLE_TYPE = 1,
    SAMPLE = 2,
    LOCATION = 4,
    FUNCTION = 5,
    STRING = 6,
    TIME = 9,
    DEFAULT_TYPE = 14
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2, SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2 };
enum { LOCATION_ID = 1, LOCATION_LINE = 4, LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_LINE = 5 };

/* Enough for the longest path. */
#define MESSAGE_LIMIT_BYTES (8 * PATH_DEPTH_LIMIT + 256)
#define PIECE_BYTES (1U << 20)

/* A file of several gzip members reads as one, so pieces are written as they fill. */
struct pprof {
    FILE *out;
    struct libdeflate_compressor *compressor;
    GByteArray *piece;
    uint64_t strings;
    unsigned char message[MESSAGE_LIMIT_BYTES];
};

static void flush(struct pprof *writer)
{
    size_t room_bytes = libdeflate_gzip_compress_bound(writer->compressor, writer->piece->len);
    g_autofree char *packed = g_malloc(room_bytes);
    fwrite(packed, 1,
           libdeflate_gzip_compress(writer->compressor, writer->piece->data, writer->piece->len,
                                    packed, room_bytes),
           writer->out);
    g_byte_array_set_size(writer->piece, 0);
}

static void put(struct pprof *writer, const unsigned char *end)
{
    if (writer->piece->len >= PIECE_BYTES)
        flush(writer);
    g_byte_array_append(writer->piece, writer->message, (unsigned)(end - writer->message));
}

static uint64_t put_string(struct pprof *writer, const char *text)
{
    put(writer, pb_bytes_head(writer->message, STRING, strlen(text)));
    g_byte_array_append(writer->piece, (const unsigned char *)text, (unsigned)strlen(text));
    return writer->strings++;
}

static uint64_t put_type(struct pprof *writer, const char *name, const char *unit)
{
    uint64_t name_string = put_string(writer, name), unit_string = put_string(writer, unit);
    unsigned char *type = pb_open(writer->message, SAMPLE_TYPE);
    put(writer,
        pb_close(type, pb_number(pb_number(type, TYPE_NAME, name_string), TYPE_UNIT, unit_string)));
    return name_string;
}

/* Each function is a location too, with the same id. */
static void put_function(struct pprof *writer, const struct function *function)
{
    uint64_t id = function->index + 1, name = put_string(writer, function->name);
    uint64_t file = function->file ? put_string(writer, function->file) : 0;
    unsigned char *entry = pb_open(writer->message, FUNCTION);
    unsigned char *at = pb_number(pb_number(entry, FUNCTION_ID, id), FUNCTION_NAME, name);
    at = pb_close(entry,
                  pb_number(pb_number(at, FUNCTION_FILE, file), FUNCTION_LINE, function->line));
    entry = pb_open(at, LOCATION);
    unsigned char *line = pb_open(pb_number(entry, LOCATION_ID, id), LOCATION_LINE);
    at = pb_number(pb_number(line, LINE_FUNCTION, id), LINE_NUMBER, function->line);
    put(writer, pb_close(entry, pb_close(line, at)));
}

static void put_sample(struct pprof *writer, const struct branches *branches, uint32_t node)
{
    const struct row *row = &branches->profile.rows[node];
    unsigned char *sample = pb_open(writer->message, SAMPLE);
    unsigned char *list = pb_open(sample, SAMPLE_LOCATIONS), *at = list;
    for (; node != PATH_ROOT; node = branches->paths.nodes[node].parent)
        at = pb_varint(at, branches_function(branches, node)->index + 1);
    list = pb_open(pb_close(list, at), SAMPLE_VALUES);
    at = pb_varint(pb_varint(list, row_calls(row)), row->is_aside ? 0 : row->self_ns);
    if (branches->profile.has_work)
        at = pb_varint(at, row->is_work ? row->gpu_ns : 0);
    put(writer, pb_close(sample, pb_close(list, at)));
}

void pprof_write(const struct run *run, const struct branches *branches, FILE *out)
{
    g_autoptr(GByteArray) piece = g_byte_array_new();
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    struct pprof writer = { out, libdeflate_alloc_compressor(6), .piece = piece };
    put_string(&writer, "");
    put_type(&writer, "calls", "count");
    uint64_t wall = put_type(&writer, "wall", "nanoseconds");
    if (branches->profile.has_work)
        put_type(&writer, "gpu", "nanoseconds");
    put(&writer,
        pb_number(pb_number(writer.message, DEFAULT_TYPE, wall), TIME, run->start_unix_ns));
    for (uint32_t node = PATH_ROOT + 1; node < branches->paths.count; node++) {
        const struct function *function = branches_function(branches, node);
        if (g_hash_table_add(written, (void *)function))
            put_function(&writer, function);
        put_sample(&writer, branches, node);
    }
    flush(&writer);
    libdeflate_free_compressor(writer.compressor);
}
