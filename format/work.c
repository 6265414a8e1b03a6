/* Names the fields of device work. */
#include "format/work.h"

static void add_time(GByteArray *bytes, const char *key, uint64_t ns)
{
    arguments_add(bytes,
                  &(struct argument){ key, ns ? VALUE_UNSIGNED : VALUE_NULL, .natural = ns });
}

static void add_kernel(GByteArray *bytes, const struct work *work)
{
    static const char *const grid[] = { "grid_x", "grid_y", "grid_z" };
    static const char *const block[] = { "block_x", "block_y", "block_z" };
    for (size_t i = 0; i < G_N_ELEMENTS(grid); i++)
        arguments_add_number(bytes, grid[i], work->kernel.grid[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(block); i++)
        arguments_add_number(bytes, block[i], work->kernel.block[i]);
    arguments_add_number(bytes, "static_shared_bytes", work->kernel.static_shared_bytes);
    arguments_add_number(bytes, "dynamic_shared_bytes", work->kernel.dynamic_shared_bytes);
    arguments_add_number(bytes, "registers_per_thread", work->kernel.registers);
    arguments_add_number(bytes, "local_bytes_per_thread", work->kernel.local_bytes);
    arguments_add_number(bytes, "local_bytes_total", work->kernel.local_total_bytes);
    add_time(bytes, "completed_ns", work->kernel.completed_ns);
    add_time(bytes, "queued_ns", work->kernel.queued_ns);
    add_time(bytes, "submitted_ns", work->kernel.submitted_ns);
}

static void add_copy(GByteArray *bytes, const struct work *work, const char *direction)
{
    arguments_add_number(bytes, "bytes", work->copy.bytes);
    arguments_add_text(bytes, "direction", direction);
    arguments_add_text(bytes, "source_kind", memory_kind_text(work->copy.source_kind));
    arguments_add_text(bytes, "destination_kind", memory_kind_text(work->copy.destination_kind));
    if (work->copy.source_device != work->copy.destination_device) {
        arguments_add_number(bytes, "source_device", work->copy.source_device);
        arguments_add_number(bytes, "destination_device", work->copy.destination_device);
    }
}

void work_arguments(const struct work *work, const struct catalog *catalog, GByteArray *bytes)
{
    const struct function *name = catalog_function(catalog, work->name);
    if (work->device != WORK_NONE)
        arguments_add_number(bytes, "device", work->device);
    arguments_add_number(bytes, "context", work->context);
    if (work->stream != WORK_NONE)
        arguments_add_number(bytes, "stream", work->stream);
    arguments_add_number(bytes, "correlation", (uint32_t)work->correlation);
    if (work->graph) {
        arguments_add_number(bytes, "graph", work->graph);
        arguments_add_number(bytes, "graph_node", work->graph_node);
    }
    if (name->type == NAME_KERNEL) {
        add_kernel(bytes, work);
    } else if (name->type == NAME_COPY) {
        add_copy(bytes, work, name->kind ? name->kind : "");
    } else if (name->type == NAME_MEMSET) {
        arguments_add_number(bytes, "bytes", work->memset.bytes);
        arguments_add_number(bytes, "value", work->memset.value);
        arguments_add_text(bytes, "memory_kind", memory_kind_text(work->memset.memory_kind));
    } else if (work->wait.event != WORK_NONE) {
        arguments_add_number(bytes, "event", work->wait.event);
    }
}
