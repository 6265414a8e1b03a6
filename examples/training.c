/* A training job in small: loader threads decode batches from a pool into a bounded queue, and the
 * main thread trains on them. Decoding is too slow, and `trace-view steps` shows it.
 *
 *     trace-cc -O2 -g -pthread training.c -o training && trace-run -- ./training
 *     trace-view steps
 *
 * Give it a decoding time under 3000 (microseconds) to take the bottleneck away. */
#include <fntrace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LOADERS = 2, CAPACITY = 4, EPOCHS = 3, STEPS = 20, BATCH_BYTES = 65536 };
enum { POOL_BATCHES = CAPACITY + LOADERS + 1, CHECKPOINT_STEP = 30 };

struct batch {
    uint64_t id;
    struct batch *next_free;
    char pixels[BATCH_BYTES];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct batch pool[POOL_BATCHES], *free_batches, *queue[CAPACITY];
static int queued, head, batches_left = EPOCHS * STEPS;
static long decode_us = 20000;

static void compute_for(long microseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
             microseconds);
}

/* As a host does while its accelerator works. */
static void wait_for(long microseconds)
{
    nanosleep(&(struct timespec){ .tv_nsec = microseconds * 1000 }, NULL);
}

/* NULL once every batch has been begun. */
static struct batch *pool_take(void)
{
    pthread_mutex_lock(&lock);
    struct batch *batch = batches_left-- > 0 ? free_batches : NULL;
    if (batch)
        free_batches = batch->next_free;
    pthread_mutex_unlock(&lock);
    FNTRACE_ALLOC("batch pool", batch, BATCH_BYTES);
    return batch;
}

static void pool_give(struct batch *batch)
{
    pthread_mutex_lock(&lock);
    batch->next_free = free_batches;
    free_batches = batch;
    pthread_mutex_unlock(&lock);
}

static void enqueue(struct batch *batch)
{
    pthread_mutex_lock(&lock);
    while (queued == CAPACITY)
        pthread_cond_wait(&changed, &lock);
    FNTRACE_FLOW_OUT(batch->id, "batch");
    queue[(head + queued++) % CAPACITY] = batch;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static struct batch *dequeue(void)
{
    pthread_mutex_lock(&lock);
    FNTRACE_FIGURE(FNTRACE_QUEUE_SIZE, (uint64_t)queued);
    FNTRACE_FIGURE(FNTRACE_QUEUE_CAPACITY, CAPACITY);
    while (!queued)
        pthread_cond_wait(&changed, &lock);
    struct batch *batch = queue[head];
    head = (head + 1) % CAPACITY;
    queued--;
    FNTRACE_FLOW_IN(batch->id, "batch");
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return batch;
}

static void *load(void *unused)
{
    fntrace_name_thread("loader");
    fntrace_join_stage("decode");
    for (struct batch *batch; (batch = pool_take());) {
        batch->id = fntrace_new_id();
        FNTRACE_ACTIVITY_BEGIN(batch->id, "batch in flight");
        {
            FNTRACE_SCOPE("decode", FNTRACE_DATA_LOADING, FNTRACE_INT("bytes", BATCH_BYTES));
            compute_for(decode_us);
        }
        enqueue(batch);
    }
    return unused;
}

static void train_step(int step)
{
    uint64_t start_ns = fntrace_now_ns();
    struct batch *batch = dequeue();
    uint64_t got_ns = fntrace_now_ns();
    wait_for(200);
    uint64_t pushed_ns = fntrace_now_ns();
    FNTRACE_FIGURE(FNTRACE_PIPELINE_NS, got_ns - start_ns);
    FNTRACE_FIGURE(FNTRACE_PUSH_NS, pushed_ns - got_ns);
    FNTRACE_FIGURE(FNTRACE_BATCH_NS, pushed_ns - start_ns);
    {
        FNTRACE_SCOPE("forward", FNTRACE_FORWARD);
        wait_for(1000);
    }
    {
        FNTRACE_SCOPE("backward", FNTRACE_BACKWARD);
        wait_for(2000);
    }
    FNTRACE_SPAN("accelerator", pushed_ns, fntrace_now_ns(), "train", FNTRACE_INT("step", step));
    FNTRACE_COUNTER("loss", 1.0 / step);
    FNTRACE_ACTIVITY_END(batch->id);
    FNTRACE_FREE("batch pool", batch);
    pool_give(batch);
    if (step == CHECKPOINT_STEP) {
        FNTRACE_SCOPE("checkpoint");
        wait_for(200000);
    }
}

int main(int argc, char **argv)
{
    pthread_t loaders[LOADERS];
    decode_us = argc > 1 ? strtol(argv[1], NULL, 10) : decode_us;
    FNTRACE_GAUGE("queue depth", &queued);
    fntrace_join_stage("train");
    for (int i = 0; i < POOL_BATCHES; i++)
        pool_give(&pool[i]);
    for (int i = 0; i < LOADERS; i++)
        pthread_create(&loaders[i], NULL, load, NULL);
    for (int step = 1; step <= EPOCHS * STEPS; step++) {
        train_step(step);
        FNTRACE_STEP();
        if (step % STEPS == 0)
            FNTRACE_EPOCH();
    }
    for (int i = 0; i < LOADERS; i++)
        pthread_join(loaders[i], NULL);
    puts("trained");
}
