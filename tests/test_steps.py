"""Steps, epochs, the sampler and the query library."""

import itertools
import resource

import pytest

from cuda.kit import of_type
from harness import PREFIX, ROOT, SANITIZED, Lab


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("training"))
    lab.build(ROOT / "examples/training.c")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    lab.trace(sample_interval="10ms")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    lab.cpu_ns = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1e9
    return lab


def test_steps_show_the_planted_bottleneck(training):
    table = training.table("steps", training.traces)
    steps, notes = table["steps"], "\n".join(table["notes"])
    assert [(s["step"], s["epoch"]) for s in steps] == [(n + 1, n // 20 + 1) for n in range(60)]
    assert "input pipeline is the bottleneck" in notes and 'busiest stage is "decode"' in notes
    assert "slow steps: 30 (" in notes and steps[29]["duration_ns"] >= 200e6
    assert steps[0]["partial"] and not any(step["partial"] for step in steps[1:])
    for before, step in itertools.pairwise(steps):
        assert step["start_ns"] == before["end_ns"] or step["epoch"] != before["epoch"]
        assert (
            step["batch_ns"] == step["pipeline_ns"] + step["push_ns"] <= step["duration_ns"] - 3e6
        )
        assert step["queue_capacity"] == 4 and step["empty_share"] == (step["queue_size"] == 0)
        assert step["gpu_busy_ns"] is None


def test_epochs_sum_their_steps_and_cpu_is_what_was_used(training):
    steps = training.table("steps", training.traces)["steps"]
    epochs = training.table("steps", "--by", "epoch", training.traces)["epochs"]
    for epoch, own in zip(epochs, (steps[:20], steps[20:40], steps[40:]), strict=True):
        assert epoch["steps"] == 20 and epoch["pipeline_ns"] == sum(s["pipeline_ns"] for s in own)
        assert epoch["empty_share"] == pytest.approx(sum(s["empty_share"] for s in own) / 20)
        assert (epoch["start_ns"], epoch["end_ns"]) == (own[0]["start_ns"], own[-1]["end_ns"])

    def used(owner):
        return sum(e[f"{owner}_user_ns"] + e[f"{owner}_system_ns"] for e in epochs)

    assert used("stage_decode") == pytest.approx(60 * 20e6, rel=0.03)
    assert used("stage_train") < 60e6
    assert used("cpu") == pytest.approx(training.cpu_ns, rel=0.1)


def test_no_bottleneck_is_named_where_there_is_none(lab):
    lab.build(ROOT / "examples/training.c")
    lab.trace(1)
    assert "bottleneck" not in lab.view("steps", lab.traces).stderr


def test_samples_and_their_counters(training):
    records = training.records()
    gauges = [(r["name"], r["value"]) for r in of_type(records, "gauge")]
    assert {value for name, value in gauges if name == "queue depth"} >= {0, 4}
    assert all(1e5 < value < 1e8 for name, value in gauges if name == "resident bytes")
    (names,) = training.perfetto("select name from counter_track")
    assert {name for (name,) in names} >= {
        *["queue depth", "resident bytes", "loss", "step", "bytes in use: batch pool"],
        *[f"CPU of {owner}: user %" for owner in ["machine", "process", "stage decode"]],
    }
    pool = training.table("summary", "--by", "allocation", training.traces)["allocations"][0]
    assert (pool["count"], pool["never_freed"]) == (60, 0)
    assert pool["peak_bytes"] / 65536 in (6, 7)


def test_counters_need_their_bit_and_a_program_that_lasts(lab):
    lab.build("controlled.c")
    lab.trace("delayed", filter="all,-counters")
    assert not of_type(lab.records(), "cpu", "gauge")
    lab.trace("delayed")
    assert of_type(lab.records(), "cpu")
    lab.trace("none")
    assert not of_type(lab.records(), "cpu") or lab.info()["span_ns"] > 100e6


@pytest.mark.parametrize("name", [None, "step", "iteration"])
def test_every_view_takes_a_range_and_whole_steps_count_exactly(lab, name):
    lab.build("controlled.c")
    lab.trace("steps", step=name)
    for options, numbers in (["--step", "4-5"], [4, 5]), (["--epoch", " 3 "], [7, 8, 9]):
        assert [s["step"] for s in lab.table("steps", *options, lab.traces)["steps"]] == numbers
        rows = lab.table("summary", *options, lab.traces)["functions"]
        assert next(row["calls"] for row in rows if row["name"] == "leaf") == 1000 * sum(numbers)
    for command in "steps", "summary", "tree", "convert":
        assert "steps 1-9" in lab.view(command, "--step", "12-", lab.traces, status=1).stderr
    assert "epochs 1-3" in lab.view("steps", "--epoch", "4", lab.traces, status=1).stderr
    assert "Accepted" in lab.view("steps", "--step", "5-2", lab.traces, status=2).stderr


def test_an_unchanged_program_has_steps_too(lab):
    lab.build("controlled.c")
    lab.trace("delayed")
    assert "--step-name" in lab.view("steps", lab.traces, status=1).stderr
    assert len(lab.table("steps", "--step-name", "work", lab.traces)["steps"]) == 2
    lab.trace("steps")
    assert "TRACE_STEP" in lab.view("steps", "--step-name", "leaf", lab.traces, status=1).stderr
    lab.trace("steps", step="leaf")
    assert len(lab.table("steps", lab.traces)["steps"]) == 45000


def build_with_queries(lab, source):
    flags = ["-fsanitize=address,undefined"] if SANITIZED else []
    lab.build(source, "-lfntrace-query", f"-I{PREFIX / 'include'}", *flags, cc="clang")


def test_a_query_leaves_no_thread_and_works_again_after_fork(lab):
    build_with_queries(lab, "query_host.c")
    lab.trace()
    assert lab.run("./prog", lab.file()).stdout == "10 steps, 1 thread\n" * 2


def test_a_program_queries_its_own_trace_and_leaves_no_file(lab):
    build_with_queries(lab, "tuner.c")
    assert lab.trace(filter=None, sample_interval="10ms").stdout.splitlines() == [
        "-1 this program has no trace: call fntrace_start first",
        "step 2 1 201 -1",
        "step 3 1 301 -1",
        "step 4 2 401 -1",
        "at 1 3",
        "epoch 1 3 1503 1.00 0.33",
        "-1 no epoch is in that range; there are epochs 1-2",
        "depth 1 -5",
        "stages 1 only",
    ]
    assert not list(lab.path.rglob("*.fntrace"))
