"""The three walks of docs/views.md, with the commands that it shows, on the real programs."""

import re
import sys

from harness import PREFIX, ROOT, need
from test_workloads import SQLITE_NEEDS, has_sqlite

sys.path.append(str(ROOT / "bench"))
from workloads import DUKTAPE, INSTRUMENT, Workload, compile_once  # noqa: E402

WALKS = re.findall(r"```console\n(.*?)```", (ROOT / "docs/views.md").read_text(), re.DOTALL)


def walk(lab, number, status=0):
    *first, last = re.findall(r"(?m)^\$ (.*)", WALKS[number])
    assert len(first) <= 2
    for command in first:
        lab.run(*command.split())
    return lab.run(*last.split(), status=status)


def test_hottest_path_in_sqlite(lab):
    need(has_sqlite(), SQLITE_NEEDS)
    Workload("sql", "clang").link(
        lab.path / "sql", [INSTRUMENT["clang"]], [], str(PREFIX / "bin/trace-cc")
    )
    names = [line.split()[-1] for line in walk(lab, 0).stdout.splitlines()[:5]]
    assert names[1:5] == ["main", "sqlite3_exec", "sqlite3_step", "sqlite3VdbeExec"]


def test_pause_in_duktape(lab):
    duktape = compile_once("clang", DUKTAPE / "duktape.c", [INSTRUMENT["clang"], f"-I{DUKTAPE}"])
    lab.build(
        ROOT / "examples/frames.c", duktape, f"-I{DUKTAPE}", "-lm", cc="clang", output="frames"
    )
    assert "6,000 calls" in walk(lab, 1).stdout
    # On a busy machine, a frame that was only interrupted may be the very longest.
    calls = lab.table("slowest", "--top", 50, "run_frame")["calls"]
    assert any(
        row["name"] == "duk_heap_mark_and_sweep" and row["total_ns"] > 0.8 * call["duration_ns"]
        for call in calls
        for row in call["spent"]
    )


def test_regression_between_builds(lab):
    source = ROOT / "examples/thumbnails.c"
    (lab.path / "changed.c").write_text(source.read_text().replace("y % 24 == 23", "y % 2 == 1"))
    lab.build(source, "-lm", output="thumbnails")
    lab.build(lab.path / "changed.c", "-lm", output="changed")
    result = walk(lab, 2, status=1)
    assert re.search(r"(?m)^slower .* \+176 .* repair_row$", result.stdout)
