"""The TRACE_* settings, as people type them, and what a bad one does."""

import os
import re
import shutil
import socket
import subprocess

import pytest

from harness import LIBDIR, TESTS, need_root
from synthetic import call, write_trace

SMALL = {"main": 1, "step": 3, "leaf": 3}


@pytest.fixture
def small(lab):
    lab.build("small.c")
    return lab


@pytest.mark.parametrize("value", [None, "", " ", "0", "none", "NONE", "0x0", "all,-all"])
def test_off_writes_and_says_nothing(small, value):
    result = small.trace(filter=value, output=None)
    assert (result.stdout, result.stderr) == ("done\n", "")
    assert not list(small.path.rglob("*.fntrace"))


def test_another_setting_alone_earns_a_hint(small):
    stderr = small.trace(filter=None).stderr
    assert stderr.count("\n") == 1 and "TRACE_OUTPUT" in stderr and "TRACE_FILTER" in stderr
    assert not small.traces.exists()


@pytest.mark.parametrize(
    ("value", "mask"),
    [
        ("5", 5),
        ("0x5", 5),
        ("0X5", 5),
        ("0b101", 5),
        ("functions,gpu", 5),
        (" Functions , GPU\r\n", 5),
        ("functions gpu", 5),
        ("all", 2**64 - 1),
        ("all,-memory", 2**64 - 9),
        ("-memory", 2**64 - 9),
        ("functions,gpu,0x10000", 0x10005),
        ("functions,cuda_api,user", 2**64 - 2**16 + 3),
        ("18446744073709551615", 2**64 - 1),
        ("gpu", 4),
    ],
)
def test_filter_forms(small, value, mask):
    stderr = small.trace(filter=value).stderr
    assert stderr.count("\n") == 1 and str(small.file()) in stderr
    assert int(small.info()["processes"][0]["filter"], 16) == mask
    assert small.calls() == (SMALL if mask & 1 else {})


def test_the_one_line_names_categories_and_can_be_turned_off(small):
    assert "functions,gpu,0x10000" in small.trace(filter="0x10005").stderr
    assert small.trace(silent="Yes").stderr == ""


@pytest.mark.parametrize(
    ("setting", "value", "accepted"),
    [
        ("filter", "function", "functions"),
        ("filter", "0x", "0x5"),
        ("filter", "-1", "0x5"),
        ("filter", "18446744073709551616", "0x5"),
        ("filter", "a\nb", "0x5"),
        ("level", "0", "verbose"),
        ("level", "2.5", "verbose"),
        ("ring", "64X", "64M"),
        ("ring", "1", "64K"),
        ("max_size", "-5M", "2G"),
        ("max_size", "99999999999999999999G", "2G"),
        ("output", "a%z", "%p"),
        ("output", "x" * 5000, "4096"),
        ("snapshot", "main", "5ms"),
        ("snapshot", "main:5", "5ms"),
        ("snapshot", ":5ms", "5ms"),
        ("snapshot", "main:.ms", "5ms"),
        ("clock", "sundial", "monotonic"),
    ],
)
def test_bad_value_is_named_and_the_program_runs_on(small, setting, value, accepted):
    result = small.trace(**{setting: value})
    assert result.stdout == "done\n" and result.stderr.count("\n") == 1
    assert f"TRACE_{setting.upper()}" in result.stderr and accepted in result.stderr
    refused = small.run("trace-run", f"--{setting.replace('_', '-')}={value}", "./prog", status=2)
    assert refused.stdout == "" and accepted in refused.stderr


@pytest.mark.parametrize("value", ["1M", "1m", " 1 MB ", "1MiB", "1024k", "1048576", "1.0M"])
def test_size_forms(small, value):
    small.trace(ring=value)
    assert small.info()["processes"][0]["ring_bytes"] == 1 << 20


@pytest.mark.parametrize("value", ["90s", " 1.5 MIN ", ".025h", "90000000\u00b5s"])
def test_settings_and_views_read_a_duration_alike(small, value):
    assert "not valid" not in small.trace(snapshot_interval=value).stderr
    trace = small.path / "known.fntrace"
    write_trace(trace, call("main", call("long", 90_100 * 10**6), call("short", 89_900 * 10**6)))
    rows = small.table("summary", "--min-duration", value, trace)["functions"]
    assert {row["name"] for row in rows} == {"main", "long"}


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("/proc/version/x", "Not a directory"),
        ("prog/sub/x", "Not a directory"),
        ("x" * 300, "too long"),
        ("/dev/null", "not a regular file"),
    ],
)
def test_unwritable_output(small, output, cause):
    result = small.trace(output=output)
    assert result.stdout == "done\n" and result.stderr.count("\n") == 1 and cause in result.stderr


def test_output_names(small):
    small.trace(output=None)
    [default] = small.path.glob("*.fntrace")
    today = subprocess.check_output(["date", "-u", "-r", default, "+%Y%m%d"], text=True).strip()
    assert re.fullmatch(rf"prog-{today}-\d{{6}}-\d+\.fntrace", default.name)

    small.trace(output="a b/%h/%n-r%r-%p-100%%.x", env={"OMPI_COMM_WORLD_RANK": "7"})
    [path] = (small.path / "a b" / socket.gethostname()).iterdir()
    assert path.name == f"prog-r7-{small.info(path)['processes'][0]['pid']}-100%.x"


def test_output_never_overwrites(small):
    taken = small.path / "x.fntrace"
    taken.write_text("precious")
    stderr = small.trace(output="x.fntrace").stderr
    [other] = small.path.glob("x-*.fntrace")
    assert taken.read_text() == "precious" and other.name in stderr and small.calls(other) == SMALL


def test_closed_stderr_pipe_does_not_kill_the_program(small):
    read_end, write_end = os.pipe()
    os.close(read_end)
    assert small.run("./prog", env=small.settings(), stderr=write_end).stdout == "done\n"
    os.close(write_end)


def test_setuid_program_ignores_the_settings(lab):
    need_root()
    shutil.chown(lab.build("small.c", "-static"), "nobody")
    (lab.path / "prog").chmod(0o4755)
    assert lab.trace().stderr == "" and not lab.traces.exists()


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("form", ["first", "last", "static first", "bare", "archive"])
def test_link_flags_work_anywhere(lab, form, linker):
    source = TESTS / "programs/small.c"
    words = {
        "first": [*lab.libs(), source],
        "last": [source, *lab.libs(), *lab.libs()],
        "static first": ["-static", *lab.libs("--static"), source],
        "bare": [source, f"-L{LIBDIR}", f"-Wl,-rpath,{LIBDIR}", "-lfntrace"],
        "archive": [source, LIBDIR / "libfntrace.a"],
    }[form]
    lab.run(
        "gcc",
        f"-fuse-ld={linker}",
        "-Wl,--as-needed,--fatal-warnings",
        "-finstrument-functions",
        *words,
        "-o",
        "prog",
    )
    lab.trace()
    assert lab.calls() == SMALL


def test_runtime_needs_only_libc_and_exports_only_its_names(lab):
    needed = re.findall(
        r"NEEDED\s+(\S+)", lab.run("objdump", "-p", LIBDIR / "libfntrace.so").stdout
    )
    assert set(needed) <= {"libc.so.6", "ld-linux-x86-64.so.2"}
    for library, option in ("libfntrace.so", "-D"), ("libfntrace.a", "-g"):
        listing = lab.run("nm", option, "--defined-only", LIBDIR / library).stdout
        names = set(re.findall(r" [TBDWR] (\w+)", listing))
        assert "fntrace_snapshot" in names
        assert {name for name in names if not name.startswith(("fntrace_", "__cyg_"))} <= {
            "dlclose",
            "makecontext",
            "prctl",
            "pthread_setname_np",
            "setns",
            "unshare",
            "longjmp",
            "_longjmp",
            "siglongjmp",
            "__longjmp_chk",
        }
