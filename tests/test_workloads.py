"""Duktape and SQLite, under gcc and clang: counts equal independent ones, and Perfetto opens."""

import collections
import functools
import json
import os
import shutil
import subprocess
import sys

import pytest

from harness import CXX, OWN_SLICES, ROOT, TESTS, need

sys.path.append(str(ROOT / "bench"))
from workloads import INSTRUMENT, Workload, compile_once, sqlite_folder  # noqa: E402

SIZES = {"js": 1, "sql": 10000}
SQLITE_NEEDS = "npm and its registry, to get SQLite's source"


@functools.cache
def has_sqlite():
    """npm tries again for minutes, which is worth the wait only in CI."""
    try:
        options = [] if os.environ.get("CI") else ["--fetch-retries=0", "--fetch-timeout=15000"]
        return sqlite_folder(*options)
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None


def own_calls(lab):
    calls = collections.Counter()
    for row in lab.json("summary")["functions"]:
        if row["module"].endswith("/prog"):
            calls[row["name"]] += row["calls"]
    return calls


@pytest.mark.parametrize("cc", CXX)
@pytest.mark.parametrize("name", SIZES)
def test_counts_equal_a_counting_hook(lab, name, cc):
    need(name != "sql" or has_sqlite(), SQLITE_NEEDS)
    counter = compile_once("gcc", TESTS / "programs/counting_hooks.c", [])
    Workload(name, cc).link(
        lab.path / "prog",
        [INSTRUMENT[cc]],
        [
            str(counter),
            "-Wl,--wrap=__cyg_profile_func_enter",
            "-Wl,-u,__cyg_profile_func_exit",
            *lab.libs(),
        ],
    )
    symbols = map(str.split, lab.run("nm", "--defined-only", "prog").stdout.splitlines())
    names = {int(address, 16): symbol for address, kind, symbol in symbols if kind in "tT"}
    plain = lab.run("./prog", SIZES[name]).stdout
    for level in 2, 3:
        assert lab.trace(SIZES[name], level=level).stdout == plain
        expected = collections.Counter()
        for offset, count in map(str.split, (lab.path / "counts").read_text().splitlines()):
            expected[names[int(offset)]] += int(count)
        assert len(expected) > 200 and own_calls(lab) == expected
        assert all(path.startswith("main") for path in lab.paths())
        [[[roots]]] = lab.perfetto(
            f"select count(*) from {OWN_SLICES} where depth = 0 and category is not 'off-cpu'",
            options=["--max-slices", 300_000],
        )
        assert roots == 1


@pytest.mark.parametrize("cc", CXX)
def test_sqlite_paths_equal_uftrace(lab, cc):
    need(shutil.which("uftrace"), "uftrace")
    need(has_sqlite(), SQLITE_NEEDS)
    Workload("sql", cc).link(lab.path / "prog", [INSTRUMENT[cc]], [])
    lab.run("uftrace", "record", "--no-libcall", "--no-event", "./prog", 500)
    expected, stack = collections.Counter(), []
    for event in json.loads(lab.run("uftrace", "dump", "--chrome").stdout)["traceEvents"]:
        if event["ph"] == "B":
            stack.append(event["name"])
            expected[";".join(stack)] += 1
        elif event["ph"] == "E":
            stack.pop()
    lab.run("trace-run", "--level", "3", "-o", "traces/", "./prog", 500)
    assert len(expected) > 1000 and lab.paths() == expected
