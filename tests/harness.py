"""Builds and runs programs against the fntrace under test, and reads their traces."""

import collections
import contextlib
import csv
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from cuda.kit import read_export

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
BUILD = Path(os.environ.get("FNTRACE_BUILD", ROOT / "build"))
PREFIX = Path(os.environ.get("FNTRACE_PREFIX", BUILD))
LIBDIR = next(PREFIX.glob("lib*/**/fntrace.pc")).parent.parent
SANITIZED = os.environ.get("FNTRACE_SANITIZED") == "ON"
CXX = {"gcc": "g++", "clang": "clang++"}
LONG = bool(os.environ.get("FNTRACE_LONG_TESTS"))
TIMEOUT_S = 120
IMPORT_ERRORS = """select name, value from stats where value > 0
    and (severity != 'info' or name glob '*error*' or name glob '*skipped*')"""
# The slices of the program, without the marks that a busy machine adds.
OWN_SLICES = "(select * from slice where name not glob '[[]tick*' and name not glob '[[]tracer*')"
# For slow tests of how things are built, to which sanitized tools add nothing.
unsanitized = pytest.mark.skipif(SANITIZED, reason="covered by the plain build")


def need(available, what):
    """Skip a test that this machine cannot run. CI must run them all."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_programs(*names):
    missing = [name for name in names if not shutil.which(name)]
    need(not missing, f"{', '.join(missing)} (scripts/install-packages peers)")


def need_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def without_parameters(name):
    stripped = 1
    while stripped:
        name, stripped = re.subn(r"\([^()]*\)", "", name)
    return name


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class Lab:
    """A scratch folder. Traces go to its `traces` folder."""

    def __init__(self, path):
        self.path = Path(path)
        self.traces = self.path / "traces"
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("TRACE_")},
            "PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(LIBDIR / "pkgconfig"),
            "XDG_CACHE_HOME": str(self.path / "cache"),
            # So that a sanitizer's report is not taken for "damaged input".
            "ASAN_OPTIONS": "exitcode=99",
            "UBSAN_OPTIONS": "exitcode=99",
            # GLib before 2.76 keeps its containers in caches, where a leaked one looks reachable.
            **({"G_SLICE": "always-malloc"} if SANITIZED else {}),
        }

    @contextlib.contextmanager
    def start(self, *command, env=None, limits=None, **options):
        """Start a command in its own process group, which is killed at the end."""

        def set_limits():
            # A shell has a job in the background ignore it.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            for limit, value in {resource.RLIMIT_CORE: 0, **(limits or {})}.items():
                resource.setrlimit(limit, (value, value))

        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        with subprocess.Popen(
            [str(word) for word in command],
            cwd=self.path,
            text=True,
            errors="replace",
            env={**self.environment, **(env or {})},
            start_new_session=True,
            preexec_fn=set_limits,  # noqa: PLW1509
            **{**pipes, **options},
        ) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, *command, status=0, timeout=TIMEOUT_S, **options):
        with self.start(*command, **options) as process:
            out, err = process.communicate(timeout=timeout)
        code = process.returncode if process.returncode >= 0 else 128 - process.returncode
        assert status is None or code == status, f"{command} exited {code}: {err[-2000:]}"
        return subprocess.CompletedProcess(command, code, out, err)

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def libs(self, *options):
        return self.run("pkg-config", "--libs", *options, "fntrace").stdout.split()

    def build(self, source, *flags, cc="gcc", output="prog"):
        """Build a file of tests/programs, or any other path, with trace-cc."""
        source = TESTS / "programs" / source
        wrapper, driver = ("trace-c++", CXX[cc]) if source.suffix == ".cpp" else ("trace-cc", cc)
        self.run(
            wrapper,
            f"--trace-compiler={driver}",
            "-O2",
            "-g",
            "-pthread",
            source,
            *flags,
            "-o",
            output,
        )
        return self.path / output

    def build_runtime(self, cc, cflags):
        """Build another libfntrace.so, with these global flags."""
        self.run(
            "cmake", "-S", ROOT, "-B", "b", "-DBUILD_TESTING=OFF", env={"CC": cc, "CFLAGS": cflags}
        )
        self.run("cmake", "--build", "b", "--target", "fntrace")
        return next((self.path / "b").glob("lib*/**/libfntrace.so"))

    def settings(self, **settings):
        settings = {"filter": "all", "output": f"{self.traces}/", **settings}
        return {
            f"TRACE_{name.upper()}": str(value)
            for name, value in settings.items()
            if value is not None
        }

    def trace(self, *arguments, status=0, env=None, limits=None, program="./prog", **settings):
        """Run the program into an emptied `traces` folder."""
        shutil.rmtree(self.traces, ignore_errors=True)
        return self.run(
            program,
            *arguments,
            status=status,
            limits=limits,
            env={**self.settings(**settings), **(env or {})},
        )

    def file(self):
        (path,) = self.traces.glob("*.fntrace")
        return path

    def view(self, *arguments, **options):
        return self.run("trace-view", *arguments, **options)

    def json(self, command, trace=None, status=0):
        return json.loads(
            self.view(command, "--format", "json", trace or self.traces, status=status).stdout
        )

    def table(self, command, *arguments, **options):
        """The JSON of a command, whose first member is its rows."""
        return json.loads(self.view(command, "--format", "json", *arguments, **options).stdout)

    def info(self, trace=None, status=0):
        return self.json("info", trace, status)

    def rows(self, trace=None, status=0):
        functions = self.json("summary", trace, status)["functions"]
        return {without_parameters(row["name"]): row for row in functions}

    def raw_rows(self, *options):
        """With the clock's own times, for sums that must come out exactly."""
        table = self.table("summary", "--raw", *options, self.traces)
        return {without_parameters(row["name"]): row for row in next(iter(table.values()))}

    def calls(self, trace=None, status=0):
        calls = collections.Counter()
        for row in self.json("summary", trace, status)["functions"]:
            calls[without_parameters(row["name"])] += row["calls"]
        return calls

    def records(self, trace=None):
        export = self.view("export", "--format", "jsonl", "-o", "-", trace or self.traces)
        return read_export(export.stdout)

    def paths(self, trace=None, weight="calls"):
        paths = collections.Counter()
        folded = self.view("tree", "--format", "folded", "--weight", weight, trace or self.traces)
        for line in folded.stdout.splitlines():
            path, _, count = line.rpartition(" ")
            paths[without_parameters(path)] += int(count)
        return paths

    def perfetto(self, *queries, options=(), trace=None):
        """Convert, load into the real Perfetto, require a clean import, and return each result."""
        need(
            shutil.which("node") and shutil.which("micromamba"), "node and micromamba for Perfetto"
        )
        self.converted = self.view("convert", "-o", "timeline", *options, trace or self.traces)
        done = subprocess.run(
            [
                TESTS / "perfetto/perfetto-sql",
                self.path / "timeline",
                IMPORT_ERRORS,
                "select count(*) from slice where dur < 0",
                *queries,
            ],
            capture_output=True,
            text=True,
            check=True,
        )
        errors, unended, *results = (
            [
                [int(cell) if re.fullmatch(r"-?\d+", cell) else cell for cell in row]
                for row in csv.reader(table.splitlines()[1:])
            ]
            for table in done.stdout.split("\n\n")
        )
        assert errors == [] and unended == [[0]]
        return results
