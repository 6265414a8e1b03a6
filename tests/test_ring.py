"""The flight recorder and its snapshots."""

import shutil

import pytest

from harness import wait_for

SLACK_BYTES = 128 << 10


@pytest.fixture
def server(lab):
    lab.build("server.c")
    return lab


def snapshots(lab):
    return sorted(lab.traces.glob("*-snapshot-*.fntrace"))


@pytest.mark.parametrize("ring_kb", [64, 1024, 16384])
def test_ring_keeps_the_newest_in_fixed_space(server, ring_kb):
    server.trace("busy", 10_000_000, level=3, ring=f"{ring_kb}K")
    assert server.file().stat().st_size <= ring_kb * 1024 * 1.07 + SLACK_BYTES
    for _ in "as recorded", "sealed":
        paths, info = server.paths(), server.info()
        assert 0.6 < paths["main;busy;step;leaf"] * 12 / (ring_kb * 1024) <= 1
        assert paths["idler;last_thing"] == 3
        assert info["threads"][0]["open_depth"] == 0 and "dropped" in " ".join(info["notes"])
        server.view("seal", server.traces)
    [[[depth]]] = server.perfetto("select max(depth) from slice", options=["--max-slices", 1000])
    assert depth >= 2


def test_ring_has_counts_of_quiet_calls(server):
    server.trace("busy", 3_000_000, ring="64M")
    assert server.calls()["leaf"] == 3_000_000
    server.trace("busy", 200_000_000, ring="64K")
    calls = server.calls()
    assert 1_000_000 < calls["leaf"] < 200_000_000
    assert calls["leaf"] == pytest.approx(calls["step"], abs=40_000)


def test_ring_under_a_stack_deeper_than_a_block_lists(server):
    server.trace("deep", 1_000_000, level=3, ring="512K")
    paths = server.paths()
    assert (
        sum(count for path, count in paths.items() if path.endswith("[unknown];step;leaf")) > 9000
    )


def test_more_threads_than_blocks(server):
    server.trace("idle-threads", 200, ring="64K")
    assert server.paths()["idler;last_thing"] == 200


@pytest.mark.parametrize("level", [2, 3])
def test_one_slow_request_in_a_million(server, level):
    server.trace("serve", 654_321, level=level, ring="4M", snapshot="handle_request : 25 ms")
    [snapshot] = wait_for(lambda: snapshots(server))
    (server.path / "prog").unlink()
    shutil.rmtree(server.path / "cache")
    rows, info = server.rows(snapshot), server.info(snapshot)
    assert rows["handle_request"]["max_ns"] > 30_000_000 and rows["query_database"]["calls"] == 1
    assert server.paths(snapshot)["main;serve;handle_request;query_database"] == 1
    assert "handle_request took" in info["processes"][0]["end"]
    assert [t["stack"][-1] for t in info["threads"] if t["name"] == "idler"] == [
        "wait_for_work"
    ] * 3
    server.perfetto(trace=snapshot)


def test_snapshot_of_a_function_that_does_not_exist(server):
    assert "handle_reqest" in server.trace("serve", snapshot="handle_reqest:1ms").stderr


def test_snapshot_from_outside_after_the_binary_is_replaced(server):
    with server.start("./prog", "busy", env=server.settings(level=3, ring="8M")) as process:
        process.stdout.readline()
        (server.path / "prog").unlink()
        server.build("small.c")
        for _ in range(3):
            server.view("snapshot", server.traces)
        assert process.poll() is None
    shutil.rmtree(server.path / "cache")
    assert len(snapshots(server)) == 3
    for snapshot in snapshots(server):
        paths = server.paths(snapshot)
        assert paths["main;busy;step;leaf"] > 400_000 and paths["idler;last_thing"] == 3
    assert "no program is writing" in server.view("snapshot", server.traces, status=1).stderr


def ask(lab, times, **settings):
    with lab.start("./prog", "on-request", env=lab.settings(**settings)) as process:
        return process.communicate("\n" * times)[0].splitlines()[1:]


def test_snapshots_are_limited_by_rate(server):
    assert ask(server, 5, ring="1M") == ["Success"] * 3 + ["Resource temporarily unavailable"] * 2
    assert [server.calls(path)["leaf"] for path in snapshots(server)] == [100_000, 200_000, 300_000]
    [own] = set(server.traces.iterdir()) - set(snapshots(server))
    assert "2 snapshots were skipped" in server.view("info", own).stdout
    assert ask(server, 1, filter=None, output=None) == ["No data available"]


def test_snapshots_are_limited_by_size_keeping_the_newest(server):
    assert ask(server, 8, snapshot_interval=0, snapshot_keep="20K") == ["Success"] * 8
    kept = snapshots(server)
    assert 1 <= len(kept) < 8 and sum(path.stat().st_size for path in kept) <= 20 << 10
    assert server.calls(kept[-1])["leaf"] == 800_000
