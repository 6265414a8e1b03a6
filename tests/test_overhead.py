"""What the hooks added is measured in place and taken out of the tables; estimates carry an error.
How near that comes to the uninstrumented build is for bench/accuracy.py to say."""

import contextlib
import os

import pytest

from harness import ROOT
from reference_reader import COUNT, DELAY, ENTER_QUIET, EXIT, PROBE, SAMPLE, SKIPPED
from synthetic import bare, call, write_trace

WINDOW = 128


def probes(function, plain, ballast, chain=None, timed=True):
    """Enough of them to outweigh any prior. Times are ns per call."""
    windows = [plain, plain + ballast, *([0, 0] if chain is None else [chain + 30, 30])]
    return [bare(PROBE, function, int(timed), *(round(ns * WINDOW) for ns in windows))] * 999


def quiet(function, calls, sampled_ns, reports=100):
    """So many calls of a quiet function, which samples give so much time."""
    for report in range(1, reports + 1):
        yield bare(ENTER_QUIET, 0, function)
        yield sampled_ns // reports
        yield bare(SAMPLE, sampled_ns // reports)
        yield bare(COUNT, function, calls // reports, report * calls // reports)
        yield bare(EXIT, 0)


def rows(lab, *options, command="summary"):
    table = lab.table(command, *options, lab.traces)
    return {row["name"]: row for row in next(iter(table.values()))}


def write(lab, *parts):
    write_trace(lab.traces / "a.fntrace", call("main", *parts))


def test_timed_calls_cost_half_inside_and_half_outside(lab):
    leaves = [call("leaf", 40), 60] * 1000
    write(lab, *probes("leaf", 100, 20, chain=0), call("loop", *leaves), 50_000)
    for command in "summary", "tree":
        got = rows(lab, command=command)
        assert got["leaf"]["total_ns"] == pytest.approx(30_000, rel=0.002)
        assert got["loop"]["self_ns"] == pytest.approx(50_000, rel=0.002)
        assert got["loop"]["total_ns"] == pytest.approx(80_000, rel=0.002)
        assert got["loop"]["total_overhead_ns"] == pytest.approx(20_000, rel=0.002)
        assert got["main"]["total_ns"] == pytest.approx(130_000, rel=0.002)
        raw = rows(lab, "--raw", command=command)
        assert [raw[name]["total_ns"] for name in ("leaf", "loop")] == [40_000, 100_000]
    loop = rows(lab)["loop"]
    assert loop["min_ns"] == loop["p50_ns"] == loop["max_ns"] == loop["total_ns"]
    assert rows(lab)["leaf"]["max_ns"] == 40 and not loop["mostly_overhead"]
    assert loop["mean_ns"] == pytest.approx(80_000, rel=0.002)
    [slow] = lab.table("slowest", "loop", lab.traces)["calls"]
    assert slow["duration_ns"] == 100_000
    assert slow["overhead_ns"] == pytest.approx(20_000, rel=0.002)
    assert "would take about 80.0 us" in lab.view("slowest", "loop", lab.traces).stdout
    assert lab.info()["slowdown"] == pytest.approx(150 / 130, rel=0.002)
    assert "slowdown   about 1.15 times" in lab.view("info", lab.traces).stdout
    assert lab.perfetto("select dur from slice where name = 'loop'") == [[[100_000]]]


@pytest.mark.parametrize(
    "selection", ["--function loop", "--depth 2", "--under loop", "--min-duration 1us"]
)
def test_a_selection_keeps_the_cost_of_the_calls_it_drops(lab, selection):
    leaves = [call("leaf", 40), 60] * 1000
    write(
        lab,
        *probes("leaf", 100, 20, chain=0),
        *probes("tiny", 10, 4, chain=0, timed=False),
        call("loop", *leaves, *quiet("tiny", 100_000, 1_000_000)),
    )
    whole = rows(lab)["loop"]["total_ns"]
    assert whole == pytest.approx(1_100_000 - 22_000 - 360_000 * 0.98, rel=0.002)
    assert rows(lab, *selection.split())["loop"]["total_ns"] == pytest.approx(whole, rel=0.02)


@pytest.mark.parametrize(
    ("plain", "ballast", "chain", "cost"),
    [
        (10, 4, None, 4.8),  # varied code
        (6, 4, 1, 3.6),  # a tight loop that keeps the processor busy
        (6, 4, 4, 1),  # a chain hides most of one set of hooks, and none of a second
        (6, 4, 5.5, 0),
        (20, 0, 20, 0),  # it hides both
        (150, 5, None, 0),  # the noise of a wait for memory
    ],
)
def test_each_function_has_the_cost_that_its_probes_show(lab, plain, ballast, chain, cost):
    write(
        lab,
        *probes("other", 10, 3, timed=False),
        *probes("tiny", plain, ballast, chain, timed=False),
        call("loop", *quiet("tiny", 1_000_000, 10_000_000, reports=1000)),
    )
    got = rows(lab)
    assert got["loop"]["total_overhead_ns"] == pytest.approx(cost * 1e6, abs=2e4)
    assert got["loop"]["self_ns"] + got["tiny"]["self_ns"] == pytest.approx(
        got["loop"]["total_ns"], rel=0.002
    )


def test_one_count_that_meets_a_short_call_does_not_take_its_time(lab):
    write(
        lab,
        *probes("tiny", 10, 4, timed=False),
        call("short", 20_000, *quiet("tiny", 8000, 0, reports=1)),
        1_000_000,
    )
    assert rows(lab)["short"]["total_ns"] == 20_000


def test_calls_left_out_and_delays_come_off_their_caller(lab):
    write(
        lab,
        *probes(0, 6, 4, chain=1, timed=False),
        call("skips", *[10_000, bare(SKIPPED, 1000)] * 1000),
        call("held", 300_000, bare(DELAY, 0, 200_000)),
    )
    got = rows(lab)
    assert got["skips"]["self_ns"] == pytest.approx(6_400_000, rel=0.002)
    assert got["held"]["total_ns"] == 100_000 and got["held"]["mostly_overhead"]
    text = lab.view("summary", lab.traces).stdout
    assert "!100 us" in text and "Mostly overhead" in text and "--raw" in text


def test_a_trace_without_probes_is_left_as_it_is(lab):
    write(lab, call("leaf", 40), 60)
    got = rows(lab)
    assert got["main"]["total_ns"] == 100 and got["main"]["total_error_ns"] is None
    assert lab.info()["slowdown"] is None


@pytest.mark.parametrize(("cc", "clock"), [("gcc", "counter"), ("clang", "monotonic")])
def test_probes_tell_busy_code_from_a_chain_and_leave_no_calls(lab, cc, clock):
    lab.build(ROOT / "bench/workloads/kinds.c", cc=cc)
    added = {}
    for kind in "busy 0", "chain 24":
        lab.trace(*kind.split(), 3_000_000, clock=clock)
        got = lab.rows()
        assert set(got) - {"now_ns"} == {"main", "batch", kind.split()[0]}
        assert lab.paths()[f"main;batch;{kind.split()[0]}"] == 3_000_000
        added[kind] = got["batch"]["total_overhead_ns"]
    assert added["busy 0"] > 2 * added["chain 24"]


@pytest.mark.parametrize("settings", [{"level": 3}, {"rules": "skip busy"}, {"rules": "depth 2"}])
def test_timed_and_filtered_calls_are_probed(lab, settings):
    lab.build(ROOT / "bench/workloads/kinds.c")
    lab.trace("busy", 0, 3_000_000, clock="counter", **settings)
    added_ns = lab.rows()["batch"]["total_overhead_ns"] - lab.info()["delayed_ns"]
    assert added_ns > 0.3 * 3_000_000


@pytest.mark.parametrize(("period_us", "rivals"), [(325, 0), (400, 0), (1000, 0), (400, 2)])
def test_sampled_times_hold_within_their_error(lab, period_us, rivals):
    lab.build("periodic.c")
    with contextlib.ExitStack() as stack:
        for _ in range(rivals * min(len(os.sched_getaffinity(0)), 8)):
            stack.enter_context(lab.start("sh", "-c", "while :; do :; done"))
        true_ns = dict(zip(["early", "late"], lab.trace(period_us).stdout.split(), strict=True))
    got = rows(lab, "--raw")
    for name, ns in true_ns.items():
        row = got[name]
        # Twice the error is four standard deviations; a tenth is the clock reads outside `dwell`.
        assert abs(row["total_ns"] - 1.05 * int(ns)) < 2 * row["total_error_ns"] + 0.1 * int(ns)
        assert row["estimated"] and 0 < row["total_error_ns"] < row["total_ns"]
