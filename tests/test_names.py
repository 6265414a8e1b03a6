"""Functions get their names, files and lines, and never those of another build."""

import json
import re
import shutil

import pytest

from harness import CXX, TESTS

SMALL = {"main": 1, "step": 3, "leaf": 3}
SOURCE = TESTS / "programs/small.c"


def is_offsets(calls):
    return len(calls) == 3 and all(re.fullmatch(r"prog\+0x[0-9a-f]+", name) for name in calls)


@pytest.mark.parametrize("cc", CXX)
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-fno-pie -no-pie",
        "-gdwarf-4",
        "-gdwarf-5",
        "-gdwarf-4 -gsplit-dwarf",
        "-flto",
        "-Wl,--build-id=none",
        "-fuse-ld=lld -Wl,--compress-debug-sections=zlib",
        "-fuse-ld=gold -ffunction-sections -Wl,--icf=all",
        "-gsplit-dwarf",
        "-gz",
        "-O0 -ffunction-sections -Wl,--gc-sections",
    ],
)
def test_names_files_and_lines(lab, cc, flags):
    lab.build("small.c", *flags.split(), cc=cc)
    lab.trace()
    rows, lines = lab.rows(), SOURCE.read_text().splitlines()
    assert lab.calls() == SMALL
    for name, text in ("leaf", "void leaf"), ("step", "void STEP_NAME"), ("main", "int main"):
        assert rows[name]["file"] == str(SOURCE)
        assert text in "".join(lines[rows[name]["line"] - 2 : rows[name]["line"]])


@pytest.mark.parametrize("cc", CXX)
def test_no_debug_information(lab, cc):
    lab.build("small.c", "-g0", cc=cc)
    lab.trace()
    assert lab.calls() == SMALL and {row["file"] for row in lab.rows().values()} == {None}


@pytest.mark.parametrize(("twins", "name"), [("ab", "a (or b)"), ("abc", "a (or 2 others)")])
def test_folded_functions_say_so_and_aliases_do_not(lab, twins, name):
    bodies = "".join(f"__attribute__((noinline)) void {f}(void) {{ n = 1; }}\n" for f in twins)
    calls = "".join(f"{f}();" for f in twins)
    alias = 'int __main(void) __attribute__((alias("main")));'
    lab.write({"f.c": f"volatile int n;\n{bodies}int main(void) {{ {calls} }}\n{alias}\n"})
    lab.build(lab.path / "f.c", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all", cc="clang")
    lab.trace()
    rows = lab.json("summary")["functions"]
    assert {row["name"]: row["calls"] for row in rows} == {"main": 1, name: len(twins)}


def test_cxx_names_and_two_statics_of_one_name(lab):
    for name, times in ("a", 2), ("b", 5):
        (lab.path / f"{name}.cpp").write_text(
            "static volatile int n;\n__attribute__((noinline)) static void helper() { n = 1; }\n"
            f"void {name}() {{ for (int i = 0; i < {times}; i++) helper(); }}\n"
        )
    (lab.path / "main.cpp").write_text(
        "void a(); void b();\nnamespace geo { template <class T> struct Box {\n"
        "__attribute__((noinline)) int area(T) const { a(); b(); return 0; } }; }\n"
        "int main() { return geo::Box<long>().area(1); }\n"
    )
    lab.build(lab.path / "main.cpp", "a.cpp", "b.cpp")
    lab.trace()
    rows = lab.json("summary")["functions"]
    assert "geo::Box<long>::area(long) const" in [row["name"] for row in rows]
    assert sorted(
        (row["file"][-5:], row["calls"]) for row in rows if row["name"] == "helper()"
    ) == [("a.cpp", 2), ("b.cpp", 5)]
    assert "helper() (a.cpp:2)" in lab.view("summary", lab.traces).stdout


@pytest.mark.parametrize("way", ["debuglink", "build id", "build id, binary gone", "none"])
def test_separate_debug_file(lab, way):
    lab.build("small.c")
    build_id = re.search(r"Build ID: (\w+)", lab.run("readelf", "-n", "prog").stdout)[1]
    debug = lab.path / (
        "prog.debug"
        if way == "debuglink"
        else f"symbols/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    )
    debug.parent.mkdir(parents=True, exist_ok=True)
    lab.run("objcopy", "--only-keep-debug", "prog", debug)
    lab.run("strip", "prog")
    if way == "debuglink":
        lab.run("objcopy", f"--add-gnu-debuglink={debug}", "prog")
    lab.trace()
    if way == "none":
        assert is_offsets(lab.calls()) and "stripped" in lab.view("summary", lab.traces).stderr
        return
    if "gone" in way:
        (lab.path / "prog").unlink()
    lab.environment["TRACE_DEBUG_DIR"] = str(lab.path / "symbols")
    assert lab.calls() == SMALL and lab.rows()["leaf"]["file"] == str(SOURCE)


@pytest.mark.parametrize("build_id", [True, False])
@pytest.mark.parametrize("kept_by", ["view", "seal", "nothing"])
def test_rebuild(lab, kept_by, build_id):
    def build(name):
        lab.build("small.c", f"-DSTEP_NAME={name}")
        if not build_id:
            lab.run("objcopy", "--remove-section=.note.gnu.build-id", "prog")

    build("step")
    lab.trace()
    old = shutil.move(lab.file(), lab.path / "old.fntrace")
    if kept_by != "nothing":
        lab.view("summary" if kept_by == "view" else "seal", old)
    if kept_by == "seal":
        shutil.rmtree(lab.path / "cache", ignore_errors=True)
    build("walk")
    lab.trace()
    assert lab.calls() == {"main": 1, "walk": 3, "leaf": 3}
    if kept_by == "nothing":
        assert is_offsets(lab.calls(old)) and "rebuilt" in lab.view("summary", old).stderr
    else:
        assert lab.calls(old) == SMALL


def test_a_name_is_only_ever_text(lab):
    lab.build("small.c")
    lab.run("objcopy", '--redefine-sym=step==cmd|"x";\x1b[31m\udcff\\', "prog")
    lab.trace()
    name = '=cmd|"x";\x1b[31m\ufffd\\'
    assert lab.calls()[name] == 3
    assert '"\'=cmd|""x"";?[31m' in lab.view("summary", "--format", "csv", lab.traces).stdout
    assert lab.paths()['main;=cmd|"x":?[31m\ufffd\\'] == 3
    for command in (
        ["summary"],
        ["tree"],
        ["info"],
        ["replay"],
        ["slowest", "leaf"],
        ["diff", lab.traces],
    ):
        assert "\x1b" not in lab.view(*command, lab.traces).stdout
        assert command == ["info"] or json.dumps(name) in json.dumps(
            lab.table(*command, lab.traces)
        )
    for form in "perfetto", "chrome":
        assert lab.perfetto(
            "select count(*) from slice where name glob '=cmd*'", options=["--format", form]
        ) == [[[3]]]


def test_name_past_the_limit_is_cut_and_says_so(lab):
    lab.build("small.c", "-DSTEP_NAME=" + "n" * 70000)
    lab.trace()
    assert lab.calls()["n" * 65536 + "..."] == 3
    assert lab.perfetto("select max(length(name)) from slice") == [[[65539]]]
