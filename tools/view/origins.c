/* Keeps the stack of open calls, and finds its node among call paths only when asked. */
#include "tools/view/origins.h"

struct level {
    uint32_t function;
    uint32_t node; /* PATH_ROOT until it is known */
};

static void take(struct sink *sink, const struct event *events, size_t count)
{
    GArray *stack = ((struct origins *)sink)->stack;
    for (const struct event *event = events; event < events + count; event++) {
        if (event->kind == EVENT_ENTER)
            g_array_append_vals(stack, &(struct level){ event->function, PATH_ROOT }, 1);
        else if (event->kind == EVENT_EXIT)
            stack->len--;
    }
}

static void end_process(struct origins *origins)
{
    if (origins->trace && origins->end_process)
        origins->end_process(origins, origins->error ? NULL : &origins->error);
}

static void begin_track(struct sink *sink, const struct track *track)
{
    struct origins *origins = (struct origins *)sink;
    if (origins->trace != track->trace)
        end_process(origins);
    origins->trace = track->trace;
}

bool origins_replay(struct origins *origins, struct run *run, GError **error)
{
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(struct level));
    origins->sink.begin_track = begin_track;
    origins->sink.take = take;
    origins->catalog = &run->catalog;
    origins->stack = stack;
    bool done = run_replay(run, &origins->sink, error);
    end_process(origins);
    if (origins->error)
        g_propagate_error(done ? error : NULL, origins->error);
    return done && !origins->error;
}

uint32_t origins_site(const struct origins *origins)
{
    for (unsigned i = origins->stack->len; i-- > 0;) {
        uint32_t function = g_array_index(origins->stack, struct level, i).function;
        if (catalog_function(origins->catalog, function)->type < NAME_CUDA_CALL)
            return function;
    }
    return FUNCTION_UNKNOWN;
}

uint32_t origins_path(struct origins *origins, struct paths *paths)
{
    struct level *levels = (struct level *)origins->stack->data;
    unsigned depth = origins->stack->len, known = MIN(depth, PATH_DEPTH_LIMIT);
    while (known && levels[known - 1].node == PATH_ROOT)
        known--;
    uint32_t node = known ? levels[known - 1].node : PATH_ROOT;
    for (; known < MIN(depth, PATH_DEPTH_LIMIT); known++)
        node = levels[known].node = paths_child(paths, node, levels[known].function);
    if (depth > PATH_DEPTH_LIMIT)
        node = paths_child(paths, paths_child(paths, node, PATH_ELISION), origins_site(origins));
    return node;
}
