"""The wrappers under every way of compiling and linking, and with other languages' features."""

import re
from pathlib import Path

import pytest

from harness import TESTS, need, need_programs, unsanitized

pytestmark = unsanitized
OTHERS = [
    path for path in Path("/usr/bin").glob("clang-[0-9]?") if not path.samefile("/usr/bin/clang")
]
NEWEST = max((path.name for path in OTHERS), default="clang")
COMPILERS = {"gcc": "g++", "clang": "clang++", NEWEST: NEWEST.replace("clang", "clang++")}
PROGRAMS = TESTS / "programs"
SMALL = {"main": 1, "step": 3, "leaf": 3}
PARTS = {
    "main.c": "void archived(void), shared(void), plain(void), preprocessed(void);\n"
    "int main(void) { archived(); shared(); shared(); plain(); preprocessed(); }\n",
    "archived.c": "volatile int a; __attribute__((noinline)) void archived(void) { a = 1; }\n",
    "shared.c": "static volatile int s; void shared(void) { s = 1; }\n",
    "plain.s": '.globl plain\nplain: ret\n.section .note.GNU-stack,"",%progbits\n',
    "preprocessed.S": '.globl NAME\nNAME: ret\n.section .note.GNU-stack,"",%progbits\n',
    "link.rsp": "main.o plain.o 'preprocessed.o'\n@libraries.rsp\n",
    "libraries.rsp": "-L. -larchived -lshared -Wl,-rpath,$ORIGIN\n",
}


@pytest.fixture(params=COMPILERS)
def cc(request, lab):
    lab.environment |= {"TRACE_CC": request.param, "TRACE_CXX": COMPILERS[request.param]}
    return request.param


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("lto", ["-fno-lto", "-flto", "-flto=thin"])
def test_libraries_assembly_and_response_files(lab, cc, linker, lto):
    if cc == "gcc" and (lto == "-flto=thin" or (lto, linker) == ("-flto", "lld")):
        return pytest.skip("gcc has no such mode")
    lab.write(PARTS)
    flags = ["-O2", "-Werror", "-fPIC", lto]
    linking = [*flags, f"-fuse-ld={linker}", "-Wl,--fatal-warnings,--no-undefined,--gc-sections"]
    for words in (
        [*flags, "-MD", "-c", "main.c", "archived.c", "shared.c"],
        ["-Werror", "-c", "plain.s"],
        ["-Werror", "-DNAME=preprocessed", "-c", "preprocessed.S"],
        [*linking, "-shared", "-Wl,shared.o", "-o", "libshared.so"],
    ):
        assert lab.run("trace-cc", *words).stderr == ""
    lab.run("gcc-ar" if cc == "gcc" else "ar", "rcS", "libarchived.a", "archived.o")
    whole = ["-Wl,--whole-archive", "@link.rsp", "-Wl,--no-whole-archive"]
    assert lab.run("trace-cc", *linking, *whole, "-o", "prog").stderr == ""
    lab.trace(level=3)
    assert lab.paths() == {"main": 1, "main;archived": 1, "main;shared": 2}


@pytest.mark.parametrize(
    "words",
    [
        "-E small.c",
        "-M small.c",
        "-dM -E -x c /dev/null",
        "-dumpversion",
        "-dumpmachine",
        "--version",
        "-print-search-dirs",
        "-Wl,--version -o /dev/null",
        "-c -fno-such-option small.c",
        "-c -Werror=unused-command-line-argument -pie small.c",
        "small.c -lno-such-library",
    ],
)
def test_probes_get_the_compilers_own_answer(lab, cc, words):
    lab.write({"small.c": (PROGRAMS / "small.c").read_text()})
    own, wrapped = (lab.run(driver, *words.split(), status=None) for driver in (cc, "trace-cc"))
    assert (wrapped.returncode, wrapped.stdout) == (own.returncode, own.stdout)


def test_cure_for_an_inline_function_with_no_definition(lab):
    lab.write({"i.c": "inline int zero(void) { return 0; }\nint main(void) { return zero(); }\n"})
    failed = lab.run("trace-cc", "-O2", "i.c", env={"TRACE_CC": "gcc"}, status=1)
    assert "undefined reference" in failed.stderr
    lab.build(lab.path / "i.c", "-finstrument-functions-exclude-function-list=zero")
    lab.trace()
    assert lab.calls() == {"main": 1}


def test_the_users_build_id_wins(lab):
    lab.build("small.c", "-Wl,--build-id=0xc0ffee00")
    assert "Build ID: c0ffee00" in lab.run("readelf", "-n", "prog").stdout


@pytest.mark.parametrize("way", ["outside", "inside", "on the path"])
def test_ccache_hits_and_never_serves_an_untraced_object(lab, cc, way):
    need_programs("ccache")
    lab.environment["CCACHE_DIR"] = str(lab.path / "ccache")
    compiling = ["-O2", "-c", PROGRAMS / "small.c"]
    lab.run("ccache", cc, *compiling)
    if way == "on the path":
        (lab.path / "links").mkdir()
        (lab.path / "links" / cc).symlink_to("/usr/bin/ccache")
        lab.environment["PATH"] = f"{lab.path}/links:{lab.environment['PATH']}"
    elif way == "inside":
        lab.environment["TRACE_CC"] = f"ccache {cc}"
    for _ in range(2):
        lab.run(*["ccache"] * (way == "outside"), "trace-cc", *compiling)
    assert "direct_cache_hit\t1\n" in lab.run("ccache", "--print-stats").stdout
    lab.run("trace-cc", "small.o", "-o", "prog")
    lab.trace()
    assert lab.calls() == SMALL


def test_compiler_behind_a_script(lab, cc):
    """As mpicc is. Only clang's flag leaves out what is inlined."""
    lab.write(
        {
            "mycc": f'#!/bin/sh\nexec {cc} "$@"\n',
            "i.c": "static int inner(void) { return 0; }\nint main(void) { return inner(); }\n",
        }
    )
    (lab.path / "mycc").chmod(0o755)
    lab.run("trace-cc", "--trace-compiler=./mycc", "-O2", "i.c", "-o", "prog")
    lab.trace()
    assert lab.calls() == ({"main": 1, "inner": 1} if cc == "gcc" else {"main": 1})


def test_openmp(lab, cc):
    # Debian can hold the OpenMP runtime of one clang only, which serves the others too.
    libraries = [f"-L{path.parent}" for path in Path("/usr/lib").glob("llvm-*/lib/libomp.so")]
    need(cc == "gcc" or libraries, "libomp-dev")
    lab.run(
        "trace-cc",
        "-O2",
        "-fopenmp",
        PROGRAMS / "openmp.c",
        *libraries * (cc != "gcc"),
        "-o",
        "prog",
    )
    for level in 2, 3:
        assert lab.trace(level=level).stdout == "499500\n"
        calls = lab.calls()
        assert (calls["cell"], calls["task"]) == (1100, 100)
    paths = lab.paths()
    assert sum(n for path, n in paths.items() if path.endswith("task;cell")) == 100
    assert sum(n for path, n in paths.items() if re.match("main;(?!.*task).*cell", path)) == 250


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 --trace-inlined"])
def test_coroutines(lab, cc, flags):
    source = PROGRAMS / "generator.cpp"
    lab.run("trace-c++", "-std=c++20", *flags.split(), "-pthread", source, "-o", "prog")
    assert lab.trace(level=3).stdout == "36\n"
    assert (lab.calls()["produce"], lab.calls()["consume"]) == (8, 9)
    if cc == "clang" and "inlined" in flags:
        return  # clang 14 then gives the hooks wrong return addresses: see docs/builds.md.
    paths = lab.paths()
    # A suspended coroutine is on nobody's stack, and a running one on its resumer's.
    assert (paths["main;take;consume"], paths["main;consume"]) == (5, 1)
    assert sum(n for path, n in paths.items() if path.endswith("take;consume")) == 8
    produced = {path: n for path, n in paths.items() if path.endswith("produce")}
    assert sum(produced.values()) == 8
    assert sum(n for path, n in produced.items() if path.startswith("main;take;")) == 5


@pytest.mark.parametrize(
    "flags", ["", "-Wl,-z,now", "-static", "-static-pie", "-no-pie", "-shared"]
)
def test_ifunc_resolvers(lab, cc, flags):
    if flags == "-shared":
        lab.run("trace-cc", "-O2", "-fPIC", "-shared", "-Wl,-z,now", PROGRAMS / "ifunc.c", "-ol.so")
        lab.run("trace-cc", lab.path / "l.so", "-o", "prog")
    else:
        lab.run("trace-cc", "-O2", *flags.split(), PROGRAMS / "ifunc.c", "-o", "prog")
    assert lab.run("./prog").stdout == lab.trace(level=3).stdout == "3\n"
    [(path, count)] = [item for item in lab.paths().items() if item[0].endswith("add_fast")]
    assert re.fullmatch(r"main;cloned[\w.]*;add_fast", path) and count == 3


@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g", "-O2 -g -flto", "-O2"])
def test_fortran_names_are_those_of_the_source(lab, flags):
    need_programs("gfortran")
    built = lab.run("trace-fortran", "-Werror", *flags.split(), PROGRAMS / "heat.f90", "-o", "prog")
    assert built.stderr == "" and lab.trace(level=3).stdout == "3\n"
    # Only debug information tells a Fortran name from a C name that ends in an underscore.
    program, step = ("heat", "time_step") if "-g" in flags else ("MAIN__", "time_step_")
    paths = lab.paths()
    assert paths[f"main;{program};{step};grid::relax"] == 3 and paths[f"main;{program};Report"] == 1
    assert "-g" not in flags or paths["main;heat;time_step;grid::relax;add_one"] == 3
