// CUDA programs with known work, one for each first argument. All but "orphan" run on a real GPU.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <fntrace.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define STEP __attribute__((noinline))

extern "C" __attribute__((weak)) void standin_launch_from_device(cudaStream_t stream);

__global__ void work()
{
}

__global__ void other()
{
}

__global__ void ncclDevKernel_AllReduce()
{
}

static cudaStream_t stream;

STEP void launch()
{
    work<<<1, 32, 0, stream>>>();
}

STEP void launch_some(long count)
{
    for (long i = 0; i < count; i++)
        launch();
}

STEP void launch_other()
{
    other<<<1, 32, 0, stream>>>();
}

STEP void think_then_launch()
{
    usleep(30000);
    launch_other();
}

STEP void communicate()
{
    ncclDevKernel_AllReduce<<<1, 32, 0, stream>>>();
}

STEP void replay(long count)
{
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    void *values;
    cudaMalloc(&values, 64);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
    cudaMemsetAsync(values, 0, 64, stream);
    launch_some(2);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&runnable, graph, 0);
    for (long i = 0; i < count; i++)
        cudaGraphLaunch(runnable, stream);
}

// Says how many kernels have finished. The device is never idle, so no flush finds it so.
STEP void launch_for_ever()
{
    cudaStream_t streams[2] = { stream };
    cudaStreamCreate(&streams[1]);
    for (long i = 0;; i++) {
        stream = streams[i % 2];
        cudaStreamSynchronize(stream);
        printf("%ld\n", i - 1);
        fflush(stdout);
        launch();
    }
}

STEP void control()
{
    launch_some(1);
    fntrace_start(nullptr);
    launch_some(2);
    fntrace_reset();
    launch_some(4);
    fntrace_save("saved.fntrace");
    launch_some(8);
    fntrace_stop();
    launch_some(16);
    fntrace_start(nullptr);
    launch_some(32);
    fntrace_stop();
    _exit(0);
}

STEP void use_two_devices()
{
    void *here, *there, *managed;
    cudaMalloc(&here, 4096);
    cudaMallocManaged(&managed, 512);
    cudaSetDevice(1);
    cudaMalloc(&there, 8192);
    cudaMemcpyPeer(there, 1, here, 0, 4096);
    cudaStreamCreate(&stream);
    nvtxNameCudaStreamA(stream, "uploads");
    launch();
    work<<<1, 2048, 0, stream>>>();
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    long count = argc > 2 ? atol(argv[2]) : 0;
    cudaStreamCreate(&stream);
    if (!strcmp(mode, "many")) {
        launch();
        cudaDeviceSynchronize();
        uint64_t start_ns = fntrace_now_ns();
        launch_some(count - 1);
        printf("%.1f\n", double(fntrace_now_ns() - start_ns) / double(count - 1));
    } else if (!strcmp(mode, "threads")) {
        std::thread first(launch_some, count), second(launch_some, count);
        first.join();
        second.join();
    } else if (!strcmp(mode, "graph")) {
        replay(count);
    } else if (!strcmp(mode, "forever")) {
        launch_for_ever();
    } else if (!strcmp(mode, "control")) {
        control();
    } else if (!strcmp(mode, "devices")) {
        use_two_devices();
    } else if (!strcmp(mode, "gaps")) {
        launch_some(2);
        think_then_launch();
        communicate();
    } else if (!strcmp(mode, "orphan")) {
        launch();
        standin_launch_from_device(stream);
    } else if (!strcmp(mode, "steps")) {
        for (int step = 1; step <= 3; step++) {
            launch_some(step);
            cudaDeviceSynchronize();
            FNTRACE_STEP();
        }
    } else {
        // Three kernels finish, and the program ends in some way with no synchronize.
        launch_some(3);
        usleep(100000);
        if (!strcmp(mode, "reset"))
            cudaDeviceReset();
        if (!strcmp(mode, "fork") && fork() == 0)
            exit(0);
        wait(nullptr);
        if (!strcmp(mode, "unfinished"))
            launch_other();
        return 0;
    }
    cudaDeviceSynchronize();
}
