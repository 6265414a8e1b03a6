/* Allocates known amounts on four threads. With an argument, it also leaks. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static __thread void *volatile held;

__attribute__((noinline)) static void *churn(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        held = malloc(100);
        free(held);
        held = calloc(2, 10);
        held = realloc(held, 5000);
        free(held);
    }
    return unused;
}

__attribute__((noinline)) static void forget(void)
{
    for (int i = 0; i < 10; i++)
        held = malloc(77);
    held = NULL;
}

int main(int argc, char **argv)
{
    (void)argv;
    /* The first call of free comes from the loader, as it drops this error. */
    if (dlsym(RTLD_DEFAULT, "no such symbol") || !dlopen("libresolv.so.2", RTLD_NOW))
        return 1;
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    if (argc > 1)
        forget();
    puts("done");
    return 0;
}
