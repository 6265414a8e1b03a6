"""A trace is recorded on one machine and read on another, where the binaries lie elsewhere."""

import http.server
import os
import re
import shutil
import sys
import threading

import pytest

from harness import ROOT, TESTS, need_programs, need_root, unsanitized

sys.path.append(str(ROOT / "bench"))
import building  # noqa: E402

SMALL = {"main": 1, "step": 3, "leaf": 3}
SOURCE = TESTS / "programs/small.c"


@pytest.fixture
def deployed(lab):
    """A stripped program has run. `full` is its unstripped build, and `debug` its debug file."""
    lab.environment.pop("DEBUGINFOD_URLS", None)
    lab.build("small.c", output="full")
    (lab.path / "opt/bin").mkdir(parents=True)
    lab.run("objcopy", "--only-keep-debug", "full", "debug")
    lab.run("strip", "full", "-o", "opt/bin/prog")
    lab.trace(program="opt/bin/prog")
    lab.build_id = re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", "full").stdout)[1]
    return lab


def put(lab, source, target):
    (lab.path / target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(lab.path / source, lab.path / target)


def has_names(lab):
    return lab.calls() == SMALL and lab.rows()["leaf"]["file"] == str(SOURCE)


@pytest.mark.parametrize("binary", ["stripped", "gone", "another"])
@pytest.mark.parametrize(
    ("source", "place"),
    [
        ("full", "{path}/opt/bin/prog"),
        ("full", "bin/prog"),
        ("full", "prog"),
        ("debug", "prog.debug"),
        ("debug", ".build-id/{id}.debug"),
        ("debug", "usr/lib/debug/.build-id/{id}.debug"),
    ],
)
def test_copy_in_a_sysroot_or_a_folder(deployed, binary, source, place):
    lab, build_id = deployed, deployed.build_id
    put(lab, source, "there/" + place.format(path=lab.path, id=f"{build_id[:2]}/{build_id[2:]}"))
    lab.build("small.c", "-DSTEP_NAME=walk", output="other")
    put(lab, "other", "decoy/prog")
    if binary == "gone":
        shutil.rmtree(lab.path / "opt")
    elif binary == "another":
        put(lab, "other", "opt/bin/prog")
    lab.environment["TRACE_DEBUG_DIR"] = "decoy"
    assert all(name.startswith("prog+0x") for name in lab.calls())
    lab.environment["TRACE_DEBUG_DIR"] = "decoy:absent:there"
    assert has_names(lab)


def test_no_build_id_through_an_archive(lab):
    lab.build("small.c", "-Wl,--build-id=none")
    lab.trace()
    lab.run("sh", "-c", "tar cf a.tar prog && rm prog && mkdir there && tar xf a.tar -C there")
    lab.environment["TRACE_DEBUG_DIR"] = "there"
    made_s = (lab.path / "there/prog").stat().st_mtime
    os.utime(lab.path / "there/prog", (0, made_s + 1))
    assert not has_names(lab)
    os.utime(lab.path / "there/prog", (0, made_s))
    assert has_names(lab)


def test_containers_paths(lab):
    """Its own root, pids and mounts; `build` out here is /app in there."""
    need_root()
    for folder in "build", "root/app", "root/proc":
        (lab.path / folder).mkdir(parents=True)
    lab.build("small.c", "-static", output="build/prog")
    script = "mount --bind build root/app && mount -t proc proc root/proc && chroot root /app/prog"
    lab.run("unshare", "-mpf", "sh", "-c", script, env=lab.settings(output="/app/traces/"))
    lab.traces = lab.path / "build/traces"
    said = lab.view("summary", lab.traces).stderr
    assert "/app/prog" in said and "TRACE_DEBUG_DIR" in said
    lab.environment["TRACE_DEBUG_DIR"] = "build"
    assert has_names(lab)


@pytest.mark.parametrize("binary", ["stripped", "gone"])
def test_debuginfod_is_asked_only_when_configured(deployed, binary):
    need_programs("debuginfod-find", "strace")
    lab, asked = deployed, []
    put(lab, "debug", f"served/buildid/{lab.build_id}/debuginfo")
    if binary == "gone":
        shutil.rmtree(lab.path / "opt")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=lab.path / "served")

        def log_request(self, *_):
            asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        lab.run(
            "strace",
            "-fqo",
            "log",
            "-e",
            "trace=network",
            "trace-view",
            "summary",
            lab.traces,
            env={"ASAN_OPTIONS": "detect_leaks=0"},
        )
        assert "connect" not in (lab.path / "log").read_text() and not has_names(lab)
        lab.environment |= {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "no_proxy": "*",
        }
        assert has_names(lab)
        server.shutdown()
    assert asked == [f"/buildid/{lab.build_id}/debuginfo"]


@unsanitized
def test_naming_a_large_binary_takes_bounded_memory(lab, monkeypatch):
    monkeypatch.setenv("PATH", lab.environment["PATH"])
    program = building.build_large(lab.path)
    _, _, peak_mb = building.name_calls(program, 1)
    program.unlink()
    assert peak_mb < 256
