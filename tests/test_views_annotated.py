"""The views and the selection on real runs with scopes, activities and steps."""

import json

import pytest


@pytest.fixture
def job(lab):
    lab.build("job.c")
    lab.trace("with activities")
    return lab


def calls(lab, *options):
    return {
        row["name"]: row["calls"]
        for row in lab.table("summary", *options, lab.traces)["functions"]
        if row["calls"]
    }


def records(lab, *options):
    return [
        json.loads(line)
        for line in lab.view(
            "export", "--format", "jsonl", "-o", "-", *options, lab.traces
        ).stdout.splitlines()
    ]


@pytest.mark.parametrize("activities", [[], ["yes"]])
def test_whole_steps_have_exact_counts(lab, activities):
    lab.build("job.c")
    lab.trace(*activities)
    assert lab.rows()["tiny"]["estimated"]
    for options, steps in [
        (["--step", 1], [1]),
        (["--step", 4], [4]),
        (["--step", "2-3"], [2, 3]),
        (["--step", "5-"], [5, 6]),
        (["--epoch", 2], [4, 5, 6]),
    ]:
        found = calls(lab, *options)
        assert (found["tiny"], found["train"]) == (
            sum(100_000 * step + 777 for step in steps),
            len(steps),
        )
    assert "steps 1-6" in lab.view("tree", "--step", 9, lab.traces, status=1).stderr
    assert "epochs 1-2" in lab.view("tree", "--epoch", 3, lab.traces, status=1).stderr


def test_named_steps(job):
    assert "batch 4" in calls(job, "--step-name", "train", "--step", 4)
    assert (
        "estimates" in job.view("summary", "--step-name", "batch*", "--step", 4, job.traces).stderr
    )
    job.trace(step="train")
    for step in 1, 4, 6:
        assert calls(job, "--step", step)["tiny"] == 100_000 * step


def test_split_calls_count_once_with_their_whole_length(job):
    for options in (
        [],
        ["--min-duration", "1.9ms"],
        ["--min-duration", "1.9ms", "--function", "straddle"],
        ["--under", "train"],
        ["--function", "straddle"],
    ):
        (row,) = (
            row
            for row in job.table("summary", *options, job.traces)["functions"]
            if row["name"] == "straddle"
        )
        assert row["calls"] == 6 and row["min_ns"] >= 2_000_000, options
    found = job.table("slowest", "straddle", job.traces)
    assert (
        found["seen"] == 6
        and found["calls"][0]["duration_ns"] == job.raw_rows()["straddle"]["max_ns"]
    )
    lengths = [row["end_ns"] - row["start_ns"] for row in records(job) if row["name"] == "straddle"]
    assert len(lengths) == 6 and sum(lengths) == job.raw_rows()["straddle"]["total_ns"]


def test_scopes_kinds_and_activities(job):
    rows = job.rows()
    assert (rows["batch 2"]["type"], rows["batch 2"]["kind"]) == ("scope", "forward")
    assert rows["request"]["calls"] == 6 and rows["request"]["share"] is None
    assert sum(row["share"] or 0 for row in rows.values()) == pytest.approx(1)
    assert sum(job.paths(weight="self").values()) == pytest.approx(
        rows["main"]["total_ns"], rel=0.001
    )
    rows, kinds = job.raw_rows(), job.raw_rows("--by", "kind")
    assert kinds["forward"]["calls"] == 6
    assert (
        kinds["forward"]["self_ns"]
        == sum(rows[f"batch {n}"]["total_ns"] for n in range(1, 7)) - rows["early"]["total_ns"]
    )
    scopes = job.table("summary", "--by", "scope", job.traces)["scopes"]
    assert {row["name"] for row in scopes} == {
        "early",
        "request",
        *(f"batch {n}" for n in range(1, 7)),
    }


def test_arguments_select_and_are_shown(job):
    found = calls(job, "--where", "mode=odd")
    assert {name for name in found if "batch" in name} == {"batch 1", "batch 3", "batch 5"}
    assert found["straddle"] == 3 and "train" not in found
    assert calls(job, "--where", "id=2") == {"request": 1}
    assert "step, mode" in job.view("tree", "--where", "size=1", job.traces, status=1).stderr
    assert "[scope] batch 4  step=4 mode=even" in job.view("replay", "--step", 4, job.traces).stdout
    assert job.table("slowest", "batch 4", job.traces)["calls"][0]["arguments"] == {
        "step": 4,
        "mode": "even",
    }
    by_id = {row["id"]: row for row in records(job, "--where", "step=4")}
    (counter,) = (row for row in by_id.values() if row["type"] == "counter" and row["parent"] >= 0)
    assert counter["value"] == 0.25 and by_id[counter["parent"]]["arguments"]["step"] == 4


def test_window_keeps_an_activity_that_began_long_before(job):
    job.trace("with activities", level=3)
    last = max(
        (
            row
            for row in job.table("replay", "--no-fold", "--function", "straddle", job.traces)[
                "calls"
            ]
        ),
        key=lambda row: row["start_ns"],
    )
    window = ["--from", f"{last['start_ns'] + 1000}ns", "--to", f"{last['start_ns'] + 2000}ns"]
    rows = job.table("summary", "--raw", *window, job.traces)["functions"]
    assert {row["name"]: row["total_ns"] for row in rows} == dict.fromkeys(
        ["main", "train", "batch 6", "straddle", "request"], 1000
    )
    job.trace(level=3)
    rows = job.table("summary", "--step", 6, "--depth", 3, job.traces)["functions"]
    assert {row["name"] for row in rows} == {"main", "train", "batch 6", "between", "tiny"}
