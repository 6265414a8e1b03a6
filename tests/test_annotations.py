"""Scopes, marks, activities, counters, flows and memory, against what the programs know."""

import collections
import shutil

import pytest

from cuda.kit import of_type
from harness import CXX, PREFIX, TESTS, need_programs, wait_for

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror"]
INCLUDE = f"-I{PREFIX / 'include'}"


def named(records, name):
    (record,) = (record for record in records if record["name"] == name)
    return record


@pytest.fixture(params=["gcc", "clang", "not instrumented", "static"])
def annotated(lab, request):
    """Gives whether functions are traced too."""
    if request.param == "not instrumented":
        lab.run("gcc", "-O2", INCLUDE, TESTS / "programs/annotated.c", *lab.libs(), "-o", "prog")
    elif request.param == "static":
        lab.build("annotated.c", "-static")
    else:
        lab.build("annotated.c", cc=request.param)
    return request.param != "not instrumented"


def test_names_kinds_and_arguments(lab, annotated):
    lab.trace("typed")
    records, above = lab.records(), ["main", "typed"] if annotated else []
    outer, inner = named(records, "built 1"), named(records, "built 2")
    assert (outer["path"], outer["kind"]) == (above, "operator")
    assert (inner["path"], inner["kind"]) == ([*above, "built 1"], "after")
    assert outer["arguments"] == {
        "low": -(2**63),
        "high": 2**64 - 1,
        "real": -0.25,
        "yes": True,
        "text": "before",
        "later": 2,
        "none": None,
    }
    cut = "x" * 497 + "..."
    assert named(records, "mark")["arguments"] == {"long": cut, "odd": '\ufffd"\n'}
    assert named(records, cut)["type"] == "mark"
    kinds = next(iter(lab.table("summary", "--by", "kind", lab.traces).values()))
    assert {row["name"] for row in kinds} == {"operator", "after"}


@pytest.mark.parametrize("form", ["perfetto", "chrome"])
def test_arguments_reach_perfetto(lab, form):
    lab.build("annotated.c")
    lab.trace("typed")
    arguments = ", ".join(
        f"extract_arg(arg_set_id, '{'args' if form == 'chrome' else 'debug'}.{key}')"
        for key in ["real", "text", "later"]
    )
    assert lab.perfetto(
        f"select category, depth, {arguments} from slice where name = 'built 1'",
        options=["--format", form],
    ) == [[["operator", 2, "-0.25", "before", 2]]]


@pytest.mark.parametrize(
    ("settings", "names", "output"),
    [
        ({"filter": None}, None, "0 0"),
        ({}, {"plain", "net"}, "0 0"),
        ({"level": 3}, {"plain", "net", "level 3"}, "0 1"),
        ({"level": 7, "filter": "gpu"}, {"plain", "level 3"}, "0 0"),
        ({"level": 7, "filter": "0x10000"}, {"plain", "level 3", "lazy"}, "6 0"),
        ({"filter": "USER:net"}, {"plain", "net"}, "0 0"),
        ({"filter": "all,-user:net"}, {"plain"}, "0 0"),
    ],
)
def test_levels_masks_and_laziness(lab, settings, names, output):
    lab.build("annotated.c")
    assert lab.trace("filtered", **settings).stdout.strip() == output
    if names:
        assert {r["name"] for r in of_type(lab.records(), "scope", "mark", "activity")} == names


def test_a_bit_name_that_is_never_given_is_reported(lab):
    lab.build("annotated.c")
    assert 'named no bit "disk"' in lab.trace("filtered", filter="user:disk").stderr


@pytest.mark.parametrize("level", [2, 3])
def test_scopes_that_cross_calls_and_each_other(lab, annotated, level):
    lab.trace("crossing", level=level)
    rows, paths, top = lab.raw_rows(), lab.paths(), "main;crossing;" if annotated else ""
    assert paths[f"{top}wrapped"] >= 2900 and rows["wrapped"]["calls"] == 3000
    assert paths[f"{top}second;in second"] == paths[f"{top}after all"] == 1
    assert [rows[name]["calls"] for name in ["outlives", "first", "second", "moved"]] == [1] * 4
    assert rows["outlives"]["max_ns"] >= 30e6
    if annotated:
        assert rows["leaf"]["calls"] == 3000 and rows["end_slowly"]["calls"] == 1
        whole = rows["begin_slowly"]["max_ns"] + rows["end_slowly"]["max_ns"]
        assert rows["outlives"]["max_ns"] <= whole - 39e6
    lab.perfetto()


def test_a_jump_ends_the_scopes_that_it_skips(lab, annotated):
    lab.trace("jumps", level=3)
    top, paths = "main;jumps;" if annotated else "", lab.paths()
    assert paths[f"{top}landed"] == paths[f"{top}jump_out;skipped" if top else "skipped"] == 100000
    assert lab.rows()["skipped"]["unwound_calls"] == 100000


@pytest.mark.parametrize("form", ["perfetto", "chrome"])
def test_activities_flows_counters_and_user_tracks(lab, form):
    lab.build("annotated.c")
    now_ns = int(lab.trace("asynchronous").stdout)
    records = lab.records()
    requests = [r for r in records if r["name"] == "request"]
    assert sorted(tuple(r["arguments"].values()) for r in requests) == [
        (1, 201),
        (2, 202),
        (3, 203),
    ]
    assert all(r["end_ns"] - r["start_ns"] >= 20e6 for r in requests)
    assert named(records, "again")["end_ns"] <= now_ns
    assert lab.rows()["never ends"]["unfinished_calls"] == 1
    earlier = named(records, "earlier")
    assert (earlier["start_ns"], earlier["end_ns"]) == (now_ns - 9000, now_ns - 2000)

    lanes, flows, values = lab.perfetto(
        "select name, count(distinct track_id), max(depth) from slice"
        " where name in ('request', 'later') group by name order by name",
        "select count(*) from flow join slice a on a.id = slice_out join slice b on b.id = slice_in"
        " join thread_track t on t.id = b.track_id join thread using (utid) where a.name = 'item'"
        " and a.track_id != b.track_id and thread.name = 'a name of well over fifteen bytes'",
        "select value * 2 from counter join counter_track t on t.id = track_id"
        " where name like 'open%' order by ts",
        options=["--format", form],
    )
    assert lanes == [["later", 1, 0], ["request", 3, 0]]
    assert flows == [[3]] and [float(value) for (value,) in values] == [3, 6, 9]


def test_a_million_names_do_not_make_the_runtime_grow(lab):
    lab.build("annotated.c")
    few_kb, many_kb = (int(lab.trace("many", count).stdout) for count in (1000, 1000000))
    assert many_kb - few_kb < 2048
    assert lab.info()["calls"] == 1000003


def test_the_slice_budget_keeps_flows_whole_and_counters_peaks(lab):
    lab.build("annotated.c")
    lab.trace("many", 30000)
    slices, ends, arrows, peak = (
        rows[0][0]
        for rows in lab.perfetto(
            "select count(*) from slice",
            "select count(*) from slice where name = 'f'",
            "select count(*) from flow",
            "select cast(max(value) as int) from counter c join counter_track t"
            " on t.id = track_id where name = 'i'",
            options=["--max-slices", "2000"],
        )
    )
    assert slices <= 2000 and ends == 2 * arrows > 100 and peak == 10**9
    assert "left out" in lab.converted.stderr


def test_a_ring_keeps_the_enclosing_scopes(lab):
    lab.build("annotated.c")
    lab.trace("many", 100000, ring="64K")
    scopes = of_type(lab.records(), "scope")
    assert scopes[-2]["name"] == "name 99999" and len(scopes) < 3000
    assert {tuple(scope["path"]) for scope in scopes[:-1]} == {("main", "many", "outer")}


def test_deep_scopes(lab):
    lab.build("annotated.c")
    lab.trace("deep")
    assert lab.calls() == {"main": 1, "deep": 20000, "level": 20000}


def test_scopes_in_signal_handlers(lab):
    lab.build("annotated.c")
    handled = int(lab.trace("signals").stdout)
    calls = lab.calls()
    assert calls["loop"] == 1000000 and calls["handler"] == handled > 0


def test_a_killed_child_has_its_parents_scope(lab):
    lab.build("annotated.c")
    lab.trace("forked")
    assert named(lab.records(), "child")["path"] == ["main", "forked", "both"]
    assert lab.calls()["both"] == 1


@pytest.mark.parametrize("name", ["part", "job"])
def test_a_slow_scope_or_activity_takes_a_snapshot(lab, name):
    lab.build("annotated.c")
    assert "no module" not in lab.trace("slow", snapshot=f"{name}:250ms").stderr
    (snapshot,) = wait_for(lambda: list(lab.traces.glob("*-snapshot-*.fntrace")))
    assert lab.rows(snapshot)[name]["max_ns"] >= 300e6


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("standard", ["c++11", "c++20"])
def test_cpp_scope(lab, cc, standard):
    lab.build("scopes.cpp", f"-std={standard}", cc=cc)
    assert lab.trace(level=3).stdout == "1\n"
    records = of_type(lab.records(), "scope", "mark")
    scopes = {record["name"] for record in records}
    assert {
        r["name"]: [n for n in r["path"] if n in scopes or n == "thrower"] for r in records
    } == {
        "made": [],
        "inside": ["made"],
        "outside": [],
        "from 1": [],
        "a string": ["from 1"],
        "view": [],
        "thrown through": ["thrower"],
        "caught": [],
    }
    made = [record for record in records if record["name"] == "made"][-1]
    assert made["kind"] == "operator" and made["arguments"] == {
        "int": -1,
        "size": 4,
        "real": 0.5,
        "flag": True,
        "text": "string",
        "literal": "chars",
        "lazy": 7,
    }


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("standard", ["c99", "c11", "c++11", "c++14", "c++17", "c++20"])
def test_headers_are_clean_and_compile_away(lab, cc, standard):
    is_cpp = "+" in standard
    source = TESTS / "programs/scopes.cpp" if is_cpp else TESTS.parent / "examples/training.c"
    command = [CXX[cc] if is_cpp else cc, f"-std={standard}", "-D_GNU_SOURCE", INCLUDE, *STRICT]
    lab.run(*command, "-include", "fntrace-query.h", "-fsyntax-only", source)
    lab.run(*command, "-DFNTRACE_DISABLE", "-pthread", source, "-o", "prog")
    assert "fntrace_" not in lab.run("nm", "--undefined-only", "prog").stdout
    if is_cpp:
        assert lab.trace().stdout == "0\n" and not lab.traces.exists()


def test_allocations_by_place_and_site(lab):
    lab.build("annotated.c", "-fno-builtin")
    lab.run("trace-run", "--heap", "-o", f"{lab.traces}/", "--", "./prog", "memory")
    table = lab.table("summary", "--by", "allocation", lab.traces)
    fields = ["count", "bytes", "peak_bytes", "never_freed", "never_freed_bytes", "freed_by"]
    rows = {(r["place"], r["site"]): [r[field] for field in fields] for r in table["allocations"]}
    assert rows["host", "leak"] == [1, 3000, 3000, 1, 3000, None]
    assert rows["host", "grow"] == [2, 100010, 100000, 0, 0, "grow"]
    assert rows["host", "hand_over"] == [100, 64000, 64000, 0, 0, "free_all"]
    assert rows["pool", "use_pool"] == [4, 220, 150, 2, 90, "use_pool"]
    assert rows["other pool", "[all]"] == [1, 7, 7, 1, 7, None]
    assert (table["unknown_frees"], table["second_allocations"]) == (1, 1)
    assert lab.perfetto(
        "select cast(max(value) as int) from counter join counter_track t on t.id = track_id"
        " where name = 'bytes in use: pool'"
    ) == [[[150]]]


def test_heap_sees_new_and_needs_the_memory_bit(lab):
    lab.write(
        {"new.cpp": "int *volatile kept; int main() { kept = new int[250]; delete new char; }"}
    )
    lab.build(lab.path / "new.cpp", "-O0")
    for mask, expected in ("all", [(2, 1001, 1000)]), ("all,-memory", []):
        shutil.rmtree(lab.traces, ignore_errors=True)
        lab.run("trace-run", "--heap", "--filter", mask, "-o", f"{lab.traces}/", "--", "./prog")
        rows = lab.table("summary", "--by", "allocation", lab.traces)["allocations"]
        found = [
            (r["count"], r["bytes"], r["never_freed_bytes"]) for r in rows if r["site"] == "main"
        ]
        assert found == expected


def test_heap_counts_agree_with_valgrind(lab):
    """On a program that was never recompiled."""
    need_programs("valgrind")
    command = ["sort", "--parallel=1", "-S", "1M", "-o", "/dev/null", __file__]
    report = lab.run("valgrind", "--run-libc-freeres=no", *command).stderr
    allocations = int(report.split("total heap usage: ")[1].split()[0].replace(",", ""))
    lab.run("trace-run", "--heap", "-o", f"{lab.traces}/", "--", *command)
    kinds = collections.Counter(record["type"] for record in lab.records())
    assert kinds["allocate"] == allocations
