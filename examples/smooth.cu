// Smooths a signal on the GPU, and leaves the device idle while the host checks each round.
//
//     nvcc -ccbin trace-c++ -O2 -g smooth.cu -o smooth && trace-run -- ./smooth
//     trace-view tree --weight gpu
//     trace-view summary --by gap
#include <cmath>
#include <cstdio>
#include <cuda_runtime.h>
#include <vector>

constexpr int COUNT = 1 << 20, BLOCK = 256, ROUNDS = 10;

__global__ void average(const float *from, float *to)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = (from[(i + COUNT - 1) % COUNT] + from[i] + from[(i + 1) % COUNT]) / 3;
}

static void smooth(float *signal, float *spare)
{
    average<<<COUNT / BLOCK, BLOCK>>>(signal, spare);
    average<<<COUNT / BLOCK, BLOCK>>>(spare, signal);
}

static double roughness(std::vector<float> &host, const float *signal)
{
    cudaMemcpy(host.data(), signal, COUNT * sizeof(float), cudaMemcpyDeviceToHost);
    double sum = 0;
    for (int i = 1; i < COUNT; i++)
        sum += std::fabs(host[i] - host[i - 1]);
    return sum / COUNT;
}

int main()
{
    std::vector<float> host(COUNT);
    for (int i = 0; i < COUNT; i++)
        host[i] = float(i % 7);
    float *signal, *spare;
    cudaError_t status = cudaMalloc(&signal, COUNT * sizeof(float));
    if (status != cudaSuccess ||
        (status = cudaMalloc(&spare, COUNT * sizeof(float))) != cudaSuccess) {
        fprintf(stderr, "%s\n", cudaGetErrorString(status));
        return 1;
    }
    cudaMemcpy(signal, host.data(), COUNT * sizeof(float), cudaMemcpyHostToDevice);
    for (int round = 0; round < ROUNDS; round++) {
        smooth(signal, spare);
        printf("%.4f\n", roughness(host, signal));
    }
    cudaFree(spare);
    cudaFree(signal);
}
