#!/usr/bin/env python3
"""Measures fntrace beside ring.c and uftrace, and prints the tables of docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import accuracy
import building
import features
import views
import wide
from programs import PROGRAMS, Program
from workloads import INSTRUMENT, NAMES, SOURCES, Workload, compile_once

ROOT = Path(__file__).resolve().parent.parent
UFTRACE_RUNS = 3


@dataclass
class Result:
    seconds: float
    resident_mb: float
    stdout: str


@dataclass
class Bench:
    scratch: Path
    compiler: str
    runs: int
    traces: Path = field(init=False)

    def __post_init__(self) -> None:
        self.traces = self.scratch / "traces"

    def run(self, *command: str | Path, **settings: str) -> Result:
        """Run a command to its end; with settings, trace it into an emptied folder."""
        if settings:
            shutil.rmtree(self.traces, ignore_errors=True)
            settings = {"FILTER": "all", "OUTPUT": f"{self.traces}/", "SILENT": "1", **settings}
        environment = {**os.environ, **{f"TRACE_{name}": value for name, value in settings.items()}}
        start = time.perf_counter()
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"{command[0]} failed: {done.stderr}")
        return Result(seconds, 0, done.stdout)

    def measure(self, *command: str | Path, **settings: str) -> Result:
        """As run, with the peak memory. GNU time forks it: a child of ours would start as large."""
        report = self.scratch / "resident"
        result = self.run("/usr/bin/time", "-f%M", "-o", report, *command, **settings)
        result.resident_mb = int(report.read_text()) / 1024
        return result

    def best(self, jobs: dict[str, Callable[[], float]], runs: int = 0) -> dict[str, float]:
        """Take turns, so that a slow spell of the machine falls on all jobs alike."""
        rounds = [{name: job() for name, job in jobs.items()} for _ in range(runs or self.runs)]
        return {name: min(figures[name] for figures in rounds) for name in jobs}

    def timer(self, *command: str | Path, **settings: str) -> Callable[[], float]:
        # Whichever job is first to write hundreds of MB is slower for it, so these run twice in a
        # row, as uftrace does.
        tries = 2 if settings.get("LEVEL") == "3" and "RING" not in settings else 1
        return lambda: min(self.run(*command, **settings).seconds for _ in range(tries))

    def trace_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.traces.iterdir())

    def calls(self) -> int:
        info = self.run("trace-view", "info", "--format", "json", self.traces)
        return int(json.loads(info.stdout)["calls"])

    def build(self, name: str) -> dict[str, Path]:
        workload = (Program if name in PROGRAMS else Workload)(name, self.compiler)
        flags = [INSTRUMENT[self.compiler]]
        ring = compile_once(self.compiler, SOURCES / "ring.c", [])
        libs = self.run("pkg-config", "--libs", "fntrace").stdout.split()
        stem = self.scratch / name
        return {
            "plain": workload.link(stem.with_suffix(".plain"), [], []),
            "ring": workload.link(stem.with_suffix(".ring"), flags, [str(ring)]),
            "bare": workload.link(stem.with_suffix(".bare"), flags, []),
            "trace-cc": workload.link(stem.with_suffix(".cc"), flags, [], "trace-cc"),
            "pkg-config": workload.link(stem.with_suffix(".pc"), flags, libs),
        }

    def uftrace(self, program: Path) -> float:
        data = self.scratch / "uftrace.data"
        shutil.rmtree(data, ignore_errors=True)
        return self.run(
            "uftrace", "record", "--no-libcall", "--no-event", "-d", data, program
        ).seconds


def print_table(heads: Iterable[str], rows: dict[str, list[str]]) -> None:
    heads = list(heads)
    print("\n| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
    for label, cells in rows.items():
        print(f"| {label} | " + " | ".join(cells) + " |", flush=True)


def per_call(bench: Bench, names: list[str], peers: bool) -> None:
    rows: dict[str, list[str]] = {}
    sizes: dict[str, list[str]] = {}
    for name in names:
        programs = bench.build(name)
        jobs = {"plain": bench.timer(programs["plain"]), "`ring.c`": bench.timer(programs["ring"])}
        for level, label in ("2", "default level"), ("3", "level 3"):
            for link in "trace-cc", "pkg-config":
                jobs[f"{label}, {link}"] = bench.timer(programs[link], LEVEL=level)
        jobs["default level, `-lfntrace` preloaded"] = bench.timer(
            "env", f"LD_PRELOAD={library_folder(bench)}/libfntrace.so", programs["bare"], LEVEL="2"
        )
        jobs["level 3, `TRACE_RING=64M`"] = bench.timer(programs["trace-cc"], LEVEL="3", RING="64M")
        jobs["tracing off"] = bench.timer(programs["trace-cc"])
        seconds = bench.best(jobs)
        if peers:
            seconds["uftrace"] = min(bench.uftrace(programs["bare"]) for _ in range(UFTRACE_RUNS))

        bench.run(programs["trace-cc"], LEVEL="2")
        calls, default_bytes = bench.calls(), bench.trace_bytes()
        plain = seconds.pop("plain")
        rows.setdefault("calls, millions", []).append(f"{calls / 1e6:.1f}")
        rows.setdefault("plain run, ms", []).append(f"{plain * 1e3:.0f}")
        for label, value in seconds.items():
            ratio = (value - plain) / (seconds["`ring.c`"] - plain)
            rows.setdefault(label, []).append(f"{(value - plain) * 1e9 / calls:.1f} ({ratio:.2f})")

        bench.run(programs["trace-cc"], LEVEL="3")
        figures = {
            "bytes per call, default level": default_bytes / calls,
            "bytes per call, level 3": bench.trace_bytes() / calls,
        }
        bench.run("trace-view", "seal", bench.traces)
        figures["bytes per call, level 3, sealed"] = bench.trace_bytes() / calls
        for label, value in figures.items():
            sizes.setdefault(label, []).append(f"{value:.2f}")
    print_table(["ns added per call (share of `ring.c`)", *names], rows)
    print_table(["sizes", *names], sizes)


def library_folder(bench: Bench) -> str:
    return bench.run("pkg-config", "--variable=libdir", "fntrace").stdout.strip()


def fixed_costs(bench: Bench) -> None:
    plain, traced = bench.scratch / "threads.plain", bench.scratch / "threads.cc"
    source = SOURCES / "threads.c"
    bench.run(bench.compiler, "-O2", "-pthread", source, "-o", plain)
    bench.run(
        "trace-cc", f"--trace-compiler={bench.compiler}", "-O2", "-pthread", source, "-o", traced
    )

    def added(*arguments: str, runs: int = 0) -> float:
        seconds = bench.best(
            {
                "plain": bench.timer(plain, *arguments),
                "traced": bench.timer(traced, *arguments, LEVEL="2"),
            },
            runs,
        )
        return seconds["traced"] - seconds["plain"]

    def slowest_thread(count: str, level: str) -> Callable[[], float]:
        depth = "36" if level == "2" else "33"
        return lambda: max(
            map(float, bench.run(traced, "busy", count, depth, LEVEL=level).stdout.split())
        )

    rows = {"start-up and exit": f"{added('busy', '1', '20', runs=50) * 1e3:.2f} ms"}
    for level in "2", "3":
        times = bench.best({count: slowest_thread(count, level) for count in ("1", "2")})
        rows[f"the slower of two busy threads against one, level {level}"] = (
            f"{times['2'] / times['1'] - 1:+.1%}"
        )
    rows["a short thread, of 20,000"] = f"{added('short', '20000') / 20000 * 1e6:.1f} us"
    rows["an idle thread, of 2,000 at once"] = f"{added('idle', '2000') / 2000 * 1e6:.1f} us"
    rows["file per idle thread"] = f"{bench.trace_bytes() / 2000 / 1024:.1f} KB"
    base_mb = bench.measure(plain, "busy", "1", "38").resident_mb
    long_mb = bench.measure(traced, "busy", "1", "38", LEVEL="3").resident_mb
    rows[f"resident memory, one thread writing {bench.trace_bytes() / 1e6:.0f} MB"] = (
        f"{long_mb - base_mb:.1f} MB"
    )
    rows |= features.delays(bench, traced) | features.asleep(bench)
    print_table(["added cost", "measured"], {label: [value] for label, value in rows.items()})


def main() -> None:
    parts = [
        "calls",
        "accuracy",
        "patched",
        "fixed",
        "views",
        "building",
        "annotations",
        "cuda",
        "wide",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="fntrace's build folder")
    parser.add_argument("--compiler", choices=sorted(INSTRUMENT), default="clang")
    parser.add_argument("--runs", type=int, default=9, help="the best of so many counts")
    parser.add_argument("--workloads", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--no-uftrace", action="store_true")
    args = parser.parse_args()
    build = args.build.resolve()
    os.environ["PATH"] = f"{build / 'bin'}:{os.environ['PATH']}"
    os.environ["PKG_CONFIG_PATH"] = str(next(build.glob("lib*/**/fntrace.pc")).parent)

    # In the build folder, so that traces go to a real disk even where /tmp is memory.
    with tempfile.TemporaryDirectory(dir=build, prefix="bench-") as scratch:
        bench = Bench(Path(scratch), args.compiler, args.runs)
        if "calls" in args.parts:
            per_call(bench, args.workloads, not args.no_uftrace)
        if "accuracy" in args.parts:
            print_table(*accuracy.programs(bench, args.workloads))
            print_table(*accuracy.kinds(bench))
        if "patched" in args.parts:
            print_table(*accuracy.patched(bench, args.workloads))
        if "fixed" in args.parts:
            fixed_costs(bench)
        if "views" in args.parts:
            for heads, rows in views.tables(bench, args.workloads, not args.no_uftrace):
                print_table(heads, rows)
        if "annotations" in args.parts:
            print_table(["annotations", "ns added"], features.per_event(bench))
            print_table(["added at the start", "measured"], features.rules(bench))
        if "cuda" in args.parts and features.has_cuda():
            print_table(["the collector, with no GPU", "measured"], features.collector(bench))
        if "wide" in args.parts:
            print_table(*wide.table(bench))
        if "building" in args.parts:
            print_table(
                ["building and naming", "measured"], building.figures(bench.scratch, args.runs)
            )


if __name__ == "__main__":
    main()
