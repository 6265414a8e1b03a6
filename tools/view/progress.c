/* Draws the progress bar. */
#include "tools/view/progress.h"

#include <stdio.h>
#include <unistd.h>

#define PATIENCE_US 700000
#define REDRAW_US 100000
#define BAR "##############################"

static gint64 due_us;
static bool is_drawn;

static void show(const struct progress *progress)
{
    const int width = (int)strlen(BAR);
    if (progress->done_bytes >= progress->all_bytes) {
        if (is_drawn)
            fprintf(stderr, "\r%*s\r", width + 16, "");
        is_drawn = false;
    } else if (g_get_monotonic_time() >= due_us) {
        double share = (double)progress->done_bytes / (double)progress->all_bytes;
        fprintf(stderr, "\rreading [%-*.*s] %2d%%", width, (int)(share * width), BAR,
                (int)(share * 100));
        due_us = g_get_monotonic_time() + REDRAW_US;
        is_drawn = true;
    }
}

void progress_watch(struct run *run)
{
    due_us = g_get_monotonic_time() + PATIENCE_US;
    run->progress.show = isatty(STDERR_FILENO) ? show : NULL;
}
