"""Off-CPU time from the kernel's records, and the libc calls that block under trace-run --waits."""

import json
import resource

import pytest

from harness import Lab, wait_for

MS = 1_000_000
OFF_CPU = """select off.name, count(*), sum(off.dur) from slice off, slice call
    where call.name = '{}' and off.category = 'off-cpu' and off.ts >= call.ts
    and off.ts < call.ts + call.dur and off.track_id in
    (select id from track where name glob '* ' || {} || ' (off CPU)') group by 1 order by 1"""


@pytest.fixture(scope="module")
def switches(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("switches")).build("switches.c")


@pytest.fixture
def watched(lab, switches):
    """Runs the program, and returns the off-CPU time and the blocks that it measured itself."""
    if lab.run(switches, "probe", status=None).returncode:
        pytest.skip("needs perf_event_open without privileges")

    def run(*arguments, **options):
        lines = lab.trace(*arguments, program=switches, **options).stdout.splitlines()
        return {name: (int(ns), int(count)) for name, ns, count in map(str.split, lines)}

    return run


def off_cpu_line(lab):
    (process,) = lab.info()["processes"]
    assert f"off CPU   {process['off_cpu'][:30]}" in lab.view("info", lab.traces).stdout
    return process["off_cpu"]


def test_off_cpu_time_agrees_with_the_kernels_accounts(lab, watched):
    own = watched("known", 1)
    rows = lab.rows()
    for name in ("naps", "computes"):
        # The thread's clock also stands still while the machine's host has the core.
        assert rows[name]["off_cpu_ns"] == pytest.approx(own[name][0], rel=0.2)
        assert rows[name]["off_cpu_partial"] is False
    assert rows["naps"]["blocked_ns"] > 95 * MS
    assert rows["computes"]["preempted_ns"] > 20 * MS > rows["computes"]["blocked_ns"]
    assert rows["early"]["off_cpu_ns"] is None
    # It blocked before it was watched, and never made a record.
    assert rows["stuck"]["off_cpu_partial"] and rows["stuck"]["blocked_ns"] > 150 * MS
    assert "OFF CPU" in lab.view("summary", lab.traces).stdout
    assert off_cpu_line(lab) == "recorded"

    pid = lab.info()["processes"][0]["pid"]
    naps, computes, [[start_ns, first_ns]] = lab.perfetto(
        OFF_CPU.format("naps", pid),
        OFF_CPU.format("computes", pid),
        "select ts, (select min(ts) from slice) from slice where name = 'naps'",
    )
    assert naps[0][0] == "blocked" and naps[0][2] == rows["naps"]["blocked_ns"]
    assert 20 <= own["naps"][1] <= naps[0][1] <= own["naps"][1] + 2
    assert computes[-1][0] == "preempted" and computes[-1][2] == rows["computes"]["preempted_ns"]

    start_ms = (start_ns - first_ns) // MS + 20
    window = lab.table(
        "summary", "--from", f"{start_ms}ms", "--to", f"{start_ms + 20}ms", lab.traces
    )
    (row,) = (row for row in window["functions"] if row["name"] == "stuck")
    assert row["blocked_ns"] == row["self_ns"] == 20 * MS


def test_the_sampler_dozes_while_the_program_sleeps_and_wakes_with_it(lab, watched):
    """`stirs` makes three times the switches that a ring holds, in less time than one doze."""
    own = watched("wakes")
    assert own["process"][1] < 40
    rows, records = lab.rows(), lab.records()
    assert rows["slumbers"]["blocked_ns"] > 1000 * MS and off_cpu_line(lab) == "recorded"
    [naps, *_], *_ = lab.perfetto(OFF_CPU.format("stirs", lab.info()["processes"][0]["pid"]))
    assert naps[0] == "blocked" and naps[1] >= own["stirs"][1] > 1500
    (sleep,) = (record for record in records if record["name"] == "slumbers")
    times = [record["start_ns"] for record in records if record["name"] == "resident bytes"]
    assert 1 <= sum(sleep["start_ns"] < time < sleep["end_ns"] for time in times) <= 6


def test_a_forked_child_is_watched_by_itself(lab, watched):
    watched("fork")
    rows = lab.table("summary", "--per", "process", lab.traces)["functions"]
    assert [row["blocked_ns"] > 95 * MS for row in rows if row["name"] == "naps"] == [True, True]


def test_threads_past_the_locked_memory_and_lost_records_are_told(lab, watched):
    page = resource.getpagesize()
    own = watched(
        "flutter", 9, 4, limits={resource.RLIMIT_MEMLOCK: 32 * page}, filter="functions,waits"
    )
    assert own["rings"][0] == 4
    line = off_cpu_line(lab)
    assert "6 threads were not always watched: too little memory may be locked" in line
    assert "records are lost" in line and "at least 0" not in line
    row = lab.rows()["flutters"]
    assert row["off_cpu_partial"] and 0 < row["off_cpu_ns"] < row["self_ns"]


@pytest.mark.parametrize(("categories", "is_spared"), [("all", True), ("functions,waits", False)])
def test_a_thread_that_switches_all_the_time_is_spared(lab, watched, categories, is_spared):
    watched("volley", filter=categories)
    assert ("20,000 switches a second" in off_cpu_line(lab)) == is_spared


def test_a_ring_keeps_the_newest_switches(lab, watched):
    watched("known", 1, ring="1M")
    assert lab.rows()["naps"]["blocked_ns"] > 95 * MS


@pytest.mark.parametrize(
    ("action", "categories", "words"),
    [
        ("refuse", "functions,waits", "not recorded: the kernel refused perf_event_open"),
        ("punish", "all", "not recorded: a seccomp filter might kill the program"),
        ("punish", "functions,counters", None),
    ],
)
def test_all_else_works_under_a_seccomp_filter(lab, switches, action, categories, words):
    settings = [f"{name}={value}" for name, value in lab.settings(filter=categories).items()]
    lab.run(switches, action, "/usr/bin/env", *settings, switches, "plain")
    if words:
        assert off_cpu_line(lab).startswith(words)
    else:
        assert lab.info()["processes"][0]["off_cpu"] is None
    row = lab.rows()["idle"]
    assert row["calls"] == 60 and row["off_cpu_ns"] is None
    assert "OFF CPU" not in lab.view("summary", lab.traces).stdout


WAITS = {
    "locks": "pthread_mutex_lock",
    "shares": "pthread_rwlock_rdlock",
    "expects": "pthread_cond_wait",
    "takes": "sem_wait",
    "reads": "read",
    "joins": "pthread_join",
    "polls": "poll",
    "sleeps": "usleep",
    "cheap": "epoll_wait",
}


@pytest.mark.parametrize(("cc", "fortify"), [("gcc", 2), ("clang", 0)])
def test_calls_that_block_leave_their_callers_self_time(lab, cc, fortify):
    lab.build("blocks.c", "-U_FORTIFY_SOURCE", f"-D_FORTIFY_SOURCE={fortify}", cc=cc)
    assert ("__read_chk" in lab.run("nm", "prog").stdout) == bool(fortify)
    address, fd = map(int, lab.trace("--waits", "./prog", program="trace-run").stdout.split())
    rows, paths, times = lab.rows(), lab.paths(), lab.paths(weight="self")
    for caller, call in [*WAITS.items(), ("cheap", "usleep")]:
        assert paths[f"main;{caller};{call}"] == (2 if caller == "sleeps" else 1)
        assert times[f"main;{caller};{call}"] > 29 * MS
        assert (rows[caller]["self_ns"] or 0) < rows[caller]["total_ns"] - 29 * MS
        assert rows[call]["kind"] == "wait"
    assert rows["cheap"]["calls"] == 200_000 and rows["cheap"]["estimated"]
    assert paths["main;interrupted;pause;on_alarm;usleep"] == 1
    assert times["main;interrupted;read"] > 10 * MS
    # Loading a page of the program or the trace blocks too, and is then laid to the next long read.
    assert sum(count for path, count in paths.items() if "never_blocks;" in path) <= 1

    lines = lab.view("export", "--format", "jsonl", "-o", "-", lab.traces).stdout.splitlines()
    first = {record.get("name"): record for record in map(json.loads, reversed(lines))}
    assert first["pthread_mutex_lock"]["arguments"] == {"address": address}
    assert first["read"]["arguments"] == {"fd": fd}


def test_waits_need_their_bit_and_start_no_trace(lab):
    lab.build("blocks.c")
    lab.trace("--waits", "sh", "-c", "sleep 0.01; ./prog", program="trace-run", filter="all,-waits")
    assert "locks" in lab.rows() and not set(WAITS.values()) & set(lab.rows())
    done = lab.trace("--waits", "sh", "-c", "sleep 0.01; sleep 0.01; true", program="trace-run")
    assert len(list(lab.traces.glob("*.fntrace"))) <= 1, done.stderr


def test_info_shows_a_deadlock(lab):
    lab.build("blocks.c")

    def stack():
        done = lab.view("info", "--format", "json", lab.traces, status=None)
        return (
            [] if done.returncode else [row["stack"] for row in json.loads(done.stdout)["threads"]]
        )

    with lab.start("trace-run", "--waits", "./prog", "hang", env=lab.settings()):
        wait_for(lambda: stack() == [["main", "locks", "pthread_mutex_lock"]])
