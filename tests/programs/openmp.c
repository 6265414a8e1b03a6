/* Four threads share 1000 calls of cell, and then 100 tasks. */
#include <stdio.h>

static volatile int one = 1;

__attribute__((noinline)) int cell(int i) { return i * one; }

__attribute__((noinline)) void task(void) { cell(0); }

int main(void)
{
    int sum = 0;
#pragma omp parallel for num_threads(4) schedule(static) reduction(+ : sum)
    for (int i = 0; i < 1000; i++)
        sum += cell(i);
#pragma omp parallel num_threads(4)
#pragma omp single
    for (int i = 0; i < 100; i++) {
#pragma omp task
        task();
    }
    printf("%d\n", sum);
}
