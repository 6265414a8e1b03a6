"""`trace-view exclude`: what it writes is used, and leaves out what it should and nothing else."""

import re

import pytest

from harness import CXX
from synthetic import call, write_trace

KEPT = {"main": 1, "slow()": 1000, "step_once()": 1, "load(char**)": 1, "peek(int&)": 1}


def counts(lab):
    return {row["name"]: row["calls"] for row in lab.json("summary")["functions"]}


@pytest.mark.parametrize("cc", CXX)
@pytest.mark.parametrize("level", [2, 3])
def test_rules(lab, cc, level):
    lab.build("cheap.cpp", "-O0", cc=cc)
    lab.trace(level=level)
    said = lab.view("exclude", "-o", "prog.rules", lab.traces).stderr
    assert "10 functions, and 2,000,000 of 2,201,004 calls" in said and "others: 1" in said
    assert "matched no" not in lab.trace(rules="@prog.rules").stderr
    assert counts(lab) == KEPT | {"peek(int*)": 200_000}


def test_gcc_option(lab):
    lab.build("cheap.cpp", "-O0")
    lab.trace()
    option = lab.view("exclude", "--format", "gcc", lab.traces).stdout
    lab.build("cheap.cpp", "-O0", *option.split())
    lab.trace()
    stay = ["step()", "load(char*)", "peek(int*)", "odd$name"]
    stay += ["shapes::Box<unsigned long>::operator*() const"]
    assert counts(lab) == KEPT | dict.fromkeys(stay, 200_000)


def test_limits_and_names_that_are_not_identifiers(lab):
    odd = ["a;rm x", "$(id)", "b\nonly c", "tree d", "e #f", "file:g", "`h`", "i,main", "*"]
    parts = [call(name, 100) for name in [*odd, "often"] for _ in range(20)]
    parts += [call("rare", 100)] * 19 + [call("dear", 2000)] * 20
    write_trace(lab.traces / "one.fntrace", call("main", *parts))

    def written(*options):
        return lab.view("exclude", "--min-calls", 20, *options, lab.traces).stdout

    lab.write({"all.rules": written()})
    assert [line.removeprefix("skip name:") for line in written().splitlines()] == [
        *["$(id)", "?", "`h`", "a?rm x", "b?only c", "e?#f", "file:g", "i,main", "often", "tree d"]
    ]
    lab.run("trace-run", "--rules", "@all.rules", "true")
    assert re.fullmatch(r"[\w-]+=file:g,often\n", written("--format", "gcc"))
    assert "dear" in written("--max-mean", "3us") and written("--max-mean", "100ns") == ""
    for bad in ["--format", "clang"], ["--min-calls", 0], ["--max-mean", "soon"]:
        assert bad[0] in lab.view("exclude", *bad, lab.traces, status=2).stderr
