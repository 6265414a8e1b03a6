"""How long trace-view's commands take: beside uftrace, and on traces of awkward shapes."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from workloads import SOURCES

if TYPE_CHECKING:
    from run import Bench

Table = tuple[list[str], dict[str, list[str]]]
RUNS = 3
# Each is a function that is called often, for `slowest`.
CALLED_OFTEN = {"fib": "fib", "js": "duk_hobject_getprop", "sql": "getCellInfo", "json": "get"}
NOWHERE = ["-o", "/dev/null"]
WINDOW = ["--from", "100ms", "--to", "110ms"]


def commands(traces: Path, name: str) -> dict[str, list[str | Path]]:
    return {
        "`info`": ["info", traces],
        "`summary`": ["summary", traces],
        "`tree`": ["tree", traces],
        "`slowest`": ["slowest", name, traces],
        "`diff`, with itself": ["diff", traces, traces],
        "`report`": ["report", *NOWHERE, traces],
        "`convert`": ["convert", *NOWHERE, traces],
    }


def time_all(bench: Bench, listed: dict[str, list[str | Path]]) -> dict[str, float]:
    return bench.best(
        {label: bench.timer("trace-view", *words) for label, words in listed.items()}, RUNS
    )


def beside_uftrace(bench: Bench, names: list[str], peers: bool) -> Table:
    rows: dict[str, list[str]] = {}
    for name in names:
        programs, data = bench.build(name), bench.scratch / "uftrace.data"
        theirs = {}
        if peers:
            bench.uftrace(programs["bare"])
            dump = 'uftrace dump --chrome -d "$0" >/dev/null'
            theirs["`summary`"] = bench.run("uftrace", "report", "-d", data).seconds
            theirs["`convert --max-slices 0`"] = bench.run("sh", "-c", dump, data).seconds
            shutil.rmtree(data)
            for label, seconds in zip(
                ("`uftrace report`", "`uftrace dump --chrome`"), theirs.values(), strict=True
            ):
                rows.setdefault(label, []).append(f"{seconds:.2f}")

        bench.run(programs["trace-cc"], LEVEL="3")
        listed = commands(bench.traces, CALLED_OFTEN[name])
        listed["`convert --max-slices 0`"] = ["--max-slices", "0", *NOWHERE, bench.traces]
        unsealed = time_all(bench, listed)
        rows.setdefault("`seal`", []).append(
            f"{bench.run('trace-view', 'seal', bench.traces).seconds:.2f}"
        )
        for label, sealed in time_all(bench, listed).items():
            cell = f"{unsealed[label]:.2f} / {sealed:.2f}"
            if label in theirs:
                ratios = theirs[label] / unsealed[label], theirs[label] / sealed
                cell += f" ({ratios[0]:.0f} / {ratios[1]:.0f} times faster)"
            rows.setdefault(label, []).append(cell)
    return ["seconds at level 3, unsealed / sealed", *names], rows


def by_size(bench: Bench) -> Table:
    """fib(42) makes 11 times the calls of fib(37)."""
    program, heads, rows = bench.build("fib")["trace-cc"], [], dict[str, list[str]]()
    for number in "37", "42":
        bench.run(program, number, LEVEL="3")
        heads.append(f"{bench.trace_bytes() / 1e9:.2f} GB")
        listed = commands(bench.traces, "fib")
        listed["`seal`"] = ["seal", bench.traces]
        listed["`info`, sealed"] = listed["`info`"]
        listed["`summary` of 10 ms, sealed"] = ["summary", *WINDOW, bench.traces]
        listed["`convert` of 10 ms, sealed"] = ["convert", *WINDOW, *NOWHERE, bench.traces]
        for label, words in listed.items():
            result = bench.measure("trace-view", *words)
            rows.setdefault(label, []).append(
                f"{result.seconds:.2f} s, {result.resident_mb:.0f} MB"
            )
    return ["time and peak memory", *heads], rows


def by_shape(bench: Bench) -> Table:
    program = bench.scratch / "threads.cc"
    bench.run(
        "trace-cc",
        f"--trace-compiler={bench.compiler}",
        "-O2",
        "-g",
        "-pthread",
        SOURCES / "threads.c",
        "-o",
        program,
    )
    shapes: dict[str, list[str | Path]] = {
        "1 thread": [program, "busy", "1", "15"],
        "1,000 threads": [program, "busy", "1000", "15"],
        "256 processes": [
            "trace-run",
            "sh",
            "-c",
            'for i in $(seq 256); do "$0" busy 1 15; done',
            program,
        ],
    }
    heads, rows = [], dict[str, list[str]]()
    for shape, command in shapes.items():
        bench.run(*command, LEVEL="3")
        info = json.loads(bench.run("trace-view", "info", "--format", "json", bench.traces).stdout)
        heads.append(f"{shape}, {info['calls']:,} calls")
        listed = commands(bench.traces, "fib")
        listed["`replay`"] = ["replay", bench.traces]
        listed["`export`"] = ["export", *NOWHERE, bench.traces]
        for label, seconds in time_all(bench, listed).items():
            rows.setdefault(label, []).append(f"{seconds * 1e3:.0f}")
    return ["milliseconds", *heads], rows


def tables(bench: Bench, names: list[str], peers: bool) -> Iterator[Table]:
    yield beside_uftrace(bench, names, peers)
    yield by_shape(bench)
    yield by_size(bench)
