"""Times each setting, command and API call, small and ten times as large, and ranks them by their
distance from a peer or a limit. The programs are those of programs.py."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from programs import PROGRAMS, Program
from workloads import SOURCES

if TYPE_CHECKING:
    from run import Bench

Words = list[str | Path]
SMALL = {"lua": 0.0125, "ffmpeg": 0.15, "lbzip2": 0.2}
# A function that is called now and then, and one of the program's source files.
STEPS = {"lua": "luaC_step", "ffmpeg": "ff_mpv_encode_picture", "lbzip2": "encode"}
FILES = {"lua": "ltable.c", "ffmpeg": "libavutil/*", "lbzip2": "divbwt.c"}
# A job runs up to so often, until it has taken so long.
RUNS, ENOUGH_SECONDS = 3, 0.4
DISCARDING = ["sh", "-c", 'exec "$@" >/dev/null', "sh"]

PLAIN, UFTRACE, HEAPTRACK, PERF = "plain run", "`uftrace record`", "heaptrack", "`perf record`"
# Each is a label, its yardstick, and words for `trace-run` or else settings.
RECORDINGS = [
    ("tracing off", PLAIN, ""),
    ("default", PLAIN, "LEVEL=2"),
    ("`TRACE_LEVEL=1`", PLAIN, "LEVEL=1"),
    ("`TRACE_FILTER=functions`", PLAIN, "FILTER=functions"),
    ("`TRACE_START=paused`", PLAIN, "START=paused"),
    ("`TRACE_RULES`, by name", PLAIN, "RULES=skip {step}"),
    ("`TRACE_RULES`, by file", PLAIN, "RULES=skip file:{file}"),
    ("`TRACE_RULES`, from `exclude`", PLAIN, "RULES=@{rules}"),
    ("`TRACE_STEP`", PLAIN, "STEP={step}"),
    ("`TRACE_SNAPSHOT`, armed", PLAIN, "SNAPSHOT={step}:1min"),
    ("`TRACE_SAMPLE_INTERVAL=1ms`", PLAIN, "SAMPLE_INTERVAL=1ms"),
    ("`TRACE_MAX_SIZE=64K`", PLAIN, "MAX_SIZE=64K"),
    ("level 3", UFTRACE, "LEVEL=3"),
    ("level 3, `TRACE_RING=64M`", UFTRACE, "LEVEL=3,RING=64M"),
    ("level 3, `TRACE_WRITE=buffered`", UFTRACE, "LEVEL=3,WRITE=buffered"),
    ("level 3, `TRACE_CLOCK=monotonic`", UFTRACE, "LEVEL=3,CLOCK=monotonic"),
    ("`trace-run`", PERF, "--"),
    ("`trace-run --waits`", PERF, "--waits"),
    ("`trace-run --heap`", HEAPTRACK, "--heap"),
]
# The commands for a trace of level 3, under the uftrace command that comes nearest.
VIEWS = {
    "report": [
        *(f"summary --format {form}" for form in ("text", "csv", "json")),
        *(f"summary --by {what}" for what in ("file", "module")),
        "summary --per thread",
        "summary --under {step}",
        "summary --from 1ms --to 2ms",
        "info",
        "slowest {step}",
        "steps --step-name {step}",
        "diff {traces}",
        "report -o /dev/null",
        "exclude",
        "exclude --format gcc",
    ],
    "graph": [
        *(f"tree --format {form}" for form in ("text", "csv", "json", "folded")),
        "export --format pprof -o /dev/null",
    ],
    "replay": [f"replay --format {form}" for form in ("text", "csv", "json")],
    "dump --chrome": [
        *(f"convert --format {form} -o /dev/null" for form in ("perfetto", "chrome")),
        *(f"export --format {form} -o /dev/null" for form in ("msgpack", "jsonl", "csv")),
        "export --format sqlite -o {scratch}/events",
    ],
}
# The sorts of annotations.c with their labels, by their limit's sort and the smaller count.
CALLS = {
    ("clock read", 200_000): {
        "literal": "`FNTRACE_SCOPE`",
        "built": "`FNTRACE_SCOPE`, built name",
        "arguments": "`FNTRACE_SCOPE`, two arguments",
        "begin": "`FNTRACE_BEGIN` and end",
        "activity": "`FNTRACE_ACTIVITY_BEGIN` and end",
        "flow": "`FNTRACE_FLOW_OUT` and in",
        "pool": "`FNTRACE_ALLOC` and free",
        **{sort: f"`FNTRACE_{sort.upper()}`" for sort in ("mark", "counter", "span", "figure")},
        **{sort: f"`fntrace_{sort}`" for sort in ("new_id", "now_ns")},
    },
    ("system call", 2000): {
        "stage": "`fntrace_join_stage` and leave",
        "gauge": "`FNTRACE_GAUGE` and remove",
        "stop_start": "`fntrace_stop` and start",
        "fiber": "`fntrace_fiber_switch` and back",
        **{sort: f"`FNTRACE_{sort.upper()}`" for sort in ("step", "epoch")},
        **{
            sort: f"`fntrace_{sort}`"
            for sort in ("name_thread", "name_bit", "set_mask", "set_level", "trace_path")
        },
    },
    ("new file", 20): {"reset": "`fntrace_reset`"},
    ("new process", 2): {"save": "`fntrace_save`", "snapshot": "`fntrace_snapshot`"},
}


@dataclass
class Figure:
    feature: str
    subject: str
    yardstick: str
    seconds: list[float]
    limits: list[float]

    @property
    def distance(self) -> float:
        return max(ours / limit for ours, limit in zip(self.seconds, self.limits, strict=True))


Timings = Iterator[tuple[str, str, float, float]]


def least(job: Callable[[], float]) -> float:
    seconds: list[float] = []
    while len(seconds) < RUNS and sum(seconds) < ENOUGH_SECONDS:
        seconds.append(job())
    return min(seconds)


def timed(bench: Bench, *command: str | Path, **settings: str) -> float:
    return least(lambda: bench.run(*DISCARDING, *command, **settings).seconds)


def on_program(bench: Bench, name: str, builds: dict[str, Path], scale: int) -> Timings:
    """Yields each feature, its yardstick, and the seconds of both."""
    arguments = Program(name, bench.compiler).arguments(SMALL[name] * scale)
    commands: dict[str, Words] = {kind: [path, *arguments] for kind, path in builds.items()}
    plain, bare, traced = (commands[kind] for kind in ("plain", "bare", "trace-cc"))
    data, rules = bench.scratch / "uftrace.data", bench.scratch / "cheap.rules"
    places = {"step": STEPS[name], "file": FILES[name], "rules": rules}
    places |= {"traces": bench.traces, "scratch": bench.scratch}
    shutil.rmtree(data, ignore_errors=True)
    limits = {
        PLAIN: timed(bench, *plain),
        UFTRACE: timed(bench, "uftrace", "record", "--no-libcall", "--no-event", "-d", data, *bare),
        PERF: timed(
            bench, "perf", "record", "-gBN", "--no-bpf-event", "-o", f"{data}.perf", *plain
        ),
        HEAPTRACK: timed(bench, "heaptrack", "-o", bench.scratch / "heaptrack", *plain),
    }
    bench.run(*DISCARDING, *traced, LEVEL="2")
    bench.run("trace-view", "exclude", "-o", rules, bench.traces)
    for label, yardstick, how in RECORDINGS:
        if how.startswith("--"):
            seconds = timed(bench, "trace-run", how, *traced, LEVEL="2")
        else:
            pairs = (part.format(**places).split("=", 1) for part in how.split(",") if part)
            seconds = timed(bench, *traced, **dict(pairs))
        yield label, yardstick, seconds, limits[yardstick]

    bench.run(*DISCARDING, "trace-run", "--heap", *traced, LEVEL="2")
    (heap,) = bench.scratch.glob("heaptrack.*")
    yield (
        "`summary --by allocation`",
        "`heaptrack_print`",
        timed(bench, "trace-view", "summary", "--by", "allocation", bench.traces),
        timed(bench, "heaptrack_print", heap),
    )
    bench.run(*DISCARDING, *traced, LEVEL="3")
    for theirs, ours in VIEWS.items():
        limit = timed(bench, "uftrace", *theirs.split(), "-d", data)
        for command in ours:
            words = command.format(**places).split()
            label = " ".join(word for word in command.split(" -o ")[0].split() if "{" not in word)
            seconds = timed(bench, "trace-view", *words, bench.traces)
            yield f"`{label}`", f"`uftrace {theirs}`", seconds, limit
    limit = timed(bench, "zstd", "-1c", *bench.traces.iterdir())
    yield "`seal`", "`zstd -1`", bench.run("trace-view", "seal", bench.traces).seconds, limit


def on_api(bench: Bench, program: Path, scale: int) -> Timings:
    def seconds(sort: str, count: int) -> float:
        words: Words = [program, sort, str(count), bench.scratch / "saved.fntrace"]
        return least(lambda: float(bench.run(*words, SNAPSHOT_INTERVAL="0").stdout) * count / 1e9)

    for (yardstick, count), sorts in CALLS.items():
        limit = seconds(yardstick, count * scale)
        for sort, name in sorts.items():
            label = f"{name}, {count:,} times"
            yield label, f"one {yardstick} each", seconds(sort, count * scale), limit


def measure(subject: str, timings: Callable[[int], Timings]) -> Iterator[Figure]:
    small, large = (list(timings(scale)) for scale in (1, 10))
    for (feature, yardstick, *one), (_, _, *ten) in zip(small, large, strict=True):
        yield Figure(feature, subject, yardstick, [one[0], ten[0]], [one[1], ten[1]])


def in_ms(seconds: list[float]) -> str:
    return " / ".join(f"{value * 1e3:,.{int(value < 0.01)}f}" for value in seconds)


def table(bench: Bench) -> tuple[list[str], dict[str, list[str]]]:
    """Each feature has one row: that of the program on which it does worst."""
    figures: list[Figure] = []
    for name in PROGRAMS:
        figures += measure(name, partial(on_program, bench, name, bench.build(name)))
    program = bench.scratch / "annotations"
    bench.run("trace-cc", "--trace-compiler=clang", "-O2", SOURCES / "annotations.c", "-o", program)
    figures += measure("a loop", partial(on_api, bench, program))

    rows: dict[str, list[str]] = {}
    for figure in sorted(figures, key=lambda figure: -figure.distance):
        cells = [figure.subject, in_ms(figure.seconds), figure.yardstick, in_ms(figure.limits)]
        rows.setdefault(figure.feature, [*cells, f"{figure.distance:.2f}"])
    return ["feature", "worst on", "ms, small / large", "against", "its ms", "ratio"], rows
