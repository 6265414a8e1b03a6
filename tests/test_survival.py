"""The trace survives the program's death, and the program survives the trace's limits."""

import os
import resource
import shutil
import signal
import time

import pytest

from harness import ROOT, TESTS, need_root
from kill_stress import stress

IDLER_STACK = ["idler", "poll_queue", "wait_for_work"]


@pytest.fixture
def server(lab):
    lab.build("server.c")
    return lab


def stacks(info):
    return {thread["name"]: thread["stack"] for thread in info["threads"]}


def test_random_kills(lab):
    assert sum(map(bool, stress(lab, 60, seed=1))) > 15


@pytest.mark.parametrize(
    "death", ["abort()", "_exit(3)", "raise(SIGKILL)", "*(volatile int *)0 = 1"]
)
def test_quiet_calls_are_in_the_stack_at_death(lab, death):
    (lab.path / "dies.c").write_text(f"""
        #include <signal.h>\n#include <stdlib.h>\n#include <unistd.h>
        void check(int i) {{ if (i == 54321) {death}; }}
        void nest(int i, int depth) {{ if (depth) nest(i, depth - 1); else check(i); }}
        int main(void) {{ for (int i = 1;; i++) nest(i, i == 54321 ? 700 : 0); }}""")
    lab.build(lab.path / "dies.c", "-O0")
    assert lab.trace(status=None).returncode
    info = lab.info()
    assert info["processes"][0]["ended_early"] and info["threads"][0]["open_depth"] == 703
    assert info["threads"][0]["stack"][-2:] == ["nest", "check"]
    assert lab.calls() == {"main": 1, "nest": 54321 + 700, "check": 54321}
    text = lab.view("info", lab.traces).stdout
    assert "ended early" in text and "in check (" in text


def test_hung_program_is_read_but_not_sealed(server):
    with server.start("./prog", "hang", env=server.settings()) as process:
        process.stdout.readline()
        time.sleep(0.1)
        expected = {"prog": ["main", "hang", "poll_queue", "wait_for_work"], "idler": IDLER_STACK}
        info = server.info()
        assert info["processes"][0]["running"] and stacks(info) == expected
        inode = server.file().stat().st_ino
        assert "still being written" in server.view("seal", server.traces, status=1).stderr
        assert server.file().stat().st_ino == inode
    info = server.info()
    assert info["processes"][0]["ended_early"] and stacks(info) == expected


@pytest.mark.parametrize(
    "settings", [{}, {"level": 3, "max_size": "200M"}, {"level": 3, "ring": "1M"}], ids=str
)
def test_busy_program_is_read_without_damage(server, settings):
    with server.start("./prog", "busy", env=server.settings(**settings)) as process:
        process.stdout.readline()
        for _ in range(10):
            assert stacks(server.info())["idler"] == IDLER_STACK


def check_stopped(lab, result, reason):
    assert result.stdout.startswith("ready") and result.stderr.count("recording stopped") == 1
    assert reason in result.stderr and reason in lab.view("info", lab.traces).stdout
    process = lab.info()["processes"][0]
    assert process["stopped_after_ns"] > 0 and not process["ended_early"]
    assert 10_000 < lab.calls()["step"] < 3_000_000


def test_max_size(server):
    check_stopped(server, server.trace("busy", 3_000_000, level=3, max_size="2M"), "TRACE_RING")
    assert server.file().stat().st_size <= 2 << 20


def test_file_size_limit(server):
    result = server.trace("busy", 3_000_000, level=3, limits={resource.RLIMIT_FSIZE: 2_000_000})
    check_stopped(server, result, "RLIMIT_FSIZE")
    result = server.trace("busy", 1, limits={resource.RLIMIT_FSIZE: 0})
    assert "RLIMIT_FSIZE" in result.stderr and not list(server.traces.iterdir())


@pytest.fixture(params=["ext4", "tmpfs"])
def small_disk(server, request):
    need_root()
    mount = server.path / "disk"
    mount.mkdir()
    if request.param == "ext4":
        server.run("mkfs.ext4", "-q", "-m0", "image", "12M")
    source = (
        ["-o", "loop", "image"] if request.param == "ext4" else ["-t", "tmpfs", "-osize=8M", "x"]
    )
    if server.run("mount", *source, mount, status=None).returncode:
        pytest.skip("needs the right to mount")
    server.traces = mount / "traces"
    yield mount
    server.run("umount", mount)


def test_full_disk(server, small_disk):
    free = shutil.disk_usage(small_disk).free
    check_stopped(server, server.trace("busy", 3_000_000, level=3), "half the free space")
    assert shutil.disk_usage(small_disk).free >= free / 2
    check_stopped(server, server.trace("busy", 3_000_000, level=3, max_size="1G"), "No space left")


@pytest.mark.parametrize("action", ["move", "delete"])
def test_file_is_moved_or_deleted_during_the_run(server, action):
    kept = server.path / "kept.fntrace"
    with server.start("./prog", "busy", 5_000_000, env=server.settings(level=3)) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        os.rename(server.file(), kept)
        if action == "delete":
            kept.unlink()
        process.send_signal(signal.SIGCONT)
        assert process.wait() == 0 and "stopped" not in process.stderr.read()
    assert action == "delete" or server.calls(kept)["leaf"] == 5_000_000


def test_100000_short_threads(server):
    server.trace("short-threads", 100_000)
    assert server.paths()["brief;step;leaf"] + server.paths()["[...];leaf"] == 100_000
    assert len(server.info()["threads"]) == 100_001
    assert server.file().stat().st_size < 100_000 * 200
    assert server.perfetto("select count(distinct utid) from thread_track") == [[[100_001]]]


def test_past_the_depth_limit(server):
    result = server.trace("too-deep", 4_300_000, level=3, limits={resource.RLIMIT_STACK: 1 << 30})
    assert result.stdout == "surfaced\n" and "4,194,304 frames" in result.stderr
    assert 4_194_000 < server.calls()["dive"] < 4_194_304


def build_many_functions(lab, count):
    """In assembly, which builds at once. main calls each function, and then each again."""
    hooks = "".join(
        f"lea f{{0}}(%rip), %rdi; mov 8(%rsp), %rsi; call __cyg_profile_func_{hook}\n"
        for hook in ("enter", "exit")
    )
    function = f".type f{{0}}, @function\nf{{0}}: push %rax\n{hooks}pop %rax; ret\n"
    (lab.path / "many.s").write_text(
        "".join(function.format(i) for i in range(count))
        + ".globl main\nmain: push %rax\n"
        + "".join(f"call f{i}\n" for i in range(count)) * 2
        + 'xor %eax, %eax; pop %rcx; ret\n.section .note.GNU-stack, "", @progbits\n'
    )
    lab.build(lab.path / "many.s")


def test_more_functions_than_a_short_event_can_name(lab):
    build_many_functions(lab, 70_000)
    lab.trace()
    assert lab.calls() == {f"f{i}": 2 for i in range(70_000)}


def test_past_the_limits_on_threads_and_functions(server):
    """With the limits set low: the real ones take gigabytes to reach."""
    runtime = server.build_runtime("gcc", "-DLANE_LIMIT=20 -DFUNCTION_LIMIT=1000")
    env = {"LD_LIBRARY_PATH": str(runtime.parent)}
    assert "live threads" in server.trace("idle-threads", 50, env=env).stderr
    assert 1 < len(server.info()["threads"]) <= 20
    assert "live threads" not in server.trace("short-threads", 50, env=env).stderr
    assert server.calls()["leaf"] == 50
    build_many_functions(server, 2000)
    assert "limit of 16,777,216 functions" in server.trace(env=env).stderr
    assert server.calls() == {f"f{i}": 1 for i in range(1000)}


def test_no_memory(server):
    result = server.trace(
        "too-deep",
        2_000_000,
        level=3,
        limits={resource.RLIMIT_STACK: 100 << 20, resource.RLIMIT_AS: 220 << 20},
    )
    assert result.stdout == "surfaced\n" and "could not map memory" in result.stderr
    assert server.calls()["dive"] > 100_000


def test_no_second_thread_can_be_had(lab):
    """After unshare(CLONE_NEWPID), the kernel refuses new threads."""
    need_root()
    source = (TESTS / "cases/single_threaded/main.c").read_text().replace("NEWUSER", "NEWPID")
    (lab.path / "alone.c").write_text(source)
    lab.build(lab.path / "alone.c")
    if lab.trace().stdout.startswith("unshare -1"):
        pytest.skip("needs the right to make a pid namespace")
    assert lab.rows()["inside"]["timed_calls"] == lab.calls()["outside"] == 100_000
    assert "tick thread could not start" in lab.view("summary", lab.traces).stderr


def test_runtime_takes_little_address_space(lab):
    """All of it counts against mlockall's limit, which is 8 MB for most users."""
    (lab.path / "size.c").write_text("""#include <stdio.h>
        int main(void) { long pages; fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages);
                         printf("%ld", pages * 4096); }""")
    lab.run("gcc", "-w", "size.c", "-o", "plain")
    lab.build(lab.path / "size.c", "-w")
    assert int(lab.trace().stdout) - int(lab.run("./plain").stdout) < 1 << 20


def test_thousands_of_idle_threads(lab):
    lab.build(ROOT / "bench/workloads/threads.c")
    # Each needs 3 KB. Those that start together must not each leave a stretch of the file unused.
    for _ in range(5):
        lab.trace("idle", 3000)
        assert len(lab.info()["threads"]) == 3001
        assert lab.file().stat().st_size < 3000 * (8 << 10)
