"""How near fntrace's times are to those of the uninstrumented build, by its clock and by perf."""

from __future__ import annotations

import json
import statistics
import subprocess
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from programs import Program
from workloads import INSTRUMENT, Workload

if TYPE_CHECKING:
    from run import Bench

# Each runs for about a second. The estimates were fitted to the first four.
LONG_RUNS = {"fib": ["41"], "js": ["80"], "sql": ["800000"], "json": ["40"]}
UNTUNED = {"lua": 4, "ffmpeg": 4}
KINDS = ["busy 0", "busy 4", "busy 16", "chain 1", "chain 3", "chain 4", "chain 8", "chase 0"]
KINDS += ["stored 4", "stored 8"]
RUNS = 5
PERF_HZ = 2000
TOP = 10
Rows = dict[str, dict[str, Any]]


def long_runs(bench: Bench, names: list[str]) -> list[tuple[Workload, list[str]]]:
    jobs: list[tuple[Workload, list[str]]] = [
        (Workload(name, bench.compiler), LONG_RUNS[name]) for name in names
    ]
    for name, size in UNTUNED.items():
        program = Program(name, bench.compiler)
        jobs.append((program, program.arguments(size)))
    return jobs


def both_builds(bench: Bench, job: Workload, arguments: list[str]) -> tuple[list[str], list[str]]:
    """The command lines of the plain and the instrumented build."""
    stem = bench.scratch / job.name
    plain = job.link(stem.with_suffix(".plain"), [], [])
    traced = job.link(stem.with_suffix(".cc"), [INSTRUMENT[bench.compiler]], [], "trace-cc")
    return [str(plain), *arguments], [str(traced), *arguments]


def summary(bench: Bench, command: list[str], level: str = "2") -> Rows:
    bench.run(*command, LEVEL=level)
    table = json.loads(bench.run("trace-view", "summary", "--format", "json", bench.traces).stdout)
    # Of several functions with one name, the heaviest comes last and stays.
    rows = sorted(table["functions"], key=lambda row: row["total_ns"] or 0)
    return {row["name"]: row for row in rows}


def perf_shares(bench: Bench, command: list[str]) -> tuple[Counter[str], Counter[str]]:
    """Self and total samples. Time in libraries goes to the program's innermost function, as it
    does in fntrace."""
    data = bench.scratch / "perf.data"
    options = ["-e", "cpu-clock", "-F", str(PERF_HZ), "--call-graph", "dwarf,32768", "-m", "32M"]
    bench.run("perf", "record", *options, "-o", data, *command)
    fields = ["-F", "ip,sym,dso", "--no-inline", "--no-demangle"]
    stacks = [
        [line.split()[1] for line in sample.splitlines() if line.endswith(f"({command[0]})")]
        for sample in bench.run("perf", "script", "-i", data, *fields).stdout.split("\n\n")
    ]
    stacks = [[name for name in stack if "@plt" not in name] for stack in stacks]
    symbols = sorted({name for stack in stacks for name in stack})
    names = subprocess.check_output(["c++filt", "-i"], input="\n".join(symbols), text=True)
    readable = dict(zip(symbols, names.splitlines(), strict=True))
    return (
        Counter(readable[stack[0]] for stack in stacks if stack),
        Counter(readable[name] for stack in stacks for name in set(stack)),
    )


def raw_ns(row: dict[str, Any]) -> float:
    return float(row["total_ns"] + row["total_overhead_ns"])


def running_ns(row: dict[str, Any]) -> int:
    return int(row["self_ns"] or 0) - int(row["off_cpu_ns"] or 0)


def our_top(rows: Rows) -> set[str]:
    return set(sorted(rows, key=lambda name: -running_ns(rows[name]))[:TOP])


def compare(bench: Bench, job: Workload, arguments: list[str]) -> dict[str, str]:
    """The two builds take turns, and the median of their ratios counts."""
    plain, traced = both_builds(bench, job, arguments)
    # A function that ends in a tail call would otherwise be missing from perf's stacks.
    whole_stacks = job.link(bench.scratch / "stacks", ["-fno-optimize-sibling-calls"], [])
    rounds = [(bench.run(*plain).seconds * 1e9, summary(bench, traced)) for _ in range(RUNS)]
    shares = [perf_shares(bench, [str(whole_stacks), *arguments]) for _ in range(RUNS)]
    own, total = (sum(counts, Counter[str]()) for counts in zip(*shares, strict=True))
    samples = sum(own.values())

    def error(name: str, share: float, raw: bool = False) -> float:
        ratios = [
            (raw_ns(rows[name]) if raw else rows[name]["total_ns"]) / (true_ns * share)
            for true_ns, rows in rounds
        ]
        return float(statistics.median(ratios)) - 1

    rows = rounds[-1][1]
    tiny = {
        name: count / samples
        for name, count in total.items()
        if count > 0.1 * samples
        and name in rows
        and rows[name]["total_overhead_ns"] > 0.2 * raw_ns(rows[name])
    }
    errors = sorted((error(name, share) for name, share in tiny.items()), key=abs)
    nearer = sum(abs(error(*item)) <= abs(error(*item, raw=True)) for item in tiny.items())
    perfs = {name for name, _ in own.most_common(TOP) if name in rows}
    shared = statistics.median_low(len(perfs & our_top(rows)) for _, rows in rounds)
    within = sum(abs(value) <= 0.25 for value in errors)
    return {
        "whole run, raw": f"{error('main', 1, raw=True):+.0%}",
        "whole run": f"{error('main', 1):+.0%}",
        "functions of tiny calls within 25%": f"{within} of {len(errors)}",
        "the worst of them": f"{errors[-1]:+.0%}" if errors else "",
        "no further than raw": f"{nearer} of {len(errors)}",
        "perf's top 10 in ours": f"{shared} of {len(perfs)}",
    }


def programs(bench: Bench, names: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    columns = {run[0].name: compare(bench, *run) for run in long_runs(bench, names)}
    labels = next(iter(columns.values()))
    rows = {label: [column[label] for column in columns.values()] for label in labels}
    return ["error against the plain build", *columns], rows


def kinds(bench: Bench) -> tuple[list[str], dict[str, list[str]]]:
    plain, traced = both_builds(bench, Workload("kinds", bench.compiler), [])
    rows: dict[str, list[str]] = {}
    for kind in KINDS:
        calls = 1_000_000 if "chase" in kind else 10_000_000
        arguments = [*kind.split(), str(calls)]
        figures: dict[str, list[float]] = {}
        for _ in range(RUNS):
            true_ns = float(bench.run(*plain, *arguments).stdout.split()[0])
            figures.setdefault("plain build", []).append(true_ns)
            for level, label in ("2", "default level"), ("3", "level 3"):
                row = summary(bench, [*traced, *arguments], level)["batch"]
                figures.setdefault(f"{label}, raw", []).append(raw_ns(row))
                figures.setdefault(label, []).append(row["total_ns"])
        for label, values in figures.items():
            rows.setdefault(label, []).append(f"{statistics.median(values) / calls:.1f}")
    return ["ns per call", *KINDS], rows


def unshared_kb(bench: Bench, command: list[str]) -> int:
    """The program's code that is no longer its file's, as it exits."""
    script = "python print(open(f'/proc/{gdb.selected_inferior().pid}/smaps').read())"
    steps = ["-ex", "catch syscall exit_group", "-ex", "run", "-ex", script]
    total, is_code = 0, False
    for line in bench.run("gdb", "-batch", *steps, "--args", *command).stdout.splitlines():
        words = line.split()
        if len(words) > 4 and "-" in words[0]:
            is_code = words[1] == "r-xp" and Path(words[-1]) == Path(command[0])
        total += int(words[1]) if is_code and words[0] == "Anonymous:" else 0
    return total


def patched(bench: Bench, names: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    rows: dict[str, list[str]] = {}
    pairs = {run[0].name: both_builds(bench, *run) for run in long_runs(bench, names)}
    for plain, traced in pairs.values():
        jobs = {
            "plain": bench.timer(*plain),
            "tracing off": bench.timer(*traced),
            "tracing off, `TRACE_PATCH=never`": bench.timer("env", "TRACE_PATCH=never", *traced),
            "tracing, `TRACE_PATCH=quiet`": bench.timer(*traced, PATCH="quiet"),
            "tracing": bench.timer(*traced, LEVEL="2"),
        }
        seconds = bench.best(jobs, RUNS)
        plain_seconds = seconds.pop("plain")
        for label, value in seconds.items():
            rows.setdefault(label, []).append(f"{value / plain_seconds:.2f}")
        rows.setdefault("code no longer shared, KB", []).append(str(unshared_kb(bench, traced)))
    return ["times the plain build", *pairs], rows
