// Launches kernels and uses the inline functions of CUDA's headers, whether or not there is a GPU.
#include <cuda/std/array>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

template <typename T> __global__ void scale(T *values, T factor) { values[threadIdx.x] *= factor; }

__global__ void clear(float *values) { values[threadIdx.x] = 0; }

__attribute__((noinline)) void forward(float *values, unsigned count)
{
    nvtxRangePushA("a range");
    clear<<<1, dim3(count)>>>(values);
    scale<<<1, count>>>(values, 2.0f);
    nvtxRangePop();
}

int main()
{
    cuda::std::array<unsigned, 3> counts = { 8, 16, 32 };
    float *values = nullptr;
    cudaMalloc(&values, counts.back() * sizeof *values);
    for (unsigned count : counts)
        forward(values, count);
    cudaFree(values);
}
