"""The time for which the runtime holds a thread is in the trace, where it was spent."""

import bisect

import pytest

from harness import TESTS, need_programs
from reference_reader import read_trace

LONG_NS = 100_000


@pytest.mark.parametrize("settings", [{}, {"clock": "monotonic"}, {"write": "buffered"}])
def test_each_block_change_is_a_delay_between_two_events(lab, settings):
    lab.build("small.c")
    lab.trace(300_000, level=3, filter="functions", **settings)
    trace, info = read_trace(lab.file()), lab.info()
    assert len(trace.delays) >= lab.file().read_bytes().count(b"Eft") > 10
    edges = sorted(time for call in trace.calls for time in (call.start_ns, call.end_ns))
    for start, end in trace.delays:
        assert start < end
        assert bisect.bisect(edges, start + 2) >= bisect.bisect(edges, end - 2)

    lengths = [end - start for start, end in trace.delays]
    assert (info["delays"], info["delayed_ns"]) == (len(lengths), sum(lengths))
    assert info["longest_delay_ns"] == max(lengths)
    assert info["long_delays"] == sum(length >= LONG_NS for length in lengths)
    assert lab.calls()["leaf"] == 300_000


@pytest.mark.parametrize("form", ["perfetto", "chrome"])
def test_a_slow_disk_is_shown(lab, form):
    """strace holds each write to the trace for 3 ms."""
    need_programs("strace")
    lab.build(TESTS / "programs/small.c")
    slowly = ["-o/dev/null", "--trace=pwrite64", "--inject=pwrite64:delay_exit=3000", "./prog"]
    lab.trace(*slowly, 20_000, program="strace", level=3, filter="functions")
    delays = [record for record in lab.records() if record["type"] == "delay"]
    lengths = sorted(record["end_ns"] - record["start_ns"] for record in delays)
    assert lengths[-3] >= 3_000_000
    group = "args" if form == "chrome" else "debug"
    [marks] = lab.perfetto(
        f"select extract_arg(arg_set_id, '{group}.length_ns') from slice"
        f" where name glob '[[]tracer delay*thread {delays[0]['tid']} *' order by 1",
        options=["--format", form],
    )
    assert marks == [[length] for length in lengths if length >= LONG_NS]
    assert f"the trace: {len(marks)} of {len(delays)}," in lab.view("info", lab.traces).stdout


def test_blocks_that_the_sampler_made_hold_every_call(lab):
    """The sampler makes them only if the filter has started one."""
    need_programs("strace")
    lab.build("small.c")
    for categories, ring, writers in ("all", None, 2), ("all", "256M", 2), ("functions", None, 1):
        watched = ["-f", "--seccomp-bpf", "-olog", "--trace=pwrite64", "./prog"]
        lab.trace(*watched, 1_000_000, program="strace", level=3, filter=categories, ring=ring)
        lines = (lab.path / "log").read_text().splitlines()
        assert len({line.split()[0] for line in lines if ", 262144, " in line}) == writers
        assert lab.calls() == {"main": 1, "step": 1_000_000, "leaf": 1_000_000}


def test_a_ring_of_such_blocks_goes_round_within_its_size(lab):
    lab.build("small.c")
    lab.trace(8_000_000, level=3, ring="64M")
    assert 64 << 20 < lab.file().stat().st_size < 65 << 20
    calls = lab.calls()
    assert abs(calls["step"] - calls["leaf"]) <= 1 and 5_000_000 < calls["leaf"] < 5_600_000
