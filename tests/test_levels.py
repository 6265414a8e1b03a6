"""The promises about quiet functions, and times checked against the program's own clock."""

from pathlib import Path

import pytest

from harness import need_root
from reference_reader import read_trace


@pytest.fixture
def levels(lab):
    lab.build("levels.c")
    return lab


def spans(stdout):
    return [tuple(map(int, line.split())) for line in stdout.splitlines()]


def test_counts_are_exact_and_estimates_marked(levels):
    levels.trace("counts")
    rows = levels.rows()
    assert {name: rows[name]["calls"] for name in ("tiny", "outer", "inner", "rare", "left")} == {
        "tiny": 40_000_000,
        "outer": 1_000_000,
        "inner": 1_000_000,
        "rare": 10,
        "left": 10,
    }
    assert rows["tiny"]["estimated"] and rows["tiny"]["timed_calls"] < 100_000
    assert rows["tiny"]["max_may_miss_below_ns"] == 1_000_000
    assert not rows["left"]["estimated"] and rows["left"]["self_estimated"]
    assert not rows["rare"]["self_estimated"] and rows["rare"]["gpu_ns"] is None
    assert sum(row["self_ns"] for row in rows.values()) == pytest.approx(
        rows["main"]["total_ns"], rel=0.02
    )
    raw = levels.raw_rows()
    assert sum(row["self_ns"] for row in raw.values()) == pytest.approx(
        raw["main"]["max_ns"], rel=0.001
    )
    text = levels.view("summary", levels.traces).stdout
    assert "~" in text and "TRACE_LEVEL=3" in text

    paths = levels.paths()
    assert paths["main;counts;outer;inner;rare"] == 10
    assert paths["main;counts;left;tiny"] + paths["main;counts;right;tiny"] == 40_000_000
    assert paths["main;counts;left;tiny"] == pytest.approx(30_000_000, rel=0.05)


def test_level_3_times_every_call_and_level_1_none(levels):
    levels.trace("degrade", level="verbose")
    row = levels.rows()["cache"]
    assert row["timed_calls"] == row["calls"] == 1_020_000 and not row["estimated"]
    assert levels.file().stat().st_size < 6.5 * row["calls"] + (512 << 10)
    levels.trace("degrade", level=1)
    assert levels.rows() == {}


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_slow_calls_appear_and_are_never_drawn_longer(levels, clock):
    slow = spans(levels.trace("slow", clock=clock).stdout)
    slices, stalls = levels.perfetto(
        """select ts, ts + dur, extract_arg(arg_set_id, 'debug.approximate') from slice
           where name = 'usually_quick' and dur > 100000""",
        """select ts - extract_arg(arg_set_id, 'debug.length_ns'), ts from slice
           where name glob '[[]tick stall*'""",
        options=["--max-slices", "0"],
    )
    seen = 0
    for index, (start, end) in enumerate(slow):
        asked = 700_000_000 if index == 10 else 1_200_000
        found = [s for s in slices if s[0] < end and s[1] > start]
        stalled = any(low < end and high > start for low, high in stalls)
        assert found or stalled
        for drawn_start, drawn_end, _ in found:
            assert start - 2000 <= drawn_start and drawn_end <= end + 2000
            assert stalled or drawn_end - drawn_start > asked * 0.96 - 1_000_000
            seen += 1
    assert seen >= 12 and sum(approximate == 1 for _, _, approximate in slices) >= 10


def test_function_that_stops_being_cheap_is_timed_again(levels):
    levels.trace("degrade")
    row = levels.rows()["cache"]
    assert row["calls"] == 1_020_000 and 17_000 < row["timed_calls"] < 60_000
    assert row["total_ns"] >= 190_000_000


def test_sampled_times_agree_with_the_clock(levels):
    [(light, heavy)] = spans(levels.trace("shares").stdout)
    rows = levels.raw_rows()
    assert rows["light"]["estimated"] and rows["heavy"]["estimated"]
    assert rows["light"]["total_ns"] == pytest.approx(light, rel=0.3)
    assert rows["heavy"]["total_ns"] == pytest.approx(heavy, rel=0.15)


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_times_are_those_of_clock_monotonic(levels, clock):
    naps = spans(levels.trace("naps", clock=clock).stdout)
    calls = [call for call in read_trace(levels.file()).calls if call.depth == 2]
    assert len(calls) == len(naps)
    for call, (start, end), asked_us in zip(calls, naps, [1e3, 1e4, 1e5, 1e6], strict=True):
        assert start - 1000 <= call.start_ns and call.end_ns <= end + 1000
        assert call.end_ns - call.start_ns >= asked_us * 1000
    source = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource").read_text()
    trusted = clock == "auto" and source == "tsc\n"
    assert levels.info()["processes"][0]["clock"] == ("tsc" if trusted else "monotonic")


def test_threads_keep_their_names_counts_and_open_calls(levels):
    levels.trace("threads")
    threads = {thread["name"]: thread for thread in levels.info()["threads"]}
    assert set(threads) == {"prog", "by-itself", "by-prctl", "by-another"}
    assert all(threads[name]["calls"] == 105_002 for name in threads if name != "prog")
    assert threads["by-another"]["stack"] == ["named", "usually_quick"]
    [longest] = levels.perfetto("""select thread.name, max(dur) from slice
        join thread_track on track_id = thread_track.id join thread using (utid)
        where slice.name = 'usually_quick'""")
    assert longest[0][0] == "by-another" and longest[0][1] > 100_000_000


def test_tick_thread_gives_up_root_with_the_program(levels):
    need_root()
    with levels.start("./prog", "drops-root", env=levels.settings()) as process:
        tasks = Path(f"/proc/{int(process.stdout.readline())}/task")
        users = {
            (task / "comm").read_text().strip(): line.split()[2]
            for task in tasks.iterdir()
            for line in (task / "status").read_text().splitlines()
            if line.startswith("Uid:")
        }
    assert users == dict.fromkeys(["prog", "fntrace-tick", "fntrace-sample"], "65534")


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_a_mocked_clock_is_neither_called_nor_believed(lab, clock):
    (lab.path / "mock.c").write_text("""#include <time.h>\n#include <unistd.h>
        static int asked;
        int clock_gettime(clockid_t id, struct timespec *t) { t->tv_sec = ++asked; return 0; }
        int main(void) { usleep(20000); return asked; }""")
    lab.build(lab.path / "mock.c")
    lab.trace(clock=clock)
    assert 20e6 <= lab.rows()["main"]["total_ns"] < 900e6 and lab.calls() == {"main": 1}


@pytest.mark.parametrize("level", [2, 3])
@pytest.mark.parametrize(
    ("cc", "how", "flags"),
    [
        ("gcc", "longjmp", ""),
        ("gcc", "longjmp", "-D_FORTIFY_SOURCE=2"),
        ("clang", "siglongjmp", ""),
        ("gcc", "throw", ""),
        ("clang", "throw", ""),
        ("clang", "throw", "-static"),
        ("clang", "throw", "-static-libstdc++ -fuse-ld=lld"),
    ],
)
def test_a_call_left_by_a_jump_ends_at_the_jump(lab, cc, how, flags, level):
    lab.build("jumps.cpp", *flags.split(), cc=cc)
    lab.trace(how, level=level)
    row = lab.rows()["check"]
    assert row["calls"] == 5002 and row["estimated"] == (level == 2)
    assert 25e6 < row["max_ns"] <= row["total_ns"] < 200e6
    assert lab.rows()["attempt"]["self_ns"] > 290e6
