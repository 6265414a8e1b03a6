"""What annotations, rules, --heap, sleeping, block changes and the CUDA collector cost."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from building import build_large
from workloads import SOURCES

if TYPE_CHECKING:
    from run import Bench

COUNT = "5000000"
CUDA_TESTS = SOURCES.parent.parent / "tests/cuda"
LAUNCHES = 10_000_000


def per_event(bench: Bench) -> dict[str, list[str]]:
    program = bench.scratch / "annotations"
    bench.run("trace-cc", "--trace-compiler=clang", "-O2", SOURCES / "annotations.c", "-o", program)

    def each(sort: str, *launcher: str | Path, **settings: str) -> Callable[[], float]:
        def job() -> float:
            lines = bench.run(*launcher, program, sort, COUNT, **settings).stdout.splitlines()
            return next(float(line) for line in lines if line[:1].isdigit())

        return job

    heap = ["trace-run", "--heap", "--"]
    # Each is a job, and the one that it is measured against.
    jobs = {
        "a scope, tracing off": (each("literal"), "nothing"),
        "a scope that is filtered out": (each("filtered", LEVEL="2"), "nothing"),
        "a timed call": (each("call", LEVEL="3"), "untraced"),
        "a scope with a literal name": (each("literal", LEVEL="2"), "nothing"),
        "a scope with a built name": (each("built", LEVEL="2"), "nothing"),
        "a scope with two arguments": (each("arguments", LEVEL="2"), "nothing"),
        "a mark": (each("mark", LEVEL="2"), "nothing"),
        "a counter": (each("counter", LEVEL="2"), "nothing"),
        "an activity": (each("activity", LEVEL="2"), "nothing"),
        "a quiet call": (each("call", LEVEL="2"), "untraced"),
        "a call that a rule leaves out": (each("call", RULES="skip part"), "untraced"),
        "the same, with all that it calls": (each("call", RULES="skip tree part"), "untraced"),
        "a call while paused": (each("call", START="paused"), "untraced"),
        "`malloc` and `free`, `--heap`": (each("malloc", *heap, LEVEL="2"), "malloc"),
        "`malloc` and `free`, heaptrack": (
            each("malloc", "heaptrack", "-o", bench.scratch / "heaptrack"),
            "malloc",
        ),
    }
    bases = {sort: each(sort) for sort in ("nothing", "untraced", "malloc")}
    ns = bench.best(bases | {label: job for label, (job, _) in jobs.items()})
    return {label: [f"{ns[label] - ns[base]:.1f}"] for label, (_, base) in jobs.items()}


def rules(bench: Bench) -> dict[str, list[str]]:
    folder = bench.scratch / "rules"
    folder.mkdir()
    program = build_large(folder)
    names = [f"skip unit{n:03}::update_1*" for n in range(50)]
    names += [f"level 1 *::update_{n}" for n in range(50)]
    seconds = bench.best(
        {
            "none": bench.timer(program, LEVEL="2"),
            "by name": bench.timer(program, RULES=";".join(names)),
            "one of them by file": bench.timer(
                program, RULES=";".join([*names[1:], "skip file:x.c"])
            ),
        },
        3,
    )
    none = seconds.pop("none")
    return {
        f"100 rules on 100,000 C++ functions, {how}": [f"{(s - none) * 1e3:.0f} ms"]
        for how, s in seconds.items()
    }


def asleep(bench: Bench) -> dict[str, str]:
    program = bench.scratch / "sleeper"
    bench.run("trace-cc", "-O2", "-pthread", SOURCES / "sleeper.c", "-o", program)
    return {
        f"a program that sleeps, with {count:,} threads": (
            f"{float(bench.run(program, str(count), LEVEL='2').stdout):.3f}% of a core"
        )
        for count in (2, 100, 3000)
    }


def delays(bench: Bench, program: Path) -> dict[str, str]:
    """`program` is threads.c. A ring keeps only its newest delays, so it takes many runs."""
    rows = {}
    for label, ring, depth, runs in (
        ("level 3", "", "38", 8),
        ("level 3, `TRACE_RING=64M`", "64M", "34", 20),
    ):
        infos = []
        for _ in range(runs):
            bench.run(program, "busy", "1", depth, LEVEL="3", RING=ring)
            info = bench.run("trace-view", "info", "--format", "json", bench.traces)
            infos.append(json.loads(info.stdout))
        count, long, total_ns = (
            sum(info[name] for info in infos) for name in ("delays", "long_delays", "delayed_ns")
        )
        share, mean_us = 1 - long / count, total_ns / count / 1e3
        rows[f"block changes, {label}"] = (
            f"{share:.2%} of {count:,} under 100 us, mean {mean_us:.0f} us"
        )
    return rows


def collector(bench: Bench) -> dict[str, list[str]]:
    """Against the tests' stand-ins for CUDA and CUPTI."""
    folder = bench.scratch / "cuda"
    build = f"""import kit, os, pathlib
folder = pathlib.Path({str(folder)!r})
kit.build_standins(folder)
kit.build_program("habits.cu", folder / "habits", os.environ, folder)
print(*(kit.find_in(kit.CUDA, name).parent for name in ["cupti_activity.h", "cuda.h"]))
print(kit.real_cupti().name)"""
    *includes, cupti = subprocess.check_output(
        [sys.executable, "-Bc", build], cwd=CUDA_TESTS, text=True
    ).split()
    flags = [f"-I{path}" for path in [CUDA_TESTS, *includes]]
    bench.run(
        "trace-cc", "-O2", *flags, SOURCES / "records.c", folder / cupti, "-o", folder / "records"
    )
    launch: list[str | Path] = [
        "env",
        f"LD_LIBRARY_PATH={folder}",
        "STANDIN_KERNEL_NS=1",
        "STANDIN_JITTER_NS=300",
    ]
    rate = max(float(bench.run(*launch, folder / "records", LEVEL="2").stdout) for _ in range(3))
    rows = {"kernel records taken in": f"{rate / 1e6:.1f} million a second"}

    bench.run(*launch, folder / "habits", "many", str(LAUNCHES), LEVEL="2")
    bench.run("trace-view", "seal", bench.traces)
    rows["a launch, sealed"] = f"{bench.trace_bytes() / LAUNCHES:.1f} bytes"
    for command in "summary --by kernel --format json", "summary --by gap", "convert -o /dev/null":
        result = bench.measure("trace-view", *command.split(), bench.traces)
        label = command.split(" --format")[0].split(" -o")[0]
        rows[f"`{label}` of 10 million launches"] = (
            f"{result.seconds:.1f} s, {result.resident_mb:.0f} MB"
        )
        if "json" in command and json.loads(result.stdout)["kernels"][0]["calls"] != LAUNCHES:
            sys.exit("the collector lost launches")
    return {label: [value] for label, value in rows.items()}


def has_cuda() -> bool:
    return bool(shutil.which("nvcc", path=f"{os.environ['PATH']}:/usr/local/cuda/bin"))
