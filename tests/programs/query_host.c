/* With no argument, leaves a trace of many blocks. With a trace, reads it, and again after fork. */
#include <dirent.h>
#include <fntrace-query.h>
#include <fntrace.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    for (struct dirent *task; tasks && (task = readdir(tasks));)
        count += task->d_name[0] != '.';
    if (tasks)
        closedir(tasks);
    return count;
}

static void read_steps(const char *path)
{
    struct fntrace_query *query = fntrace_query_open(path, NULL);
    const struct fntrace_period *steps;
    ptrdiff_t count = fntrace_query_steps(query, NULL, &steps);
    /* The kernel lists a thread for a moment after it has been joined. */
    for (int i = 0; i < 200 && count_threads() > 1; i++)
        usleep(10000);
    printf("%td steps, %d thread\n", count, count_threads());
    fflush(stdout);
    fntrace_query_close(query);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        for (int step = 0; step < 10; step++) {
            for (int i = 0; i < 50000; i++) {
                FNTRACE_SCOPE("work");
            }
            FNTRACE_STEP();
        }
        return 0;
    }
    read_steps(argv[1]);
    if (fork() == 0) {
        alarm(60);
        read_steps(argv[1]);
        _exit(0);
    }
    int status = 1;
    wait(&status);
    return status != 0;
}
