"""Timelines, checked in the real Perfetto."""

import re

import pytest

from harness import OWN_SLICES, ROOT, TESTS

FORMATS = ["perfetto", "chrome"]
# A run that lasts long enough would also have slices for its time off the CPU.
ONLY_CALLS = {"level": 3, "filter": "all,-waits"}


@pytest.mark.parametrize("form", FORMATS)
def test_every_call_is_a_slice_of_its_length_and_depth(lab, form):
    lab.build("model.cpp")
    lab.trace(3, 2, 3000, **ONLY_CALLS)
    by_name, by_depth, threads = lab.perfetto(
        f"select name, count(*), max(dur) from {OWN_SLICES} group by name",
        f"select depth, count(*) from {OWN_SLICES} group by depth",
        """select process.name, thread.name from thread join process using (upid)
           where utid in (select utid from thread_track)""",
        options=["--format", form],
    )
    assert {name: (count, pytest.approx(longest, abs=1)) for name, count, longest in by_name} == {
        name: (row["calls"], row["max_ns"]) for name, row in lab.raw_rows().items()
    }
    paths = lab.paths()
    for depth, count in by_depth:
        assert count == sum(n for path, n in paths.items() if path.count(";") == depth)
    assert threads == [["prog", "prog"]] * 2


def test_source_locations(lab):
    lab.build("small.c")
    lab.trace()
    row = lab.rows()["leaf"]
    assert lab.perfetto("""select distinct extract_arg(arg_set_id, 'source.file_name'),
        extract_arg(arg_set_id, 'source.line_number') from slice where name = 'leaf'""") == [
        [[row["file"], row["line"]]]
    ]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("budget", [3, 100, 5000, 20000])
def test_budget_keeps_every_call_and_all_busy_time(lab, budget, form):
    lab.build("model.cpp")
    lab.trace(5, 2, 20000, **ONLY_CALLS)
    rows = lab.rows()
    [[[slices, calls, merged]], [[busy]]] = lab.perfetto(
        f"""select count(*), sum(coalesce(n, 1)), sum(n) from (select coalesce(
           extract_arg(arg_set_id, 'debug.calls'), extract_arg(arg_set_id, 'args.calls')) n
           from {OWN_SLICES})""",
        "select sum(dur) from slice where depth = 0",
        options=["--max-slices", budget, "--format", form],
    )
    assert budget / 20 < slices <= budget
    assert calls == sum(row["calls"] for row in rows.values())
    assert busy >= sum(row["self_ns"] for row in rows.values()) - slices
    assert re.search(rf"merged {merged:,} calls shorter than [\d.]+ .?s", lab.converted.stderr)


def test_default_budget(lab):
    lab.build("small.c")
    lab.trace(1_500_000, **ONLY_CALLS)
    said = lab.view("convert", "-o", "/dev/null", lab.traces).stderr
    assert int(re.search(r"\(([\d,]+) slices\)", said)[1].replace(",", "")) <= 2_000_000
    assert "(3,000,001 slices)" in lab.view("--max-slices", 0, "-o", "/dev/null", lab.traces).stderr


def test_depth_is_folded(lab):
    lab.build(TESTS / "cases/deep_recursion/main.c")
    lab.trace(**ONLY_CALLS)
    [[[depth, calls]], [[longest]]] = lab.perfetto(
        "select max(depth), sum(coalesce(extract_arg(arg_set_id, 'debug.calls'), 1))"
        f" from {OWN_SLICES}",
        "select dur from slice where name = 'diver'",
    )
    assert depth == 253 and calls == 100_004 and longest == lab.raw_rows()["diver"]["max_ns"]
    assert "folded" in lab.converted.stderr


def test_open_calls_are_marked(lab):
    lab.build(TESTS / "cases/death_sigkill/main.c")
    lab.trace(status=137)
    assert lab.perfetto("""select name from slice
        where extract_arg(arg_set_id, 'debug.end') glob 'still open*' order by depth""") == [
        [["main"], ["doomed"], ["die"]]
    ]


def test_each_fiber_has_a_track(lab):
    lab.build(TESTS / "cases/fibers_migrate/main.c")
    lab.trace()
    [tracks] = lab.perfetto("""select track.name from slice join track on track.id = track_id
        where slice.name = 'body' and depth = 0""")
    assert len({name for [name] in tracks if name.startswith("fiber ")}) == 4


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("flags", "mask", "reason"),
    [("-fno-instrument-functions", "all", "instrumented"), ("-g", "gpu", "`functions`")],
)
def test_trace_with_no_calls(lab, form, flags, mask, reason):
    lab.build("small.c", flags)
    lab.trace(filter=mask)
    assert lab.perfetto("select count(*) from slice", options=["--format", form]) == [[[0]]]
    assert reason in lab.converted.stderr


def test_the_example(lab):
    lab.build(ROOT / "examples/thumbnails.c", "-lm")
    lab.run("trace-run", "-o", "traces/", "./prog")
    [[[pictures]], threads] = lab.perfetto(
        "select count(*) from slice where name = 'make_thumbnail'",
        "select name from thread where name glob 'worker*' order by name",
    )
    assert pictures == 12 and threads == [["worker-1"], ["worker-2"]]
