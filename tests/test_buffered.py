"""Where a mapped file is unsafe, blocks are private memory and are written from time to time."""

import random
import shutil
import time

import pytest

from harness import need_programs, need_root, unsanitized, wait_for
from test_cases import Case, each_case
from test_model import model_paths

BUFFERED = {"TRACE_WRITE": "buffered"}
# These end, or have children that end, without running their exit handlers.
CUT_SHORT = ("death_", "exec_", "fork_", "daemon_moves")


@pytest.fixture
def server(lab):
    lab.build("server.c")
    return lab


@pytest.fixture(params=["btrfs", "FUSE"])
def disk(lab, request):
    """The traces go to a real file system of this name."""
    need_root()
    need_programs("mkfs.btrfs", "bindfs")
    for folder in "disk", "behind":
        (lab.path / folder).mkdir()
    if request.param == "btrfs":
        lab.run("truncate", "-s", "32M", "image")
        lab.run("mkfs.btrfs", "--mixed", "image")
        mounted = lab.run("mount", "-o", "loop", "image", "disk", status=None)
    else:
        mounted = lab.run("bindfs", "behind", "disk", status=None)
    if mounted.returncode:
        pytest.skip(f"needs the right to mount {request.param}")
    lab.traces = lab.path / "disk/traces"
    yield request.param
    lab.run("umount", "disk")


def test_falls_back_and_info_tells(lab, disk):
    lab.build("model.cpp")
    expected = model_paths(lab.trace(1, 4, 20000, level=3).stdout)
    assert lab.paths() == expected and lab.info()["processes"][0]["buffered"] == disk
    assert f"buffered ({disk})" in lab.view("info", lab.traces).stdout
    lab.view("seal", lab.traces)
    assert lab.paths() == expected and lab.info()["processes"][0]["buffered"] == disk
    lab.trace(1, 1, 100, write="mapped")
    assert lab.info()["processes"][0]["buffered"] is None


@pytest.mark.parametrize("disk", ["btrfs"], indirect=True)
def test_full_disk_does_not_kill_the_program(server, disk):
    result = server.trace("busy", 6_000_000, level=3, max_size="1G")
    assert result.stderr.count("recording stopped") == 1 and "No space left" in result.stderr
    assert server.calls(status=None)["step"] > 10_000


def test_truncating_the_file_does_not_kill_the_program(server):
    """A mapped trace would raise SIGBUS here, as it does on a full disk that copies on write."""
    settings = server.settings(level=3, write="buffered")
    with server.start("./prog", "busy", 3_000_000, env=settings) as process:
        process.stdout.readline()
        while process.poll() is None:
            server.file().write_bytes(b"")
            time.sleep(0.001)
        assert process.returncode == 0


@unsanitized
@each_case
def test_awkward_program(lab, case):
    built = Case(lab, case, "gcc", "-O2")
    built.build("-finstrument-functions", lab.libs(*built.static))
    lab.environment |= BUFFERED
    if case.name.startswith(CUT_SHORT):
        built.trace(level=3)
        if "last calls is not in the file" not in lab.view("summary", lab.traces).stderr:
            built.check_paths()
    else:
        built.check_both_levels()


@pytest.mark.parametrize("level", [2, 3])
def test_a_kill_leaves_all_but_the_last_calls(server, level):
    choose = random.Random(level)
    for _ in range(8):
        shutil.rmtree(server.traces, ignore_errors=True)
        settings = server.settings(level=level, write="buffered")
        with server.start("./prog", "busy", env=settings) as process:
            process.stdout.readline()
            seen = wait_for(lambda: server.calls()["leaf"])
            time.sleep(choose.random() / 20)
        assert server.calls()["leaf"] >= seen
        assert "last calls is not in the file" in server.view("summary", server.traces).stderr


def test_control_from_outside_is_refused(server):
    with server.start("./prog", "hang", env=server.settings(write="buffered")) as process:
        process.stdout.readline()
        assert (
            "TRACE_WRITE=mapped"
            in server.view("control", "--pause", server.traces, status=1).stderr
        )


def test_a_ring_is_written_for_a_snapshot_and_at_exit(lab):
    source = """#include <fntrace.h>
        void tick(void) {}
        int main(void) {
            for (int i = 1; i <= 10; i++) { tick(); if (i == 4) fntrace_snapshot(); }
        }"""
    lab.write({"ring.c": source})
    lab.build(lab.path / "ring.c")
    lab.trace(ring="1M", write="buffered")
    assert sorted(lab.calls(file)["tick"] for file in lab.traces.glob("*.fntrace")) == [4, 10]
