/* Finds the collector, and keeps the lane of its records. */
#include "runtime/cuda.h"

#include "runtime/helper.h"
#include "runtime/run.h"
#include "runtime/session.h"
#include "runtime/standing.h"
#include "runtime/stream.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#pragma weak dlsym

#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

static char path[PATH_MAX];
static const struct collector *collector;
static long collector_pid;
static struct lane *work_lane;
static uint64_t (*mirror_begin)(const char *text, bool nests);
static void (*mirror_end)(uint64_t id);

static bool try_folder(const char *folder, size_t length)
{
    struct text text = TEXT_IN(path);
    text_add_bytes(&text, folder, length);
    text_add(&text, "/" COLLECTOR_NAME);
    if (folder[0] == '/' && SYS(faccessat, AT_FDCWD, path, R_OK) == 0)
        return true;
    path[0] = '\0';
    return false;
}

/* Each holds one path, so another tool's stays. */
static void offer(const char *variable, char *assignment, size_t capacity)
{
    if (!setting_is_blank(getenv(variable)))
        return;
    struct text text = text_in(assignment, capacity);
    text_add(&text, variable);
    text_add(&text, "=");
    text_add(&text, path);
    run_export(assignment);
}

void cuda_init(void)
{
    static char assignments[2][PATH_MAX + 32];
    const char *own = helper_own_library(), *slash = strrchr(own, '/');
    if (!(slash && try_folder(own, (size_t)(slash - own))) &&
        !try_folder(INSTALL_LIBDIR, strlen(INSTALL_LIBDIR)))
        return;
    const char *other = getenv("CUDA_INJECTION64_PATH");
    if (other && !setting_is_blank(other) && !strstr(other, COLLECTOR_NAME) &&
        !session.settings.nvtx_mirror && !session.standby &&
        (session.settings.filter & (CATEGORY_CUDA_API | CATEGORY_GPU)))
        standing_add_notice("CUDA work is not recorded: CUDA_INJECTION64_PATH names another "
                            "profiler");
    offer("CUDA_INJECTION64_PATH", assignments[0], sizeof *assignments);
    if (!session.settings.nvtx_mirror)
        offer(NVTX_VARIABLE, assignments[1], sizeof *assignments);
}

void cuda_reset(void)
{
    work_lane = NULL;
}

void cuda_attach(const struct collector *attached)
{
    collector_pid = SYS(getpid);
    STORE(collector, attached);
}

static bool has_collector(void)
{
    return LOAD(collector) && collector_pid == SYS(getpid);
}

void cuda_flush(void)
{
    if (has_collector())
        collector->flush();
}

void cuda_forget_earlier_work(void)
{
    if (has_collector())
        collector->forget();
}

void cuda_follow_change(void)
{
    if (has_collector())
        collector->follow();
}

void cuda_put_work(const struct name *name, uint64_t *operands, size_t count)
{
    if (unlikely(!work_lane || !lane_is_recording(work_lane))) {
        if (!session_wants_calls())
            return;
        SHIELDED;
        if (work_lane ? !lane_inherit(work_lane) : !(work_lane = lane_create_service()))
            return;
        STORE(file_status->work_lane, work_lane->number + 1);
    }
    operands[WORK_NAME] = name_id(name);
    stream_reserve_words(work_lane, count * 5);
    stream_append_operands(work_lane, OP_WORK, operands, count);
}

void cuda_count_losses(uint64_t dropped, uint64_t untimed)
{
    if (session_wants_calls()) {
        ADD(file_status->dropped_work, dropped);
        ADD(file_status->untimed_work, untimed);
    }
}

void cuda_load_mirror(void)
{
    /* Looked up, since a static link warns of any mention of dlopen. */
    void *(*open_module)(const char *, int) =
        dlsym ? (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen") : NULL;
    const char *tool = getenv(NVTX_VARIABLE);
    bool is_ours = tool && strstr(tool, COLLECTOR_NAME);
    void *module = path[0] && open_module && !is_ours ? open_module(path, RTLD_NOW) : NULL;
    if (!module) {
        guest_say("TRACE_NVTX_MIRROR needs " COLLECTOR_NAME ", and another tool to hear NVTX");
        return;
    }
    ((void (*)(void))dlsym(module, "fntrace_mirror_start"))();
    mirror_end = (__typeof__(mirror_end))dlsym(module, "fntrace_mirror_end");
    mirror_begin = (__typeof__(mirror_begin))dlsym(module, "fntrace_mirror_begin");
}

uint64_t cuda_mirror_begin(struct fntrace_text_ text, bool nests)
{
    char buffer[TEXT_LIMIT_BYTES];
    struct text copy = TEXT_IN(buffer);
    text_add_bytes(&copy, text.chars ? text.chars : "", text_length(text, sizeof buffer));
    SHIELDED;
    return mirror_begin ? mirror_begin(buffer, nests) : 0;
}

void cuda_mirror_end(uint64_t id)
{
    SHIELDED;
    mirror_end(id);
}
