"""`trace-view exclude`: what it writes is used, and leaves out what it should and nothing else."""

import re

import pytest

from harness import CXX, TESTS, need_programs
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


def build_fortran(lab, *flags):
    need_programs("gfortran")
    lab.run("trace-fortran", *flags, TESTS / "programs/cheap.f90", "-o", "prog")


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g", "-O2 -g -flto", "-O0"])
def test_fortran(lab, flags):
    build_fortran(lab, *flags.split())
    kept = {"main": 1, "cheap" if "-g" in flags else "MAIN__": 1, "grid::sweep": 1}
    lab.trace()
    lab.view("exclude", "-o", "prog.rules", lab.traces)
    option = lab.view("exclude", "--format", "gcc", lab.traces)
    assert "matched no" not in lab.trace(rules="@prog.rules").stderr
    assert counts(lab) == kept

    build_fortran(lab, *flags.split(), *option.stdout.split())
    lab.trace()
    stay = {} if "-g" in flags else {"inner.0": 200_000}
    assert counts(lab) == kept | stay and f"out {3 - len(stay)} functions" in option.stderr


def test_a_rule_takes_every_fortran_name_that_a_view_shows(lab):
    build_fortran(lab, "-g")
    lab.trace()
    whole = counts(lab)
    for rule, name in ({n: n for n in whole} | {"outside_": "outside", "MAIN__": "cheap"}).items():
        lab.trace(rules=f"skip {rule}")
        assert counts(lab) == {other: calls for other, calls in whole.items() if other != name}


def test_an_underscore_is_part_of_a_c_name(lab):
    lab.write({"c.c": "void f(void) {} void f_(void) {} int main(void) { f(); f_(); }"})
    lab.build(lab.path / "c.c", "-O0")
    lab.trace(rules="skip f")
    assert counts(lab) == {"main": 1, "f_": 1}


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
