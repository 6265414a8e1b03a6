"""docs/format.md is enough to read a trace, and released traces stay readable."""

import collections
import json
import stat
import struct

import pytest

from harness import TESTS
from reference_reader import read_trace


def names_by_offset(lab):
    lines = map(str.split, lab.run("nm", "--defined-only", "prog").stdout.splitlines())
    return {int(address, 16): name for address, kind, name in lines if kind in "tT"}


@pytest.mark.parametrize("level", [2, 3])
@pytest.mark.parametrize("case", ["longjmp_loop", "death_sigkill", "many_threads", "errno_kept"])
def test_python_reader_gets_the_same_calls(lab, case, level):
    lab.build(TESTS / "cases" / case / "main.c")
    lab.trace(level=level, status=None)
    assert stat.S_IMODE(lab.file().stat().st_mode) == 0o600
    names = names_by_offset(lab)
    for _ in "as recorded", "sealed":
        trace = read_trace(lab.file())
        assert trace.records["fntrace"][0]["version"] == 1
        counts, longest = collections.Counter(), collections.Counter()
        for function, count in trace.counts.items():
            counts[names[trace.functions[function][1]]] += count
        for call in trace.calls:
            name = names[trace.functions[call.function][1]]
            longest[name] = max(longest[name], call.end_ns - call.start_ns)
        assert counts == lab.calls()
        rows = lab.raw_rows()
        assert longest and all(rows[name]["max_ns"] == ns for name, ns in longest.items())
        lab.view("seal", lab.traces)
    assert stat.S_IMODE(lab.file().stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("source", "mode"), [("annotated.c", "crossing"), ("controlled.c", "filters")]
)
def test_python_reader_passes_annotations_and_calls_that_are_left_out(lab, source, mode):
    lab.build(source)
    lab.trace(mode, rules="skip wrap_begin")
    trace, names = read_trace(lab.file()), names_by_offset(lab)
    rows = {name: row for name, row in lab.raw_rows().items() if row["type"] == "function"}
    counts = collections.Counter()
    for function, count in trace.counts.items():
        counts[names[trace.functions[function][1]]] += count
    assert counts == {name: row["calls"] for name, row in rows.items()}
    longest = max(trace.calls, key=lambda call: call.end_ns - call.start_ns)
    assert (
        longest.end_ns - longest.start_ns
        == rows[names[trace.functions[longest.function][1]]]["max_ns"]
    )


@pytest.mark.parametrize("path", sorted(TESTS.glob("released/*.fntrace")), ids=lambda p: p.name)
def test_released_trace_opens_whole(lab, path):
    expected = json.loads(path.with_suffix(".json").read_text())
    rows = lab.json("summary", path)["functions"]
    assert {row["name"]: [row["calls"], row["max_ns"]] for row in rows} == expected


def test_times_follow_the_anchors_over_hours(lab):
    """Moves the later anchors of a real trace ten hours on, as if the program had slept."""
    lab.build("levels.c")
    lab.trace("naps", level=3)
    before, data = lab.raw_rows()["nap"]["max_ns"], bytearray(lab.file().read_bytes())
    block = data.index(b"Eft") - 5
    data[block + 16 : block + 24] = bytes(8)
    at, clocks = block + 24, []
    while word := struct.unpack_from("<H", data, at)[0]:
        clocks += [at + 2] if word & 0xFF == 4 else []
        at += 2 if word & 1 else 4 if word & 2 else 2 * (word >> 8)
    size = next(n for n in range(1, 11) if data[clocks[-1] + n - 1] < 128)
    ns = sum((byte & 127) << 7 * i for i, byte in enumerate(data[clocks[-1] : clocks[-1] + size]))
    shift = 36_000 * 10**9
    rest = data[clocks[-1] + size : clocks[-1] - 2 + 2 * data[clocks[-1] - 1]]
    body = bytes((ns + shift) >> 7 * i & 127 | (i < 8) << 7 for i in range(9)) + rest
    body += bytes(len(body) % 2)
    event = bytes([4, len(body) // 2 + 1]) + body
    old = 2 * data[clocks[-1] - 1]
    data[clocks[-1] - 2 : at + len(event) - old] = event + data[clocks[-1] - 2 + old : at]
    lab.file().write_bytes(data)
    assert lab.raw_rows()["nap"]["max_ns"] == before + shift
