/* Reads its own steps while it runs, and leaves no file. */
#include <fntrace-query.h>
#include <fntrace.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    static volatile short depth = -5;
    struct fntrace_query *query = fntrace_query_open(NULL, NULL);
    const struct fntrace_period *rows;
    const struct fntrace_sample *samples;
    const char *const *stages;
    printf("%td %s\n", fntrace_query_steps(query, NULL, &rows), fntrace_query_error(query));
    fntrace_query_close(query);

    fntrace_start(
        (&(struct fntrace_options){ sizeof(struct fntrace_options), .output = FNTRACE_IN_MEMORY }));
    FNTRACE_GAUGE("depth", &depth);
    fntrace_join_stage("only");
    for (unsigned step = 1; step <= 6; step++) {
        FNTRACE_FIGURE(FNTRACE_BATCH_NS, step * 100ULL);
        FNTRACE_FIGURE(FNTRACE_BATCH_NS, 1);
        FNTRACE_FIGURE(FNTRACE_QUEUE_SIZE, step % 3);
        usleep(50000);
        FNTRACE_STEP();
        if (step % 3 == 0)
            FNTRACE_EPOCH();
    }

    query = fntrace_query_open(NULL, NULL);
    ptrdiff_t count =
        fntrace_query_steps(query, &(struct fntrace_range){ FNTRACE_BY_STEP, 2, 4 }, &rows);
    for (ptrdiff_t i = 0; i < count; i++)
        printf("step %ld %ld %ld %ld\n", rows[i].first_step, rows[i].epoch, rows[i].batch_ns,
               rows[i].push_ns);
    uint64_t middle_ns = (uint64_t)(rows[1].start_ns + rows[1].end_ns) / 2;
    count = fntrace_query_steps(
        query, &(struct fntrace_range){ FNTRACE_BY_TIME, middle_ns, middle_ns }, &rows);
    printf("at %td %ld\n", count, rows->first_step);
    count = fntrace_query_epochs(query, &(struct fntrace_range){ FNTRACE_BY_EPOCH, 2, 2 }, &rows);
    printf("epoch %td %ld %ld %.2f %.2f\n", count, rows->steps, rows->batch_ns, rows->queue_size,
           rows->empty_share);
    count = fntrace_query_epochs(query, &(struct fntrace_range){ FNTRACE_BY_EPOCH, 5, 9 }, &rows);
    printf("%td %s\n", count, fntrace_query_error(query));
    count = fntrace_query_samples(query, "depth", &(struct fntrace_range){ FNTRACE_BY_STEP, 2, 6 },
                                  &samples);
    printf("depth %d %.0f\n", count > 3, count > 0 ? samples->value : 0);
    count = fntrace_query_stages(query, &stages);
    printf("stages %td %s\n", count, count > 0 ? stages[0] : "");
    fntrace_query_close(query);
    return 0;
}
