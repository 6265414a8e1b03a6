"""Builds the CUDA programs and the stand-ins, and checks the scenario. It needs only Python."""

import collections
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
CUDA = Path(os.environ.get("CUDA_HOME") or Path(NVCC or "/").resolve().parent.parent)
MIB = 1 << 20


def find_in(home, name):
    folders = ["include", "lib64", "lib", "extras/CUPTI/*", "targets/*/include", "targets/*/lib"]
    return next((path for folder in folders for path in home.glob(f"{folder}/{name}")), None)


def real_cupti(home=CUDA):
    return find_in(home, "libcupti.so.1[23]")


def build_library(source, target, *flags, cupti_home=CUDA):
    includes = [find_in(cupti_home, "cupti_activity.h").parent, find_in(CUDA, "cuda.h").parent]
    subprocess.run(
        ["cc", "-O2", "-g", "-shared", "-fPIC", "-D_GNU_SOURCE", HERE / source, "-o", target]
        + [f"-isystem{folder}" for folder in includes]
        + [f"-Wl,-soname,{target.name}", *flags],
        check=True,
    )


def build_standins(folder, cupti_home=CUDA):
    """With that folder as LD_LIBRARY_PATH, programs run against them."""
    real = real_cupti(cupti_home)
    folder.mkdir(parents=True, exist_ok=True)
    flags = [f'-DREAL_CUPTI="{real}"', f'-DCUPTI_NAME="{real.name}"']
    build_library("cupti_standin.c", folder / real.name, *flags, cupti_home=cupti_home)
    build_library("cuda_standin.c", folder / "libcuda_standin.so", *flags, cupti_home=cupti_home)


def build_program(source, target, environment, standins=None, host="trace-c++"):
    runtime = ["-cudart=none", f"-L{standins}", "-lcuda_standin"] if standins else []
    command = [NVCC, "-ccbin", host, "-O2", "-g", HERE / source, *runtime, "-o", target]
    subprocess.run(command, env=environment, check=True)


def bare(name):
    return re.sub(r"^void |^__|\(.*| \[clone.*", "", name)


def read_export(text):
    """Give the records of `trace-view export`, each with the bare names of its `path`."""
    records = {record["id"]: record for record in map(json.loads, text.splitlines())}
    for record in records.values():
        record["path"], above = [], record
        while above := records.get(above["parent"]):
            record["path"].insert(0, bare(above["name"]))
    return list(records.values())


def of_type(records, *types):
    return [record for record in records if record["type"] in types]


def check_scenario(records):
    """The work of scenario.cu, as its first lines list it."""

    def caller(record):
        own = ("forward", "backward", "replay_graph", "main")
        return next(name for name in reversed(record["path"]) if name in own)

    kernels = of_type(records, "kernel")
    assert collections.Counter((caller(k), k["path"][-1], bare(k["name"])) for k in kernels) == {
        ("forward", "cudaLaunchKernel", "scale<float>"): 3,
        ("backward", "cudaLaunchKernel", "scale<float>"): 2,
        ("backward", "cudaLaunchKernel", "reverse_tile"): 1,
        ("replay_graph", "cudaGraphLaunch", "scale<float>"): 6,
    }
    assert all(k["end_ns"] > k["start_ns"] for k in kernels)
    (tile,) = (k["arguments"] for k in kernels if bare(k["name"]) == "reverse_tile")
    shape = ["grid_x", "grid_y", "grid_z", "block_x", "dynamic_shared_bytes", "queued_ns"]
    assert [tile[field] for field in shape] == [64, 128, 1, 128, 512, None]
    assert tile["registers_per_thread"] > 0
    streams = {caller(k): k["arguments"]["stream"] for k in kernels}
    assert streams["forward"] == streams["replay_graph"] != streams["backward"]

    memsets = of_type(records, "memset")
    assert sorted(
        (m["path"][-1], m["arguments"]["bytes"], m["arguments"]["value"]) for m in memsets
    ) == [
        *[("cudaGraphLaunch", 4096, 0)] * 3,
        ("cudaMemset", 4 * MIB, 7),
    ]
    fields = ["bytes", "direction", "source_kind", "destination_kind"]
    assert [[c["arguments"][field] for field in fields] for c in of_type(records, "copy")] == [
        [4 * MIB, "host to device", "pageable", "device"],
        [2 * MIB, "device to device", "device", "device"],
        [4 * MIB, "device to host", "device", "pinned"],
    ]
    memory = [m for m in of_type(records, "allocate", "free") if m["path"][:1] == ["main"]]
    assert [(m["type"], m["name"]) for m in memory if "cudaStreamCreate" not in m["path"]] == [
        ("allocate", "CUDA pinned"),
        *[("allocate", "CUDA device 0")] * 2,
        ("free", "CUDA device 0"),
        ("free", "CUDA pinned"),
    ]
    assert {(r["name"], caller(r)) for r in of_type(records, "nvtx", "mark")} == {
        ("forward", "forward"),
        ("copy back", "main"),
    }
    assert {w["name"] for w in of_type(records, "wait")} >= {"wait for stream", "wait for device"}
