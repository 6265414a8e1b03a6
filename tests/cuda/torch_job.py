"""A small PyTorch job. Prints, as JSON, the ns that a tiny operation takes and, given the argument
`profile`, torch.profiler's time in each kernel."""

import collections
import contextlib
import json
import sys
import time

import torch

OPERATIONS = 20000
profiling = "profile" in sys.argv
kinds = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]

with torch.profiler.profile(activities=kinds) if profiling else contextlib.nullcontext() as profile:
    matrix, tiny = torch.ones(4096, 4096, device="cuda"), torch.zeros(8, device="cuda")
    for _ in range(50):
        torch.mm(matrix, matrix)
    tiny.add_(1)
    torch.cuda.synchronize()
    start_ns = time.perf_counter_ns()
    for _ in range(OPERATIONS):
        tiny.add_(1)
    operation_ns = (time.perf_counter_ns() - start_ns) / OPERATIONS
    torch.cuda.synchronize()

kernels = collections.defaultdict(lambda: [0, 0])
for event in profile.events() if profiling else []:
    if event.device_type == torch.autograd.DeviceType.CUDA and not event.name.startswith("Mem"):
        kernels[event.name][0] += 1
        kernels[event.name][1] += event.time_range.elapsed_us() * 1000
print(json.dumps({"operation_ns": operation_ns, "kernels": list(kernels.values())}))
