/* Two workers make thumbnails of twelve pictures, and one picture takes far longer than the rest.
 * The timeline shows which, and why: its damaged rows are repaired by a slow search.
 *
 *     trace-cc -O2 -g -pthread -o thumbnails thumbnails.c -lm
 *     trace-run -- ./thumbnails
 *     trace-view
 */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* So that clang, which traces what is left after inlining, shows the same calls as gcc. */
#define STAGE __attribute__((noinline)) static

enum { PICTURES = 12, DAMAGED = 6, SIDE = 384, THUMB = 48, WORKERS = 2 };

struct picture {
    float pixels[SIDE][SIDE];
};

static atomic_int next_picture;
static atomic_long checksum;

STAGE void read_from_disk(void)
{
    usleep(800);
}

STAGE void repair_row(struct picture *picture, int y)
{
    for (int x = 0; x < SIDE; x++) {
        for (int other = 0; other < SIDE; other++)
            picture->pixels[y][x] += sinf(picture->pixels[y - 1][other]) / SIDE;
    }
}

STAGE void decode(struct picture *picture, int id)
{
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++)
            picture->pixels[y][x] = sinf((float)(x * (id + 1)) / 50) * cosf((float)y / 30);
        if (id == DAMAGED && y % 24 == 23)
            repair_row(picture, y);
    }
}

/* Called over a million times: fntrace counts every call, and soon stops timing them. */
STAGE float neighbourhood(const struct picture *picture, int x, int y)
{
    float sum = 0;
    for (int i = 0; i < 9; i++)
        sum += picture->pixels[y + i / 3 - 1][x + i % 3 - 1];
    return sum / 9;
}

STAGE void blur(struct picture *picture)
{
    for (int y = 1; y < SIDE - 1; y++) {
        for (int x = 1; x < SIDE - 1; x++)
            picture->pixels[y][x] = neighbourhood(picture, x, y);
    }
}

STAGE void encode(const struct picture *picture)
{
    double sum = 0;
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++)
            sum += pow(picture->pixels[y][x] + 2.0, 2.2) / THUMB;
    }
    checksum += (long)sum;
}

STAGE void load(struct picture *picture, int id)
{
    read_from_disk();
    decode(picture, id);
}

STAGE void make_thumbnail(struct picture *picture, int id)
{
    load(picture, id);
    blur(picture);
    encode(picture);
}

static void *worker(void *name)
{
    pthread_setname_np(pthread_self(), name);
    struct picture *picture = malloc(sizeof *picture);
    for (int id; picture && (id = next_picture++) < PICTURES;)
        make_thumbnail(picture, id);
    free(picture);
    return NULL;
}

int main(void)
{
    static char names[WORKERS][16] = { "worker-1", "worker-2" };
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, worker, names[i]);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    printf("%d thumbnails, checksum %ld\n", PICTURES, (long)checksum);
    return 0;
}
