"""TRACE_RULES, against call paths that are known."""

import pytest

from harness import Lab

HANDLE = {
    "main;handle": 3000,
    "main;handle;logging::write": 3000,
    "main;handle;logging::write;logging::format": 3000,
    "main;handle;logging::write;logging::format;leaf": 3000,
    "main;handle;leaf": 3000,
}


@pytest.fixture(scope="module", params=["gcc", "clang"])
def lab(tmp_path_factory, request):
    lab = Lab(tmp_path_factory.mktemp("rules"))
    lab.build("ruled.cpp", "--trace-inlined", "-fno-optimize-sibling-calls", cc=request.param)
    lab.write({"plugin.c": "void plugin_part(void) {} void plugin_entry(void) { plugin_part(); }"})
    lab.build(lab.path / "plugin.c", "-O0", "-shared", "-fPIC", output="libplug.so")
    return lab


def paths(lab, rules, part="", level=3, **settings):
    errors = lab.trace("./libplug.so", rules=rules, level=level, **settings).stderr
    assert "matched no" not in errors and "is off" not in errors
    return {path: calls for path, calls in lab.paths().items() if part in path}


def test_skip_alone_keeps_what_it_calls(lab):
    assert paths(lab, "skip logging::*", "handle") == {
        "main;handle": 3000,
        "main;handle;leaf": 6000,
    }


def test_skipping_std_keeps_the_lambda(lab):
    found = paths(lab, "skip std::*; skip __gnu_cxx::*", "visit")
    (call,) = (path for path in found if path.endswith("operator const"))
    assert found == {"main;visit": 1, call: 5, f"{call};leaf": 5} and call.count(";") == 2


def test_skip_with_all_it_calls(lab):
    found = paths(lab, "skip tree logging::write;skip tree recurse")
    assert {p: n for p, n in found.items() if "handle" in p} == {
        "main;handle": 3000,
        "main;handle;leaf": 3000,
    }
    assert not any("logging" in path or "recurse" in path for path in found)


@pytest.mark.parametrize(
    "rules", ["skip logging::*", "skip tree logging::write", "depth 2", "only handle"]
)
def test_counts_are_exact_at_the_default_level(lab, rules):
    paths(lab, rules)
    exact = lab.calls()
    paths(lab, rules, level=2)
    assert lab.calls() == exact and lab.file().stat().st_size < 200000


def test_the_last_rule_wins(lab):
    found = paths(lab, "skip logging::*; keep logging::format", "handle;log")
    assert found == {"main;handle;logging::format": 3000, "main;handle;logging::format;leaf": 3000}


@pytest.mark.parametrize("name", ["leaf(int)", "_Z4leafi", "name:le?f(in*"])
def test_one_overload(lab, name):
    paths(lab, f"skip {name}")
    assert lab.calls()["leaf"] == 6001


def test_only_and_depth(lab):
    assert paths(lab, "only handle") == {path[5:]: calls for path, calls in HANDLE.items()}
    assert set(paths(lab, "only handle; depth 2")) == {
        "handle",
        "handle;logging::write",
        "handle;leaf",
    }
    assert max(path.count(";") for path in paths(lab, "depth 3")) == 2


def test_files_modules_and_later_libraries(lab):
    whole = {"main;plugin_entry": 1, "main;plugin_entry;plugin_part": 1}
    assert paths(lab, "skip leaf", "plugin") == whole
    assert paths(lab, "skip plugin_e*", "plugin") == {"main;plugin_part": 1}
    assert paths(lab, "skip module:libplug*", "plugin") == {}
    assert paths(lab, "skip file:plugin.c", "plugin") == {}
    assert set(paths(lab, "skip module:prog")) == {"plugin_entry", "plugin_entry;plugin_part"}
    assert "std::" not in "".join(paths(lab, "skip file:/usr/*"))


def test_levels_and_masks(lab):
    assert paths(lab, "level 1 handle", level=1) == {"handle": 3000}
    assert paths(lab, "level critical tree handle", level=1) == {
        p[5:]: n for p, n in HANDLE.items()
    }
    assert paths(lab, "mask 0x10000 tree logging::format", filter="0x10000") == {
        "logging::format": 3001,
        "logging::format;leaf": 3001,
    }
    assert paths(lab, "mask user handle", "handle", filter="functions") == {}
    assert paths(lab, "level 5 handle", "handle", level=4) == {}
    assert paths(lab, "level 5 mask 0x10000 handle", "handle", level=5) == HANDLE


def test_a_function_given_a_level_is_never_quiet(lab):
    paths(lab, "level 2 logging::format", level=2)
    rows = lab.rows()
    assert rows["logging::format"]["timed_calls"] == 3001
    leaf = next(r for r in lab.json("summary")["functions"] if r["name"] == "leaf()")
    assert leaf["timed_calls"] < leaf["calls"]


def test_a_rule_that_matches_nothing_is_reported(lab):
    assert '"skip hnadle" matched no' in lab.trace(rules="skip leaf; skip hnadle").stderr
    notes = lab.view("summary", lab.traces).stderr
    assert '"skip hnadle" matched no' in notes and "skip leaf" not in notes
    sealed = lab.run("trace-run", "--rules", "only nothing", "-o", "other/", "--", "./prog").stderr
    assert sealed.count('"only nothing" matched no') == 1


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("drop leaf", "Accepted: skip"),
        ("skip", "Accepted: skip"),
        ("level 2", "names no function"),
        ("level loud leaf", '"loud" is not valid'),
        ("mask gpus leaf", '"gpus" is not valid'),
        ("depth 0", "from 1 up"),
        ("skip file:", "names no function"),
    ],
)
def test_a_bad_rule_is_named_with_its_line(lab, rule, cause):
    lab.write({"bad.rules": f"# first\r\n\r\nskip leaf\r\n{rule}\r\n"})
    errors = lab.trace(rules="@bad.rules").stderr
    assert f'bad.rules, line 4: "{rule}"' in errors and cause in errors and not lab.traces.exists()
    assert cause in lab.run("trace-run", "--rules", rule, "--", "./prog", status=2).stderr


def test_a_missing_file_is_named(lab):
    assert "gone.rules" in lab.trace(rules="@gone.rules").stderr


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfskip logging::*\r\ndepth 9\r\n",
        b"  SKIP \t logging::*   # noise\n\n# all\n Depth  9",
        b"depth 9\rskip\xc2\xa0logging::*\r",
        "skip logging::*\r\ndepth 9\r\n".encode("utf-16"),
    ],
)
def test_a_file_as_people_save_it(lab, text):
    clean = paths(lab, "skip logging::*;depth 9")
    (lab.path / "my.rules").write_bytes(text)
    assert paths(lab, " @my.rules") == clean
