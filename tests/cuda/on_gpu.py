"""The checks and timings that need a real GPU. It needs only Python, and goes on after a failure.

Usage: on_gpu.py BUILD OUT [--standin]. With --standin it checks itself, without a GPU."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import kit

LAUNCHES = 200000
RUNS = 5
build, out = (Path(path).resolve() for path in sys.argv[1:3])
standins = out / "standins" if "--standin" in sys.argv else None
environment = {name: value for name, value in os.environ.items() if not name.startswith("TRACE_")}
environment["PATH"] = f"{build / 'bin'}:{environment['PATH']}"
scratch = tempfile.TemporaryDirectory()
traces = Path(scratch.name) / "traces"


def run(*command, **variables):
    done = subprocess.run(
        command,
        env=environment | variables,
        cwd=scratch.name,
        text=True,
        stdout=subprocess.PIPE,
        timeout=120,
        check=True,
    )
    return done.stdout


def trace(*command):
    shutil.rmtree(traces, ignore_errors=True)
    return run("trace-run", "--silent", "-o", f"{traces}/", "--", *command)


def kernels(path=traces):
    return json.loads(run("trace-view", "summary", "--by", "kernel", "--format", "json", path))[
        "kernels"
    ]


def launched(path=traces):
    return sum(row["calls"] for row in kernels(path))


def scenario():
    trace(out / "scenario")
    shutil.copy(next(traces.iterdir()), out / "scenario.fntrace")
    kit.check_scenario(
        kit.read_export(run("trace-view", "export", "--format", "jsonl", "-o", "-", traces))
    )


def capture():
    run(out / "scenario", CAPTURE=out / "capture.jsonl", CUDA_INJECTION64_PATH=out / "capture.so")
    assert '"buffer"' in (out / "capture.jsonl").read_text()
    return f"copy {out / 'capture.jsonl'} to tests/cuda/, and the tests replay it"


def graph():
    trace(out / "habits", "graph", "100000")
    assert launched() == 200000


def endings():
    for ending in "exit", "reset", "fork":
        trace(out / "habits", ending)
        assert launched() == 3, ending


def control():
    shutil.rmtree(traces, ignore_errors=True)
    run(out / "habits", "control", TRACE_OUTPUT=f"{traces}/", TRACE_SILENT="1")
    assert (launched("saved.fntrace"), launched()) == (4, 44)


def launch_cost():
    command, bare = [out / "habits", "many", str(LAUNCHES)], out / "bare.so"
    jobs = {
        "plain": lambda: run(*command),
        "bare client, callbacks": lambda: run(*command, CUDA_INJECTION64_PATH=bare),
        "bare client, API records": lambda: run(
            *command, CUDA_INJECTION64_PATH=bare, BARE_API_RECORDS="1"
        ),
        "fntrace": lambda: trace(*command),
    }
    rounds = [{name: float(job()) for name, job in jobs.items()} for _ in range(RUNS)]
    assert launched() == LAUNCHES
    best = {name: min(figures[name] for figures in rounds) for name in jobs}
    plain_ns, size = best.pop("plain"), next(traces.iterdir()).stat().st_size / LAUNCHES
    added = ", ".join(f"{name} {ns - plain_ns:.0f}" for name, ns in best.items())
    return f"ns added to a launch of {plain_ns:.0f}: {added}; {size:.1f} bytes a launch, sealed"


def pytorch():
    if standins or not importlib.util.find_spec("torch"):
        return "SKIPPED: no PyTorch on a GPU"
    job = [sys.executable, kit.HERE / "torch_job.py"]
    plain, profiled, traced = map(json.loads, [run(*job), run(*job, "profile"), trace(*job)])
    calls, total_ns = max(profiled["kernels"], key=lambda kernel: kernel[1])
    ours = kernels()[0]
    assert ours["calls"] == calls and abs(ours["total_ns"] / total_ns - 1) < 0.05
    assert launched() == sum(kernel[0] for kernel in profiled["kernels"])
    added = [figures["operation_ns"] - plain["operation_ns"] for figures in (profiled, traced)]
    return f"ns added to an operation: torch.profiler {added[0]:.0f}, fntrace {added[1]:.0f}"


def build_missing():
    """What is there is kept, so that it can be built on one machine and run on another."""
    out.mkdir(parents=True, exist_ok=True)
    if standins:
        kit.build_standins(standins)
        environment["STANDIN_KERNEL_NS"] = "100"
    for name in "scenario", "habits":
        if not (out / name).exists():
            kit.build_program(f"{name}.cu", out / name, environment, standins)
    real = kit.real_cupti()
    folder = standins or real.parent
    for source, target in ("capture.c", "capture.so"), ("bare_client.c", "bare.so"):
        if not (out / target).exists():
            kit.build_library(source, out / target, "-w", f"-L{folder}", f"-l:{real.name}")
    folders = [folder, build / "lib", environment.get("LD_LIBRARY_PATH")]
    environment["LD_LIBRARY_PATH"] = ":".join(str(folder) for folder in folders if folder)


def main():
    if not kit.NVCC or not list(build.glob("lib*/**/libfntrace-cuda.so")):
        print("Skipped: there is no CUDA toolkit, or the collector was not built.")
        return 0
    build_missing()
    if (
        not standins
        and not any(Path("/dev").glob("nvidia[0-9]*"))
        and not Path("/dev/dxg").exists()
    ):
        print(f"Skipped: there is no NVIDIA GPU. The programs are ready in {out}.")
        return 0
    failures = 0
    for check in scenario, capture, graph, endings, control, launch_cost, pytorch:
        try:
            print(f"{check.__name__}: {check() or 'passed'}", flush=True)
        except (AssertionError, OSError, subprocess.SubprocessError):
            print(f"{check.__name__}: FAILED\n{traceback.format_exc()}", flush=True)
            failures += 1
    return failures > 0


sys.exit(main())
