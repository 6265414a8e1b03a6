"""summary, tree, replay, slowest and diff, on traces whose every figure is known."""

import csv
import fcntl
import os
import pty
import shlex
import signal
import struct
import termios

import pytest

from harness import SANITIZED, TESTS, wait_for
from synthetic import START_NS, call, write_trace

MS = 10**6


def trace_of(lab, *parts, name="t", **options):
    return write_trace(lab.traces / f"{name}.fntrace", *parts, **options)


def by_name(rows, *keys):
    return {row["name"]: tuple(row[key] for key in keys) for row in rows}


def on_terminal(lab, *arguments, width=80, env=None, stream="stdout"):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    lab.view(
        *arguments,
        env={"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "", **(env or {})},
        **{stream: theirs},
    )
    text = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return text


def test_summary_figures(lab):
    trace = trace_of(
        lab,
        call(
            "main",
            500,
            *[call("work@w.c", ns * 1000) for ns in range(1, 1001)],
            call("down@w.c", 10, call("down@w.c", 20, call("leaf", 5))),
        ),
    )
    rows = lab.table("summary", trace)["functions"]
    assert by_name(rows, "calls", "total_ns", "self_ns", "mean_ns", "min_ns", "max_ns") == {
        "main": (1, 500_500_535, 500, 500_500_535, 500_500_535, 500_500_535),
        "work": (1000, 500_500_000, 500_500_000, 500_500, 1000, MS),
        "down": (2, 35, 30, 30, 25, 35),
        "leaf": (1, 5, 5, 5, 5, 5),
    }
    assert [rows[0][key] for key in ("p50_ns", "p90_ns", "p99_ns")] == pytest.approx(
        [500_000, 900_000, 990_000], rel=1 / 32
    )
    assert rows[0]["share"] == pytest.approx(500_500_000 / 500_500_535)
    files = lab.table("summary", "--by", "file", trace)["files"]
    assert by_name(files, "calls", "total_ns", "self_ns") == {
        "w.c": (1002, 500_500_035, 500_500_030),
        "prog.c": (2, 500_500_535, 505),
    }
    assert by_name(lab.table("summary", "--by", "module", trace)["modules"], "calls") == {
        "/bin/prog": (1004,)
    }
    for column, first in ("calls", "work"), ("MIN", "main"), ("total_ns", "main"), ("name", "down"):
        assert (
            lab.table("summary", "--sort", column, "--top", 1, trace)["functions"][0]["name"]
            == first
        )
    assert "p99" in lab.view("summary", "--sort", "x", trace, status=2).stderr


def test_summary_per_thread_and_top_rows(lab):
    trace = trace_of(
        lab,
        *[call(f"f{i}", i) for i in range(1, 41)],
        threads={"other": [call("f1", 100), call("f1", 300)]},
    )
    rows = lab.table("summary", "--per", "thread", "--function", "f1", trace)["functions"]
    assert [(row["thread"], row["tid"], row["calls"], row["self_ns"]) for row in rows] == [
        ("other", 101, 2, 400),
        ("prog", 100, 1, 1),
    ]
    assert "10 more functions" in lab.view("summary", trace).stdout
    assert (
        len(list(csv.DictReader(lab.view("summary", "--format", "csv", trace).stdout.splitlines())))
        == 40
    )


def test_tree_and_callers(lab):
    copy = call("copy", 10)
    trace = trace_of(
        lab, call("main", 1, call("load", 2, copy, copy), call("save", 4, call("copy", 5, copy)))
    )

    def folded(*options):
        return lab.view("tree", "--format", "folded", *options, trace).stdout.splitlines()

    assert folded() == [
        "main 1",
        "main;load 2",
        "main;load;copy 20",
        "main;save 4",
        "main;save;copy 5",
        "main;save;copy;copy 10",
    ]
    assert folded("--depth", 2) == ["main 1", "main;load 2", "main;save 4"]
    assert folded("--min-share", 48) == ["main 1", "main;load 2", "main;load;copy 20"]
    rows = lab.table("tree", "--callers", "copy", "--depth", 2, trace)["paths"]
    assert [(row["name"], row["calls"], row["total_ns"]) for row in rows] == [
        ("copy", 4, 35),
        ("load", 2, 20),
        ("save", 1, 15),
        ("copy", 1, 0),
    ]
    assert folded("--callers", "copy", "--weight", "calls") == [
        "copy;load;main 2",
        "copy;save;main 1",
        "copy;copy;save;main 1",
    ]


def test_replay_folds_repeats(lab):
    turn = [call("read", 10), call("parse", 1, call("token", 2), call("token", 4))]
    trace = trace_of(
        lab, 7, call("main", *turn * 3, call("parse", 50), call("read", 30), call("read", 20))
    )
    rows = lab.table("replay", trace)["calls"]
    assert [
        tuple(row[key] for key in ("depth", "name", "start_ns", "calls", "total_ns", "max_ns"))
        for row in rows
    ] == [
        (0, "main", 7, 1, 151, 151),
        (1, "read", 7, 3, 30, 10),
        (1, "parse", 17, 3, 21, 7),
        (2, "token", 18, 6, 18, 4),
        (1, "parse", 58, 1, 50, 50),
        (1, "read", 108, 2, 50, 30),
    ]
    assert len(lab.table("replay", "--no-fold", trace)["calls"]) == 16
    assert "18 ns      6    4 ns      token" in lab.view("replay", trace).stdout


def test_replay_of_a_call_that_outlasts_the_buffer(lab):
    lab.build("small.c")
    lab.trace(40_000, level=3)
    rows = lab.table("replay", "--no-fold", lab.traces)["calls"]
    assert len(rows) == 80_002 and rows[0]["total_ns"] is None
    assert (rows[-1]["name"], rows[-1]["total_ns"]) == ("main", lab.raw_rows()["main"]["max_ns"])
    assert by_name(lab.table("replay", lab.traces)["calls"], "calls") == {
        "main": (1,),
        "step": (40_000,),
        "leaf": (40_000,),
    }


def test_slowest_names_the_cause_and_its_window(lab):
    def request(*extra):
        return call("request", 100, call("parse", 900), call("alloc", 50, *extra))

    pause = call("collect", 1000, call("mark", 5 * MS), call("sweep", 4 * MS))
    trace = trace_of(
        lab,
        call(
            "main",
            *[request()] * 2000,
            call("retry", request(pause)),
            request(7000),
            *[request()] * 9,
        ),
        name="it's",
    )
    found = lab.table("slowest", "--top", 2, "request", trace)
    first, second = found["calls"]
    assert (found["seen"], found["typical_ns"]) == (2011, 1050)
    assert (first["duration_ns"], first["start_ns"], first["callers"], first["cause"]) == (
        9 * MS + 2050,
        2000 * 1050,
        ["main", "retry"],
        "collect",
    )
    spent = by_name(first["spent"], "total_ns", "typical_total_ns")
    assert spent["collect"] == (9 * MS + 1000, 0) and spent["parse"] == (900, 900)
    assert (second["duration_ns"], second["cause"]) == (8050, "alloc")
    assert "mostly in collect" in lab.view("slowest", "request", trace).stdout

    words = shlex.split(first["command"])
    (slices,) = lab.perfetto(
        "select ts, dur from slice where name = 'retry'", options=words[2:-1], trace=words[-1]
    )
    assert slices == [[START_NS + first["start_ns"], first["duration_ns"]]]
    assert "Did you mean request?" in lab.view("slowest", "reqest", trace, status=1).stderr
    assert "needs the name" in lab.view("slowest", status=2).stderr


def build(lab, name, scale=1.0, hiccup=0, **changes):
    """Six functions of 200 calls each, taking from 20 to 120 ms."""
    calls = [
        call(f"f{i}", round(i * scale * changes.get(f"f{i}", 1) * 100_000)) for i in range(1, 7)
    ]
    return trace_of(
        lab,
        call(
            "main",
            *calls * 199,
            *calls[1:],
            call("f1", 100_000 + hiccup),
            *changes.get("extra", []),
        ),
        name=name,
    )


def test_diff_tells_a_regression_from_noise(lab):
    before = build(lab, "before")
    for name, noise in {
        "same": {},
        "busy": {"scale": 1.4},
        "interrupted": {"hiccup": 50 * MS},
        "stalled": {"extra": [call("~f1", 90 * MS)]},
    }.items():
        found = lab.table("diff", "--threshold", 1, before, build(lab, name, **noise))
        assert not any(row["verdict"] for row in found["functions"]), name

    after = build(lab, "after", f2=3, f6=0.75, extra=[call("log", 1000)])
    rows = lab.table("diff", "--threshold", 25, before, after)["functions"]
    assert [(row["name"], row["verdict"], row["self_change_ns"]) for row in rows[:3]] == [
        ("f2", "slower", 80 * MS),
        ("f6", "faster", -30 * MS),
        ("log", "new", 1000),
    ]
    assert rows[2]["calls_change"] == 1
    assert "most in f2" in lab.view("diff", "--threshold", 10, before, after, status=1).stderr
    lab.view("diff", "--threshold", 10, before, build(lab, "all", scale=2), status=1)
    assert "two traces" in lab.view("diff", before, status=2).stderr


CPP = {
    "void ns::(anonymous namespace)::run<std::map<int, box<int> > >(int, char*)": "ns::run<>",
    "ns::list<int>::add(int)": "ns::list<int>::add",
    "ns::list<long>::add(int)": "ns::list<long>::add",
    "draw(box<int> const&, int)": "draw(box<> const&, int)",
    "draw(std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >)": (
        "draw(std::string)"
    ),
    "bool operator< <int>(box<int> const&, box<int> const&)": "operator< <>",
    "box<int>::operator()(int) const": "box<>::operator()",
    "box<int>::operator unsigned long() const": "box<>::operator unsigned long",
    "main::{lambda(int)#2}::operator()(int) const": "main::{lambda#2}::operator()",
    "twin@a.c": "twin (a.c:10)",
    "twin@b.c": "twin (b.c:11)",
}


def test_short_names_never_merge_and_can_be_typed(lab):
    trace = trace_of(lab, *[call(name, 100 - i) for i, name in enumerate(CPP)])
    full = [name.partition("@")[0] for name in CPP]

    def names(*options):
        head, *lines = lab.view("summary", *options, trace).stdout.splitlines()
        return [line[head.index("NAME") :] for line in lines]

    assert names() == list(CPP.values()) and names("--full-names")[:9] == full[:9]
    assert [row["name"] for row in lab.table("summary", trace)["functions"]] == full
    for label in CPP.values():
        assert names("--function", label) == [label]
    assert len(names("--function", "list::add")) == 2


def test_terminal_habits(lab):
    trace = trace_of(lab, call("x" * 200 + "_end", 1500, call("\u6f22" * 60, 2_500_000)))
    plain = on_terminal(lab, "summary", trace, width=70, env={"NO_COLOR": "1"})
    assert "\x1b" not in plain and "x_end" in plain and "2.50 ms" in plain and "1.50 us" in plain
    assert 69 <= max(len(line) + line.count("\u6f22") for line in plain.splitlines()) <= 70
    assert "\x1b[1m" in on_terminal(lab, "summary", trace)
    assert "x" * 200 in lab.view("summary", trace).stdout
    assert "Did you mean summary?" in lab.view("sumary", status=2).stderr


def test_closed_pipe_progress_and_interrupt(lab):
    lab.build("small.c")
    lab.trace(5_000_000, level=3)
    with lab.start(
        "trace-view", "replay", "--no-fold", lab.traces, restore_signals=False
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait() == -signal.SIGPIPE and process.stderr.read() == ""

    before = sorted(lab.path.iterdir())
    ours, theirs = pty.openpty()
    with lab.start("trace-view", "export", "-o", "x.sqlite", lab.traces, stderr=theirs) as process:
        os.close(theirs)
        assert b"reading [" in os.read(ours, 100)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    os.close(ours)
    assert sorted(lab.path.iterdir()) == before


def test_large_trace(lab):
    """One core gives the figures that several do, memory stays small, and the seal keeps info's."""
    lab.build("small.c")
    with lab.start("./prog", 10**10, env=lab.settings(level=3)) as process:
        wait_for(lambda: any(path.stat().st_size > 270 << 20 for path in lab.traces.glob("*")), 100)
        process.kill()
    before = lab.info()
    lab.view("seal", lab.traces)
    after = lab.info()
    assert after["threads"] == before["threads"] and after["threads"][0]["stack"][0] == "main"
    assert after["span_ns"] == before["span_ns"] and "stored by the seal" in after["notes"][-1]

    summary = ["trace-view", "summary", "--format", "csv", "--to", "200ms", lab.traces]
    one = lab.run("taskset", "-c", min(os.sched_getaffinity(0)), *summary)
    several = lab.run("/usr/bin/time", "-f%M", *summary)
    assert one.stdout == several.stdout
    assert SANITIZED or int(several.stderr.split()[-1]) < 40_000


@pytest.mark.parametrize(
    "case", ["deep_recursion", "death_sigkill", "signal_stacks", "fibers_migrate", None]
)
def test_every_view_of_awkward_traces(lab, case):
    """None is a trace with no calls."""
    lab.build(
        *([TESTS / "cases" / case / "main.c"] if case else ["small.c", "-fno-instrument-functions"])
    )
    lab.trace(status=None)
    calls = lab.calls()
    assert bool(calls) == bool(case)
    for options in [], ["--to", "1ms", "--min-duration", "1us"]:
        for command in ["tree"], ["replay"], ["diff", "--threshold=0", lab.traces]:
            assert "notes" in lab.table(*command, *options, lab.traces)
        for command in ["export"], ["export", "--format=pprof"], ["report"]:
            lab.view(*command, "-o", "out", *options, lab.traces)
    for name in sorted(calls)[:3]:
        longest = lab.table("slowest", name, lab.traces)["calls"]
        assert not longest or longest[0]["duration_ns"] == lab.raw_rows()[name]["max_ns"]


def test_views_of_a_running_program_with_a_ring(lab):
    lab.build("small.c")
    with lab.start("./prog", 10**11, env=lab.settings(level=3, ring="4M")):
        wait_for(
            lambda: (
                list(lab.traces.glob("*"))
                and "dropped" in lab.view("summary", lab.traces, status=None).stderr
            )
        )
        lab.view("snapshot", "-o", "still.fntrace", lab.traces)
        assert lab.table("slowest", "step", lab.traces)["seen"]
        lab.view("report", "-o", "out", lab.traces)
    main = lab.table("replay", "--depth", 1, "still.fntrace")["calls"][0]
    middle = main["start_ns"] + main["total_ns"] // 2
    window = ["--from", f"{middle}ns", "--to", f"{middle + 1000}ns"]
    found = lab.table("summary", "--raw", *window, "still.fntrace")
    assert (
        by_name(found["functions"], "total_ns")["main"] == (1000,)
        and "dropped" in found["notes"][0]
    )
