"""The options that select part of a run, against the same selection made in Python."""

import collections
import json
import random
import re

import pytest

from synthetic import START_NS, START_UNIX_NS, call, spans, write_trace


def random_calls(choose, depth=0):
    parts = [choose.randrange(1, 300)]
    for _ in range(choose.randrange(5) if 0 < depth < 5 else 0 if depth else 100):
        parts += [
            call(choose.choice("abcdef"), *random_calls(choose, depth + 1)),
            choose.randrange(1, 300),
        ]
    return parts


def selected(parts, start=0, end=2**62, function=None, under=None, depth=99, least=0):
    """Count the (path, start, end) of the calls that a selection keeps."""
    kept = collections.Counter()
    for span in spans(parts)[0]:
        path = span.path
        if under:
            path = path[path.index(under) :] if under in path else ()
        if function:
            path = tuple(name for name in path if name in function) * (span.path[-1] in function)
        first, last = max(span.start, start), min(span.end, end)
        if path and len(path) <= depth and last > first and last - first >= least:
            kept[path, first, last] += 1
    return kept


def exported(lab, *options):
    lines = lab.view("export", "--format", "jsonl", "-o", "-", *options).stdout.splitlines()
    records = {record["id"]: record for record in map(json.loads, lines)}

    def path(record):
        return (*(path(records[record["parent"]]) if record["parent"] >= 0 else ()), record["name"])

    return collections.Counter(
        (path(record), record["start_ns"] - START_NS, record["end_ns"] - START_NS)
        for record in records.values()
        if record["type"] == "function"
    )


@pytest.mark.parametrize("sealed", [False, True])
def test_random_selections(lab, sealed):
    choose = random.Random(1)
    parts = [call("main", *random_calls(choose))]
    trace, length = write_trace(lab.traces / "t.fntrace", *parts), spans(parts)[1]
    if sealed:
        lab.view("seal", trace)
    edges = [time for span in spans(parts)[0] for time in span[1:]]
    assert exported(lab, trace) == selected(parts)
    for _ in range(40):
        start, end = sorted(choose.sample(choose.choice([edges, range(length)]), 2))
        choices = {
            "start": (start, [f"--from={start}ns"]),
            "end": (end, [f"--to={end}ns"]),
            "function": ("ab", ["--function=a", "--function=b"]),
            "under": ("c", ["--under=c"]),
            "depth": (3, ["--depth=3"]),
            "least": (1500, ["--min-duration=1.5us"]),
        }
        chosen = {
            name: choices[name] for name in choose.sample(sorted(choices), choose.randint(1, 4))
        }
        options = [word for _, words in chosen.values() for word in words]
        expected = selected(parts, **{name: value for name, (value, _) in chosen.items()})
        assert exported(lab, *options, trace) == expected, options


def test_window_keeps_its_enclosing_calls_and_counts_those_that_begin_in_it(lab):
    trace = write_trace(lab.traces / "t.fntrace", call("main", *[call("f", 400), 600] * 1000))
    options = ["--from", "500.2us", "--to", "503.1us"]
    summary = lab.table("summary", *options, trace)
    rows = {
        row["name"]: (row["calls"], row["total_ns"], row["unfinished_calls"])
        for row in summary["functions"]
    }
    assert rows == {"main": (0, 2900, 1), "f": (3, 200 + 400 + 400 + 100, 1)}
    assert "are cut" in summary["notes"][0]
    (slices,) = lab.perfetto(
        "select name, depth, dur from slice order by ts, depth", options=options
    )
    assert slices == [["main", 0, 2900], *(["f", 1, ns] for ns in (200, 400, 400, 100))]


def test_time_of_day(lab):
    trace = write_trace(lab.traces / "t.fntrace", *[call(f"second{i}", 10**9) for i in range(70)])
    lab.environment["TZ"] = "XXX-2"
    assert START_UNIX_NS % (86400 * 10**9) == 8 * 3600 * 10**9
    for start, end, expected in [
        ("10:00:03", "10:00:04.5", {"second3": 10**9, "second4": 5 * 10**8}),
        ("10:01", "61s", {"second60": 10**9}),
        ("2027-01-15T08:00:07Z", "2027-01-15T10:00:08", {"second7": 10**9}),
    ]:
        rows = lab.table("summary", "--from", start, "--to", end, trace)["functions"]
        assert {row["name"]: row["total_ns"] for row in rows} == expected
    said = lab.view("summary", "--from", "11:00", trace, status=1).stderr
    assert "0.000000s to 70.000000s (10:00:00.000000 to 10:01:10.000000)" in said


@pytest.fixture
def job(lab):
    """Three ranks, the last on a host that booted later and began 7 us after the others."""
    for rank, pid, extra in (
        (2, 100, {"host": b"there", "start_ns": 10**9, "start_unix_ns": START_UNIX_NS + 7000}),
        (1, 100, {}),
        (0, 200, {}),
    ):
        write_trace(
            lab.traces / f"{rank}.fntrace",
            call("main", call("compute", 1000 * (rank + 1)), call("exchange", 5000 - 1000 * rank)),
            threads={"loader-0": [call("load", 10)], "loader-1": [call("load", 20)]},
            pid=pid,
            rank=rank,
            **extra,
        )
    return lab


def test_processes_ranks_and_threads(job):
    def totals(*options):
        return {
            row["name"]: row["total_ns"]
            for row in job.table("summary", *options, job.traces)["functions"]
        }

    assert totals("--rank", "2")["compute"] == 3000
    assert totals("--rank", "0", "--rank", "1")["compute"] == 3000
    assert totals("--process", "200")["compute"] == 1000 and totals("--process", "pro*") == totals()
    assert totals("--thread", "loader*") == {"load": 90} and totals("--thread", "202") == {
        "load": 20
    }
    assert "200 (prog, rank 0)" in job.view("tree", "--rank", "7", job.traces, status=1).stderr
    assert "201 (loader-0)" in job.view("tree", "--thread", "x", job.traces, status=1).stderr


def test_ranks_are_in_order_compared_and_on_one_clock(job):
    summary = job.table("summary", job.traces)
    slowest = {
        row["name"]: (row["slowest_rank"], row["slowest_rank_total_ns"])
        for row in summary["functions"]
    }
    assert slowest["compute"] == (2, 3000) and slowest["exchange"] == (0, 5000)
    assert "2 hosts" in summary["notes"][0]
    rows = job.table(
        "summary", "--per", "rank", "--function", "compute", "--sort", "rank", job.traces
    )["functions"]
    assert [(row["rank"], row["total_ns"]) for row in rows] == [(0, 1000), (1, 2000), (2, 3000)]
    rows = job.table("replay", "--function", "compute", job.traces)["calls"]
    assert [(row["start_ns"], row["total_ns"]) for row in rows] == [
        (0, 1000),
        (0, 2000),
        (7000, 3000),
    ]
    rows = job.table("summary", "--from", "7us", "--to", "8us", job.traces)["functions"]
    assert {row["name"]: row["total_ns"] for row in rows} == {
        "main": 1000,
        "compute": 1000,
        "load": 30,
    }


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--under", "exchnage"], 1, "Did you mean exchange?"),
        (["--function", "zzz*"], 1, "nothing in the trace is named zzz*"),
        (["--from", "5"], 2, "time of day"),
        (["--from", "2us", "--to", "1us"], 2, "later than"),
        (["--min-duration", "fast"], 2, "fast"),
        (["--where", "size"], 2, "KEY=VALUE"),
        (["--where", "size=1"], 1, "no call has the argument size=1"),
        (["--depth", "-1"], 2, "--depth"),
        (["--min-duration", "1s"], 0, "no call is in the selection"),
    ],
)
def test_selection_that_finds_nothing_says_why(job, words, status, said):
    assert said in job.view("summary", *words, job.traces, status=status).stderr


def test_cheap_functions_keep_their_counts_and_time(lab):
    lab.build("levels.c")
    lab.trace("counts")
    whole = lab.rows()
    (alone,) = lab.table("summary", "--function", "outer", lab.traces)["functions"]
    assert alone["calls"] == whole["outer"]["calls"] and alone["estimated"]
    assert alone["total_ns"] == pytest.approx(whole["outer"]["total_ns"], rel=0.25)
    under = lab.table("summary", "--under", "left", lab.traces)
    assert {row["name"]: row["calls"] for row in under["functions"]}["tiny"] == pytest.approx(
        30_000_000, rel=0.05
    )
    assert "estimates" in under["notes"][0]


def test_window_does_not_decode_the_rest(lab):
    """Damage is found only in the blocks that are read."""
    trace = write_trace(lab.traces / "t.fntrace", call("main", *[call("f", 400), 600] * 10_000))
    data = bytearray(trace.read_bytes())
    blocks = [match.start() for match in re.finditer(b"Eft", data)]
    for number in 10, 90:
        data[blocks[number] + 200 : blocks[number] + 204] = b"\xfc\x01" * 2
    trace.write_bytes(data)
    lab.view("summary", trace, status=1)
    rows = lab.table("summary", "--from", "4ms", "--to", "6ms", "--thread", 100, trace)["functions"]
    assert {row["name"]: row["total_ns"] for row in rows} == {"main": 2_000_000, "f": 800_000}


@pytest.mark.parametrize("form", ["perfetto", "chrome"])
def test_timeline_keeps_hosts_apart(job, form):
    """Ranks 1 and 2 have the same pid and tids."""
    (rows,) = job.perfetto(
        """select p.name, s.ts - (select min(ts) from slice), s.dur from slice s
        join thread_track t on s.track_id = t.id
        join thread using (utid) join process p using (upid)
        where s.name = 'compute' order by 1""",
        options=["--format", form],
    )
    assert rows == [
        ["rank 0: prog on here", 0, 1000],
        ["rank 1: prog on here", 0, 2000],
        ["rank 2: prog on there", 7000, 3000],
    ]
    assert [process["rank"] for process in job.info()["processes"]] == [0, 1, 2]
