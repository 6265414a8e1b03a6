"""trace-cc, trace-run and trace-view as commands: their habits, and bad input."""

import os
import pty
import resource
import shutil
import signal
import struct

import msgpack
import pytest
import xxhash

from harness import CXX, PREFIX, TESTS, wait_for

SMALL = {"main": 1, "step": 3, "leaf": 3}
SOURCE = TESTS / "programs/small.c"
VIEWS = [
    "convert",
    "open",
    "summary",
    "tree",
    "replay",
    "export",
    "report",
    "info",
    "seal",
    "snapshot",
]


@pytest.fixture
def traced(lab):
    lab.build("small.c")
    lab.trace()
    return lab


@pytest.mark.parametrize(
    "command",
    [
        ["trace-cc"],
        ["trace-c++"],
        ["trace-run"],
        ["trace-view"],
        *(["trace-view", view] for view in [*VIEWS, "slowest", "diff"]),
    ],
    ids=" ".join,
)
def test_help_has_an_example(lab, command):
    assert f"Example:\n  {' '.join(command)} " in lab.run(*command, "--help").stdout


@pytest.mark.parametrize("cc", CXX)
def test_compiler_wrapper_links_only_when_linking(lab, cc):
    lab.environment["TRACE_CC"] = cc
    (lab.path / "h.h").write_text("#include <fntrace.h>\n")
    (lab.path / "args").write_text(f"-c '{SOURCE}'\r\n-o small.o\r\n")
    for words in (
        ["-E", SOURCE],
        ["-S", SOURCE],
        ["-MM", SOURCE],
        ["-fsyntax-only", "h.h"],
        ["h.h", "-o", "h.h.gch"],
        ["--version"],
        ["@args"],
        ["-c", "small.s", "-o", "s.o"],
        ["-r", "small.o", "-o", "joined.o"],
        ["joined.o", "-o", "prog"],
    ):
        assert lab.run("trace-cc", "-Werror", *words).stderr == ""
    lab.run("trace-cc", "-v")
    lab.trace()
    assert lab.calls() == SMALL


@pytest.mark.parametrize("cc", CXX)
def test_inlined_functions_on_request(lab, cc):
    (lab.path / "v.cpp").write_text(
        "#include <vector>\nint main(int n, char **) { return std::vector<int>(n).size() != 1; }"
    )
    for flags, expected in ([], False), (["--trace-inlined"], True):
        lab.build(lab.path / "v.cpp", *flags, cc=cc)
        lab.trace()
        assert any("::size" in name for name in lab.calls()) == expected


def test_compiler_wrapper_passes_on_failure(lab):
    assert (
        "no-such-cc" in lab.run("trace-cc", "--trace-compiler=no-such-cc", SOURCE, status=1).stderr
    )
    assert (
        "real compiler"
        in lab.run("trace-cc", SOURCE, env={"TRACE_CC": "trace-cc"}, status=1).stderr
    )
    assert "absent.c" in lab.run("trace-cc", "absent.c", status=1).stderr


def test_installation_can_be_moved(lab):
    moved = lab.path / "a place"
    for folder in "bin", "include", next(PREFIX.glob("lib*")).name:
        shutil.copytree(PREFIX / folder, moved / folder, symlinks=True)
    lab.run(moved / "bin/trace-cc", SOURCE, "-o", "prog")
    lab.run(moved / "bin/trace-run", "-o", "traces/", "./prog")
    assert lab.calls() == SMALL and str(moved) in lab.run("ldd", "prog").stdout


@pytest.mark.parametrize("cc", CXX)
def test_global_flags_do_not_instrument_the_runtime(lab, cc):
    runtime = lab.build_runtime(cc, "-finstrument-functions -fstack-protector-all")
    lab.run(cc, "-finstrument-functions", SOURCE, "-o", "prog")
    lab.trace(env={"LD_PRELOAD": str(runtime)})
    assert lab.calls() == SMALL


def test_run_follows_children_seals_and_passes_the_status_on(lab):
    lab.run("gcc", "-finstrument-functions", SOURCE, "-o", "prog")
    result = lab.run(
        "trace-run",
        "-o",
        "traces/",
        "--level",
        "3",
        "--",
        "sh",
        "-c",
        "./prog; cd /; ls >/dev/null; $OLDPWD/prog 3 7",
        status=7,
    )
    assert result.stdout == "done\n" * 2 and f"trace-view '{lab.traces}'" in result.stderr
    (lab.path / "prog").unlink()
    assert lab.calls() == {name: 2 * count for name, count in SMALL.items()}
    assert [(p["sealed"], p["level"]) for p in lab.info()["processes"]] == [(True, 3)] * 2


def test_run_passes_signals_on_and_records_the_end(lab):
    lab.build("server.c")
    with lab.start("trace-run", "-o", "traces/", "./prog", "hang") as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert "killed by signal 15" in lab.info()["processes"][0]["end"]


def test_run_without_a_program_or_without_calls(lab):
    assert "no-such" in lab.run("trace-run", "no-such", status=127).stderr
    assert "no program" in lab.run("trace-run", status=2).stderr
    assert "instrumented" in lab.run("trace-run", "-o", "traces/", "true").stderr
    assert lab.calls() == {}


def test_newest_run_is_read_and_figures_are_never_doubled(traced):
    traced.run("./prog", 5, env=traced.settings())
    result = traced.view("summary", "--format", "csv", traced.traces, traced.traces)
    assert '"step",5,' in result.stdout and "newest of 2 runs" in result.stderr
    assert '"step",8,' in traced.view("summary", "--all", "--format=CSV", traced.traces).stdout
    traced.view(*traced.traces.iterdir())
    assert len(list(traced.traces.glob("*.pftrace"))) == 1


@pytest.mark.parametrize("view", VIEWS)
def test_input_that_is_no_trace(traced, view):
    header = bytearray(
        b"\x95\xce\0\0\0\0" + msgpack.packb("fntrace") + msgpack.packb({"version": 2})
    )
    header[2:6] = struct.pack(">I", len(header) + 6)
    newer = header + b"\xce" + struct.pack(">I", xxhash.xxh3_64_intdigest(header) % 2**32) + b"\xc3"
    (traced.path / "newer").write_bytes(newer)
    (traced.path / "empty").touch()
    (traced.path / "none").mkdir()
    os.mkfifo(traced.path / "pipe")
    before = sorted(traced.path.iterdir())
    for name, cause in [
        ("absent.fntrace", "No such file"),
        ("prog", "not an fntrace trace"),
        ("newer", "format version 2"),
        ("empty", "is empty"),
        ("pipe", "not a regular file"),
        ("none", "TRACE_FILTER"),
        ("x-*.fntrace", "trace-run"),
    ]:
        result = traced.view(view, name, status=1)
        assert name in result.stderr and cause in result.stderr and result.stdout == ""
    assert sorted(traced.path.iterdir()) == before


@pytest.mark.parametrize(
    "words",
    [
        ["--nonsense"],
        ["summary", "--format", "xml"],
        ["tree", "--weight", "x"],
        ["--max-slices", "-1"],
    ],
)
def test_wrong_usage(traced, words):
    assert words[-1].lstrip("-1") in traced.view(*words, traced.traces, status=2).stderr


def test_convert_replaces_its_output_but_never_a_trace(traced):
    whole = traced.file().read_bytes()
    (traced.path / "link").symlink_to(traced.file())
    for target in traced.file(), "link":
        assert "will not write over" in traced.view("-o", target, traced.traces, status=1).stderr
    assert traced.file().read_bytes() == whole
    (traced.path / "out").write_text("old")
    traced.view("-o", "out", "--format", "chrome", traced.traces)
    assert "traceEvents" in (traced.path / "out").read_text()


def test_failed_write_leaves_nothing(traced):
    before = sorted(traced.path.rglob("*"))
    assert "no/such" in traced.view("-o", "no/such", traced.traces, status=1).stderr
    for words in ["-o", "out"], ["seal"]:
        result = traced.view(*words, traced.traces, status=1, limits={resource.RLIMIT_FSIZE: 50})
        assert "File too large" in result.stderr
    assert [path for path in sorted(traced.path.rglob("*")) if "cache" not in path.parts] == before
    assert traced.calls() == SMALL
    with open("/dev/full", "w") as full:
        assert "No space" in traced.view("summary", traced.traces, stdout=full, status=1).stderr


def test_no_binary_on_a_terminal(traced):
    ours, theirs = pty.openpty()
    assert "terminal" in traced.view("-o", "-", traced.traces, stdout=theirs, status=2).stderr
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_seal_keeps_the_original(traced, number):
    traced.trace(20_000_000, level=3)
    with traced.start("trace-view", "seal", traced.traces) as process:
        wait_for(lambda: list(traced.traces.glob(".fntrace-*")))
        process.send_signal(number)
        assert process.wait() == -number
    assert number == signal.SIGKILL or len(list(traced.traces.iterdir())) == 1
    assert traced.calls()["leaf"] == 20_000_000


def test_seal_changes_no_figure(traced):
    traced.trace(1_000_000, level=3)
    before = traced.json("summary")["functions"]
    for said in "sealed", "sealed already":
        assert said in traced.view("seal", traced.traces).stderr
        assert traced.json("summary")["functions"] == before
    assert traced.file().stat().st_size < 2.5 * 2_000_000
